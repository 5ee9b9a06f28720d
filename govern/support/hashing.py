"""Hashes of bytes and of plain data. Fingerprints are made of them, so they must not change."""

import hashlib
import json
from typing import Any

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def hash_value(value: Any) -> str:
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()
