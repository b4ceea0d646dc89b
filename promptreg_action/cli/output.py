"""Writes a report to stdout in the chosen format."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType

from promptreg_action.phrase import Phrase
from promptreg_action.report.headlines import skipped_line
from promptreg_action.report.model import Forecast, History, Report
from promptreg_action.text import clip, visible
from promptreg_action.verdict.verdicts import Verdict


def _view(name: str) -> ModuleType:
    return import_module(f"promptreg_action.report.{'json_report' if name == 'json' else name}")


def write(report: Report, format_name: str) -> None:
    if format_name != "terminal":
        sys.stdout.write(_view(format_name).render(report))
    elif report.verdict is Verdict.SKIPPED:
        print(skipped_line(report).render(visible))
    else:
        _view("terminal").show(report, sys.stdout)


def write_comparison(reports: Sequence[Report], format_name: str) -> None:
    if format_name == "terminal":
        _view("terminal").show_comparison(reports, sys.stdout)
    else:
        sys.stdout.write(_view(format_name).render_comparison(reports))


def write_dry_run(forecasts: Sequence[Forecast], format_name: str) -> int:
    sys.stdout.write(_view("dry_run").render(forecasts, format_name))
    return 0


def write_history(histories: Sequence[History], format_name: str) -> None:
    if format_name == "terminal":
        _view("terminal").show_history(histories, sys.stdout)
    else:
        sys.stdout.write(_view(format_name).render_history(histories))


def write_lines(
    lines: Sequence[Phrase], data: Mapping[str, object], format_name: str, *, schema: bool = True
) -> None:
    """For a command whose result is a few lines, or their like as JSON."""
    if format_name == "json":
        view = _view("json")
        sys.stdout.write(view.dump({"schema": view.SCHEMA, **data} if schema else data))
    else:
        for line in lines:
            print(line.render(lambda text: visible(clip(text, 500))))
