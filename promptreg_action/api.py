"""The Python interface: the commands' work, with the JSON report's fields as attributes."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from promptreg_action.commands import check as checking
from promptreg_action.commands.compare import versions
from promptreg_action.commands.workspace import Workspace
from promptreg_action.errors import UserError
from promptreg_action.report import json_report, markdown, model, terminal

_Path = str | os.PathLike[str]
_Record = TypeVar("_Record", "Outcome", "Case", "Score", "Suite")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """An outcome is one side's answer to a case, and whether it passed."""

    outcome: str
    output: str | None
    failed_checks: list[str]
    reasons: list[str]
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Case:
    """A case holds one query, and the outcome on each side."""

    id: str
    category: str
    query: str
    baseline: Outcome | None
    candidate: Outcome


@dataclass(frozen=True, kw_only=True)
class Score:
    """A score counts the cases that each side passed, in a category, a slice or the whole suite."""

    name: str
    critical: bool
    total: int
    baseline: int | None
    candidate: int
    status: str


@dataclass(frozen=True, kw_only=True)
class Suite:
    """This holds one suite's verdict, scores and cases."""

    name: str
    verdict: str
    summary: str
    overall: Score | None
    categories: list[Score]
    slices: list[Score]
    cases: list[Case] = field(repr=False)
    notes: list[str]


class Report:
    """A report is what `check` and `compare` return. As a string, it is what the terminal shows."""

    def __init__(self, report: model.Report) -> None:
        self._report = report
        self.verdict: str = report.verdict.value
        self.exit_code: int = report.verdict.exit_code
        self.suites: list[Suite] = [_suite(suite) for suite in self.to_dict()["suites"]]

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(json_report.render(self._report)))

    def to_markdown(self) -> str:
        return markdown.render(self._report)

    _repr_markdown_ = to_markdown

    def __str__(self) -> str:
        shown = io.StringIO()
        terminal.show(self._report, shown)
        return shown.getvalue()

    def __repr__(self) -> str:
        return f"<Report {self.verdict}>"

    def __bool__(self) -> bool:
        """A report is true if it passed, so `assert check()` cannot pass a blocked change."""
        return self.passed


def check(
    folder: _Path = ".",
    *,
    config: _Path | None = None,
    suites: Sequence[str] = (),
    staged: bool = False,
    base: str | None = None,
    head: str | None = None,
    all: bool = False,
    full: bool = False,
    blame: bool = True,
    cache: bool = True,
    offline: bool = False,
) -> Report:
    """Run `promptreg check` in `folder`. Raises UserError where that exits with 2."""
    if (staged and base is not None) or (head is not None and base is None):
        raise UserError("`head` needs `base`, and `staged` goes with neither", "Correct the call.")
    effort = model.BlameEffort(has_time_limit=staged) if blame else None
    with _workspace(folder, config, suites, cache, offline) as work:
        return Report(
            checking.check(
                work, checking.Revisions(staged, base, head), everything=all, full=full, blame=effort
            )
        )


def compare(
    *revisions: str,
    prompts: Sequence[_Path] = (),
    folder: _Path = ".",
    config: _Path | None = None,
    suites: Sequence[str] = (),
    cache: bool = True,
) -> list[Report]:
    """Run `promptreg compare`, and return a report for each version after the first."""
    files = [] if isinstance(prompts, str) else [os.fspath(file) for file in prompts]
    if len(revisions or files) < 2 or (revisions and prompts):
        raise UserError(
            "there is nothing to compare", "Give two or more revisions, or two or more `prompts`."
        )
    with _workspace(folder, config, suites, cache) as work:
        return list(map(Report, versions(work, revisions, files).reports(work)))


def _workspace(
    folder: _Path, config: _Path | None, suites: Sequence[str], cache: bool, offline: bool = False
) -> Workspace:
    if not os.path.isdir(folder):
        raise UserError(f"'{folder}' is not a folder", "Name one in the repository; `config` takes a file.")
    only = [suites] if isinstance(suites, str) else list(suites)
    return Workspace(Path(folder), os.fspath(config) if config else None, only, cache, offline)


def _record(kind: type[_Record], written: dict[str, Any], **inner: Any) -> _Record:
    values = {**written, **inner}
    return kind(**{each.name: values[each.name] for each in fields(kind)})


def _suite(written: dict[str, Any]) -> Suite:
    overall = written["overall"] and _record(Score, written["overall"], name="overall", critical=True)
    groups = {key: [_record(Score, each) for each in written[key]] for key in ("categories", "slices")}
    cases = [
        _record(Case, case, **{s: case[s] and _record(Outcome, case[s]) for s in ("baseline", "candidate")})
        for case in written["cases"]
    ]
    return _record(Suite, written, overall=overall, cases=cases, **groups)
