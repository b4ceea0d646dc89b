"""Stable names for JSON values."""

import hashlib
import json

# Keys are not sorted: their order reaches the model, in a JSON schema for example.
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def digest(value: object) -> str:
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()
