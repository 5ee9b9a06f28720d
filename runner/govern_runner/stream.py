"""Reads one completion's server-sent events, and says what is wrong with them."""

from array import array
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import orjson

from govern_runner.logs import brief

_LONGEST_LINE = 1 << 20
_MOST_TOKENS = 1 << 31
_MOST_MERGED_TOKENS = 4


@dataclass(slots=True)
class Sample:
    """One request as it went."""

    planned_input: int
    planned_output: int
    may_grow: bool = False
    """The server adds a template or special tokens to the prompt."""
    may_stop: bool = False
    """The answer may end before its limit."""
    sent: float = field(default_factory=perf_counter)
    arrivals: "array[float]" = field(default_factory=lambda: array("d"))
    """When each chunk came. A chunk is not a token: only `usage` counts those."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    error: str | None = None

    @property
    def has_planned_input(self) -> bool:
        # At each end of a prompt, a template's text may merge with a token or two.
        if self.may_grow:
            return self.input_tokens >= self.planned_input - _MOST_MERGED_TOKENS
        return self.input_tokens == self.planned_input

    @property
    def has_planned_output(self) -> bool:
        if self.may_stop:
            return self.output_tokens <= self.planned_output
        return self.output_tokens == self.planned_output


class EventStream:
    """Fills in a sample. Each method returns the stream's fault, if it found one."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._rest = b""
        self._usage: Any = None
        self._done = False

    def feed(self, data: bytes, now: float) -> str | None:
        sample = self._sample
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            if not line.startswith(b"data:"):
                continue
            try:
                event = orjson.loads(line[5:])
                if event.get("error") or event.get("object") == "error":
                    return f"an error event in the stream: {brief(_message(event))}"
            except (orjson.JSONDecodeError, AttributeError):
                if line[5:].strip() != b"[DONE]":
                    return f"a malformed event in the stream: {brief(line)}"
                self._done = True
                continue
            choices = event.get("choices")
            if choices and (sample.arrivals or not _only_names_the_role(choices)):
                sample.arrivals.append(now)
            self._usage = event.get("usage") or self._usage
        if len(self._rest) > _LONGEST_LINE:
            return "a line of the stream runs past 1 MiB"
        # Without a limit, a server that never stops would look alive for ever.
        if len(sample.arrivals) > 4 * sample.planned_output + 64:
            return f"the stream ran past its {sample.planned_output} tokens"
        return None

    def end(self, now: float, *, sends_done: bool) -> str | None:
        fault = self.feed(b"\n", now)
        if fault:
            return fault
        if not self._done and (sends_done or not self._usage):
            return "the stream was cut short"
        if not self._sample.arrivals:
            return "the stream held no token"
        return _count(self._usage, self._sample)


def _only_names_the_role(choices: Any) -> bool:
    """A chat stream opens so, on some engines before any token is computed."""
    match choices:
        case [{"delta": {"role": _, **rest}, **choice}]:
            return not any(rest.values()) and not choice.get("finish_reason")
    return False


def _count(usage: Any, sample: Sample) -> str | None:
    try:
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        counts = usage["prompt_tokens"], usage["completion_tokens"], cached
    except (AttributeError, KeyError):
        return "the stream reported no usage, so its tokens cannot be counted"
    if not all(type(count) is int and 0 <= count < _MOST_TOKENS for count in counts):
        return f"the stream's usage holds no token counts: {brief(str(usage))}"
    sample.input_tokens, sample.output_tokens, sample.cached_tokens = counts
    return None


def _message(event: dict[str, Any]) -> str:
    error = event.get("error") or event
    if isinstance(error, dict):
        return str(error.get("message", error))
    return str(error)
