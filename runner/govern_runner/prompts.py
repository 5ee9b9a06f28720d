"""The requests of a load: random tokens of drawn lengths, or the prompts of conversations."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from tokenizers import Tokenizer

from govern_runner import hub
from govern_runner.client import CHAT, COMPLETIONS, LoadRequest
from govern_runner.conversations import TextPrompt
from govern_runner.job import FixedLoad, RunnerError, ServerDialect

# For a model without tokenizer.json: ids that every production vocabulary holds, above its control tokens.
_COMMON_IDS = (1000, 30000)


@dataclass(frozen=True)
class Template:
    """The tokens that a chat template puts around a user's message."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    by_server: bool = False
    """The message goes to the chat endpoint, and the server puts them there."""
    added: int = 0
    """How many of the server's tokens count towards the input length."""

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after) + self.added


_NO_TEMPLATE = Template()


@cache
def load_tokenizer(model: str, revision: str | None) -> Any:
    """The tokenizer, or None. Only its data file is read: a model's own code never runs in the client."""
    path = _tokenizer_file(model, revision)
    if path is None:
        return None
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises nothing narrower.
        raise RunnerError(f"{path} cannot be read: {error}") from error


def _tokenizer_file(model: str, revision: str | None) -> Path | None:
    folder = hub.local_folder(model, revision, os.environ)
    if folder and (folder / "tokenizer.json").exists():
        return folder / "tokenizer.json"
    if Path(model).is_dir():
        return None
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "tokenizer.json", revision=revision))
    except Exception:  # Each release of the hub's client fails in its own HTTP library's ways.
        return None


def lengths(rng: np.random.Generator, length: int, ratio: float, count: int, top: float = 1) -> list[int]:
    shortest = max(1, int(length * ratio))
    longest = math.ceil(length * top)
    drawn: list[int] = rng.integers(shortest, longest + 1, size=count).tolist()
    return drawn


class Prompts:
    def __init__(self, dialect: ServerDialect, served_name: str, tokenizer: Any) -> None:
        self._dialect = dialect
        self.served_name = served_name
        self.tokenizer = tokenizer
        if tokenizer is None:
            self._vocabulary = np.arange(*_COMMON_IDS)
        else:
            # Added tokens stand for images, tools and turns, and an engine may act on them.
            added = list(tokenizer.get_added_tokens_decoder())
            self._vocabulary = np.setdiff1d(
                np.arange(tokenizer.get_vocab_size(with_added_tokens=False)), added
            )

    def requests(
        self, load: FixedLoad, seed: int, template: Template, *, warmup: bool
    ) -> Iterator[LoadRequest]:
        """Token ids are drawn as they are sent: a large point's prompts would take gigabytes."""
        assert load.isl is not None and load.osl is not None
        if load.isl <= template.size:
            raise RunnerError(f"the chat template takes {template.size} tokens, and isl is only {load.isl}")
        count = load.warmups if warmup else load.requests
        rng = length_rng = np.random.default_rng([seed, warmup])
        if load.seed is not None:
            length_rng = np.random.default_rng([load.seed, warmup])
        inputs = lengths(length_rng, load.isl - template.size, load.range_ratio, count, load.range_top)
        outputs = lengths(length_rng, load.osl, load.range_ratio, count, load.range_top)
        pairs = zip(inputs, outputs, strict=True)
        if self._dialect.token_ids and not template.by_server:
            return (self._of_ids(load, rng, template, *pair) for pair in pairs)
        if self.tokenizer is None:
            raise RunnerError(f"the prompts must be text, and {self.served_name} has no tokenizer.json")
        # Tokenizing is too slow to do while the clock runs.
        return iter([self._of_text(load, rng, template, *pair) for pair in pairs])

    def of_conversations(
        self, load: FixedLoad, prompts: Sequence[TextPrompt], template: Template
    ) -> Iterator[LoadRequest]:
        for prompt in prompts:
            yield self._request(load, template, prompt.text, prompt.tokens, prompt.answer_limit)

    def probe(self, template: Template = _NO_TEMPLATE) -> LoadRequest:
        load = FixedLoad(isl=4, osl=2, requests=1, warmups=0, range_ratio=1)
        return next(self.requests(load, 0, template, warmup=False))

    def _draw(self, rng: np.random.Generator, count: int) -> np.ndarray[Any, Any]:
        return self._vocabulary[rng.integers(len(self._vocabulary), size=count)]

    def _of_ids(
        self, load: FixedLoad, rng: np.random.Generator, template: Template, length: int, output: int
    ) -> LoadRequest:
        ids = self._draw(rng, length)
        if template.size:
            ids = np.concatenate([template.before, ids, template.after]).astype(np.int64)
        return self._request(load, template, ids, len(ids), output)

    def _of_text(
        self, load: FixedLoad, rng: np.random.Generator, template: Template, length: int, output: int
    ) -> LoadRequest:
        special = 0
        if not template.by_server:
            special = len(self.tokenizer.encode("").ids)
        length = max(1, length - special)
        ids = self._draw(rng, length).tolist()
        # Decoded tokens merge and split when the server encodes them again, so trim and pad until they hold.
        for _ in range(20):
            text = self.tokenizer.decode(ids)
            ids = self.tokenizer.encode(text, add_special_tokens=False).ids
            encoded = len(ids)
            if encoded == length:
                break
            ids = ids[:length] + self._draw(rng, max(0, length - encoded)).tolist()
        return self._request(load, template, text, encoded + special, output)

    def _request(
        self, load: FixedLoad, template: Template, prompt: Any, length: int, output: int
    ) -> LoadRequest:
        body = {
            "model": self.served_name,
            "max_tokens": output,
            "stream": True,
            "stream_options": {"include_usage": True},
            **load.sampling,
        }
        # Where answers may end early, the temperature shapes their lengths, so the server's own stays.
        if load.ignore_eos:
            body.setdefault("temperature", 0.0)
        if template.by_server:
            path = CHAT
            body["messages"] = [{"role": "user", "content": prompt}]
        else:
            path = COMPLETIONS
            body["prompt"] = prompt
        if load.ignore_eos and self._dialect.ignore_eos:
            body["ignore_eos"] = True
        elif load.ignore_eos:
            fixed = {"min_new_tokens": output, "max_new_tokens": output, "eos_token_id": -1}
            body["generation_config"] = json.dumps(fixed)
        return LoadRequest(
            orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY),
            length,
            output,
            path=path,
            may_grow=template.by_server or load.prompt_file is not None,
            may_stop=not load.ignore_eos,
        )
