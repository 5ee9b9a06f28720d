"""Finds the line of a log that says what went wrong."""

import re
from pathlib import Path

_LONGEST = 300
_COLOR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# `(EngineCore pid=7) ERROR 12-25 17:46:37 [core.py:12] ` in vLLM, `[2026-12-25 17:46:37 TP0] ` in SGLang.
_PREFIX = re.compile(r"^(\(\w+ pid=\d+\) )?([A-Z]+ [\d-]+ [\d:]+ \[[^\]]*\] |\[[\d-]+ [^\]]*\] )?")
_ERROR = re.compile(r"\b(ERROR|FATAL|CRITICAL)\b|\b([Ee]rror|fatal):|\w(Error|Exception)(:|$)|not found$")
# A healthy vLLM without Triton logs this at the ERROR level.
_HARMLESS = re.compile(r"\b(WARNING|INFO|DEBUG)\b|Warning:|Failed to import Triton kernels")


def brief(text: str | bytes) -> str:
    """Another program's words as one short line, which cannot steer a terminal."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    line = " ".join(text.split())[:_LONGEST]
    return "".join(character if character.isprintable() else "?" for character in line)


def first_error(log: Path) -> str:
    """The first error, since later ones follow from it. Failing that, the last line."""
    with log.open(encoding="utf-8", errors="replace") as stream:
        lines = [_COLOR.sub("", line).rstrip() for line in stream if line.strip()]
    messages = [_PREFIX.sub("", line) for line in lines]
    for number, line in enumerate(lines):
        if _HARMLESS.search(line) or not (_ERROR.search(line) or messages[number].startswith("Traceback")):
            continue
        for start in (number, number + 1):
            if "Traceback (most recent" in "".join(messages[start : start + 1]):
                return brief(_exception(messages[start + 1 :]) or messages[number])
        return brief(messages[number])
    if not messages:
        return "it printed nothing"
    return brief(messages[-1])


def _exception(traceback: list[str]) -> str | None:
    for number, message in enumerate(traceback):
        if re.match(r"[A-Za-z_][\w.]*(: |$)", message):
            parts = [message]
            # pydantic puts what is wrong on the lines below.
            if "validation error" in message:
                parts += traceback[number + 1 : number + 3]
            return " ".join(part.strip() for part in parts)
    return None
