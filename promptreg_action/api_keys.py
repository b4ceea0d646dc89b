"""The keys in this environment, which a server or a worker may echo in an error."""

import re
from collections.abc import Iterable, Mapping

# A shorter one is a placeholder such as "ollama", which an answer may well contain.
SHORTEST_KEY = 12
_SECRET_NAME = re.compile(r"(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# A `.env` file is kept out of git for its secrets, so more of its variables count.
_SECRET_IN_A_FILE = re.compile(
    r"(?i)(?:^|_)(?:SECRETS?|PASS|PASSWD|PASSPHRASE|PWD|CREDENTIALS?|PAT|SALT)(?:_|$)"
)
_RANDOM_TEXT = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def keys_in(environment: Mapping[str, str]) -> list[str]:
    return [value.strip() for name, value in environment.items() if is_secret_name(name)]


def secrets_in_dotenv(variables: Mapping[str, str]) -> list[str]:
    """Pick out values by their names, and by a long random part, as in a webhook's address."""
    named = (value for name, value in variables.items() if _SECRET_IN_A_FILE.search(name))
    random = [(value, parts) for value in variables.values() if (parts := _RANDOM_TEXT.findall(value))]
    return [*keys_in(variables), *named, *(each for value, parts in random for each in (value, *parts))]


def scrub(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return text
