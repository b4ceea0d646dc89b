"""One immutable report, and its views."""

from importlib import import_module
from types import ModuleType

# By the name that `--format` takes. A view is imported only when it is used.
FORMATS = {
    "terminal": "terminal",
    "markdown": "markdown",
    "json": "json_report",
    "junit": "junit",
    "html": "html",
}


def view(format_name: str) -> ModuleType:
    return import_module(f"{__name__}.{FORMATS[format_name]}")
