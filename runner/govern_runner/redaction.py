"""Keeps keys and tokens out of commands, logs and reasons."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

MASK = "***"

# Whole trailing words only: `max-num-batched-tokens` and `SIMULATE_ACC_TOKEN_MODE` are settings.
_SECRET_NAME = re.compile(
    r"(^|[-_])((hf|hub|auth|access|api|github|gh)[-_]token|(api|access|secret)[-_]?key|secret|password)$",
    re.IGNORECASE,
)
_SECRET_VARIABLE = re.compile(r"(?<!_PER)_TOKEN$")
_SHORTEST = 6


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VARIABLE.search(name))


def secrets_in(*settings: Mapping[str, Any]) -> list[str]:
    """The secret values of these environments or engine arguments, longest first."""
    texts: set[str] = set()
    for mapping in settings:
        for name, value in mapping.items():
            if not is_secret(name):
                continue
            if isinstance(value, list):
                texts.update(map(str, value))
            else:
                texts.add(str(value))
    # Masking a value such as `1` would garble every line.
    return sorted((text for text in texts if len(text) >= _SHORTEST), key=len, reverse=True)


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text
