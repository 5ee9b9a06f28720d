"""Hashes of bytes and of plain data. Fingerprints are made of them, so they must not change."""

import hashlib
import json
from typing import Any


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def hash_value(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
