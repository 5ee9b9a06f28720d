"""Choose prompts from a ShareGPT-shaped file, as `vllm bench serve` chooses them."""

import codecs
import hashlib
import random
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from govern_runner.job import RunnerError

LARGEST_FILE = 2**31
_FEWEST_TOKENS = 4
_LONGEST_PROMPT = 1024
_LONGEST_EXCHANGE = 2048
_SHAPE = 'a JSON array of {"conversations": [{"value": PROMPT}, {"value": ANSWER}]}'


class TextPrompt(NamedTuple):
    text: str
    tokens: int
    answer_limit: int


class ChosenPrompts(NamedTuple):
    prompts: list[TextPrompt]
    file_digest: str


def choose(path: Path, tokenizer: Any, count: int, answer_limit: int | None, seed: int) -> ChosenPrompts:
    """`answer_limit` replaces the length of each conversation's own answer."""
    if tokenizer is None:
        raise RunnerError(f"the prompts of {path.name} cannot be counted, as the model has no tokenizer.json")
    content = _content(path)
    exchanges = _exchanges(content, path)
    rng = random.Random(seed)
    rng.shuffle(exchanges)
    prompts = []
    for text, answer in exchanges:
        prompt = TextPrompt(text, len(tokenizer.encode(text)), answer_limit or len(tokenizer.encode(answer)))
        has_answer = answer_limit is not None or prompt.answer_limit >= _FEWEST_TOKENS
        if has_answer and _fits(prompt):
            prompts.append(prompt)
        if len(prompts) == count:
            break
    if not prompts:
        raise RunnerError(
            f"{path.name} has no conversation with a prompt of {_FEWEST_TOKENS} to {_LONGEST_PROMPT} tokens, "
            f"an answer of {_FEWEST_TOKENS} or more, and at most {_LONGEST_EXCHANGE} in all"
        )
    prompts += rng.choices(prompts, k=count - len(prompts))
    return ChosenPrompts(prompts, f"sha256:{hashlib.sha256(content).hexdigest()}")


def _fits(prompt: TextPrompt) -> bool:
    total = prompt.tokens + prompt.answer_limit
    return _FEWEST_TOKENS <= prompt.tokens <= _LONGEST_PROMPT and total <= _LONGEST_EXCHANGE


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise RunnerError(f"{path.name} is past the limit of {LARGEST_FILE >> 30} GiB")
        return path.read_bytes()
    except OSError as error:
        raise RunnerError(f"{path} cannot be read: {error.strerror}") from None


def _exchanges(content: bytes, path: Path) -> list[tuple[str, str]]:
    """The first two turns of each conversation that has two."""
    try:
        entries = orjson.loads(content.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise RunnerError(
            f"{path.name}:{error.lineno}: not JSON ({error.msg}); it must be {_SHAPE}"
        ) from None
    if not isinstance(entries, list):
        raise RunnerError(f"{path.name} must be {_SHAPE}")
    exchanges = []
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"image": media} | {"video": media} if media:
                raise RunnerError(f"entry {number} of {path.name} has media, and govern sends only text")
            case {"conversations": [{"value": str(prompt)}, {"value": str(answer)}, *_]}:
                exchanges.append((prompt, answer))
            case {"conversations": [_, _, *_]}:
                raise RunnerError(f"entry {number} of {path.name} has no text; the file must be {_SHAPE}")
    return exchanges
