"""One immutable report, and its views."""

from typing import Any, NamedTuple

from promptreg_action.loading import load


class Format(NamedTuple):
    """A view's module has `render(report)`, and `render_KIND` for each further kind of result."""

    module: str
    kinds: tuple[str, ...] = ()
    is_json: bool = False  # then an error is written as JSON too


_COMMON = ("comparison", "history", "coverage")
# By the name that `--format` takes. A view is imported only when it is used.
FORMATS = {
    "terminal": Format("terminal", (*_COMMON, "calibration", "dry_run", "tried_cases")),
    "markdown": Format("markdown", (*_COMMON, "dry_run")),
    "json": Format("json_report", (*_COMMON, "calibration", "dry_run", "tried_cases"), is_json=True),
    "summary": Format("summary", ("comparison", "tried_cases"), is_json=True),
    "junit": Format("junit", ("comparison",)),
    "html": Format("html", _COMMON),
}


def formats_for(kind: str = "") -> list[str]:
    return [name for name, each in FORMATS.items() if not kind or kind in each.kinds]


def view(format_name: str) -> Any:
    return load(f"report.{FORMATS[format_name].module}")
