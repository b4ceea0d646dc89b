"""The keys in this environment, which a server or a worker may echo in an error."""

import re
from collections.abc import Iterable, Mapping

# A shorter one is a placeholder such as "ollama", which an answer may well contain.
SHORTEST_KEY = 12
_SECRET_NAME = re.compile(r"(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def keys_in(environment: Mapping[str, str]) -> list[str]:
    return [value.strip() for name, value in environment.items() if is_secret_name(name)]


def scrub(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return text
