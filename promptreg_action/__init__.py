"""A gate for prompt edits. These names are the whole Python interface; see docs/python.md."""

from typing import TYPE_CHECKING

from promptreg_action.errors import UserError

if TYPE_CHECKING:
    from promptreg_action.api import Case, Outcome, Report, Score, Suite, check, compare
else:

    def __getattr__(name: str) -> object:
        # On demand: the hook imports this package on every commit.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from promptreg_action import api

        return getattr(api, name)


__all__ = ["Case", "Outcome", "Report", "Score", "Suite", "UserError", "check", "compare"]
