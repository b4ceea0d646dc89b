"""Tells the files that hold an application's state from logs and caches that no answer depends on."""

import re
from collections.abc import Callable, Sequence

from promptreg_action.change.paths import glob_regex

# LevelDB keeps its data in files such as 000003.log.
_LOG_FILE = r"(?!\d+\.log)[^/]*\.log(?:\.[\d-]+)?(?:\.gz)?|nohup\.out"
_CACHES = (
    r"__pycache__|[^/]*\.py[co]|\.DS_Store|\.(?:mypy|ruff|pytest|parcel)[_-]cache|\.turbo|\.tox|\.nox"
    r"|\.next/(?:cache|dev)|node_modules/\.(?:cache|vite|vite-temp|tmp)|\.angular/cache"
)
# A dev server writes these as it serves, from sources that are compared anyway.
_BUILD_CACHES = (
    r"\.next|\.nuxt|\.svelte-kit|\.astro|\.vite|\.vinxi|\.nitro|next-env\.d\.ts|[^/]*\.tsbuildinfo"
)
_NOT_COPIED = re.compile(rf"(?:^|/)(?:{_LOG_FILE}|{_CACHES})(?:/|$)")
_NOT_STATE = re.compile(
    rf"(?:^|/)(?:{_LOG_FILE}|{_CACHES}|{_BUILD_CACHES}|logs?|node_modules|[^/]*-shm)(?:/|$)"
)


def is_worth_copying(path: str) -> bool:
    return not _NOT_COPIED.search(path)


def state_test(ignored: Sequence[str]) -> Callable[[str], bool]:
    """Make a test of whether a path holds state. `ignored` are the suite's `ignore` patterns."""
    patterns = list(map(glob_regex, ignored))
    # With the slash, `data/**` covers the folder itself.
    return lambda path: (
        not (
            _NOT_STATE.search(path)
            or any(each.fullmatch(path) or each.fullmatch(f"{path}/") for each in patterns)
        )
    )
