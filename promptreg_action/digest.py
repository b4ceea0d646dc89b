"""Stable names for JSON values."""

import hashlib
import json

# Keys are not sorted: their order reaches the model, in a JSON schema for example.
ENCODER = json.JSONEncoder(separators=(",", ":"))


def digest(value: object) -> str:
    return hashlib.sha256(ENCODER.encode(value).encode()).hexdigest()
