"""The limits on input, which docs/limits.md states."""

MOST_FILE_BYTES = 50_000_000
MOST_NESTING = 64
MOST_ALIASED_VALUES = 1_000_000
MOST_CHARACTERS = 10_000_000  # of a rendered template, or a Python constant
MOST_TEMPLATE_STEPS = 100_000
MOST_CELLS = 5_000_000
