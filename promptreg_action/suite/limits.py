"""The limits on input, which docs/limits.md states."""

import re

MOST_TURNS = 100
MOST_FILE_BYTES = 50_000_000
MOST_NESTING = 64
MOST_ALIASED_VALUES = 1_000_000
MOST_CHARACTERS = 10_000_000  # of a rendered template, or a Python constant
MOST_TEMPLATE_STEPS = 100_000
MOST_DOTPROMPT_CALLS = 1_000_000  # of functions in its library, for one case
MOST_CELLS = 2_000_000


def require_size(size: int) -> None:
    if size > MOST_CHARACTERS:
        raise OverflowError(f"it grows past the limit of {MOST_CHARACTERS:,} characters")


def require_narrow(format_spec: str) -> str:
    require_size(max(map(int, re.findall(r"\d+", format_spec)), default=0))
    return format_spec
