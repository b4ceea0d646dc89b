"""Stable names for JSON values."""

import hashlib
import json


def digest(value: object) -> str:
    # Keys are not sorted: their order reaches the model, in a JSON schema for example.
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()
