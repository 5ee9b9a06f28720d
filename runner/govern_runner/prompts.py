"""The requests of a fixed-length load: random tokens, with lengths drawn as InferenceX draws them."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from tokenizers import Tokenizer

from govern_runner import hub
from govern_runner.client import Request
from govern_runner.job import Dialect, FixedLoad, RunnerError

# For a model without tokenizer.json: ids that every production vocabulary holds, above its control tokens.
_COMMON_IDS = (1000, 30000)


@dataclass(frozen=True)
class Template:
    """The tokens that a chat template puts around a user's message."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.before) + len(self.after)


@cache
def load_tokenizer(model: str, revision: str | None) -> Any:
    """The tokenizer, or None. Only its data file is read: a model's own code never runs in the client."""
    folder = hub.local_folder(model, revision, os.environ)
    path = folder / "tokenizer.json" if folder else None
    if not (path and path.exists()) and not Path(model).is_dir():
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(model, "tokenizer.json", revision=revision))
        except Exception:  # Each release of the hub's client fails in its own HTTP library's ways.
            return None
    if not (path and path.exists()):
        return None
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises nothing narrower.
        raise RunnerError(f"{path} cannot be read: {error}") from error


def lengths(rng: np.random.Generator, length: int, ratio: float, count: int) -> list[int]:
    drawn: list[int] = rng.integers(max(1, int(length * ratio)), length + 1, size=count).tolist()
    return drawn


class Prompts:
    def __init__(self, dialect: Dialect, served_name: str, tokenizer: Any) -> None:
        if tokenizer is None and not dialect.token_ids:
            raise RunnerError(f"this engine takes text prompts, and {served_name} has no tokenizer.json")
        self._dialect = dialect
        self._served_name = served_name
        self._tokenizer = tokenizer
        if tokenizer is None:
            self._vocabulary = np.arange(*_COMMON_IDS)
        else:
            # Added tokens stand for images, tools and turns, and an engine may act on them.
            added = list(tokenizer.get_added_tokens_decoder())
            self._vocabulary = np.setdiff1d(
                np.arange(tokenizer.get_vocab_size(with_added_tokens=False)), added
            )

    def requests(self, load: FixedLoad, seed: int, template: Template, *, warmup: bool) -> Iterator[Request]:
        """Token ids are drawn as they are sent: a large point's prompts would take gigabytes."""
        if load.isl <= len(template):
            raise RunnerError(f"the chat template takes {len(template)} tokens, and isl is only {load.isl}")
        count = load.warmups if warmup else load.requests
        rng = np.random.default_rng([seed, warmup])
        inputs = lengths(rng, load.isl - len(template), load.range_ratio, count)
        pairs = zip(inputs, lengths(rng, load.osl, load.range_ratio, count), strict=True)
        if self._dialect.token_ids:
            return (self._of_ids(rng, template, *pair) for pair in pairs)
        # Tokenizing is too slow to do while the clock runs.
        return iter([self._of_text(rng, *pair) for pair in pairs])

    def probe(self) -> Request:
        load = FixedLoad(isl=4, osl=2, requests=1, warmups=0, range_ratio=1)
        return next(self.requests(load, 0, Template(), warmup=False))

    def _draw(self, rng: np.random.Generator, count: int) -> np.ndarray[Any, Any]:
        return self._vocabulary[rng.integers(len(self._vocabulary), size=count)]

    def _of_ids(self, rng: np.random.Generator, template: Template, length: int, output: int) -> Request:
        ids = self._draw(rng, length)
        if template:
            ids = np.concatenate([template.before, ids, template.after]).astype(np.int64)
        return self._request(ids, len(ids), output, {"ignore_eos": True})

    def _of_text(self, rng: np.random.Generator, length: int, output: int) -> Request:
        length = max(1, length - len(self._tokenizer.encode("").ids))
        ids = self._draw(rng, length).tolist()
        # Decoded tokens merge and split when the server encodes them again, so trim and pad until they hold.
        for _ in range(20):
            text = self._tokenizer.decode(ids)
            ids = self._tokenizer.encode(text, add_special_tokens=False).ids
            if len(ids) == length:
                break
            ids = ids[:length] + self._draw(rng, max(0, length - len(ids))).tolist()
        fixed = json.dumps({"min_new_tokens": output, "max_new_tokens": output, "eos_token_id": -1})
        return self._request(
            text, len(self._tokenizer.encode(text).ids), output, {"generation_config": fixed}
        )

    def _request(self, prompt: Any, length: int, output: int, extra: dict[str, Any]) -> Request:
        body = {
            "model": self._served_name,
            "prompt": prompt,
            "max_tokens": output,
            "temperature": 0.0,
            "stream": True,
            "stream_options": {"include_usage": True},
            **extra,
        }
        return Request(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), length, output)
