"""Reads cases that also have an answer and a label, for measuring a judge."""

from dataclasses import replace
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.json_values import show
from promptreg_action.errors import Place, at
from promptreg_action.suite.config import Origin
from promptreg_action.suite.documents import Mapping, as_text, plain
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden.cases import CaseReader, Defaults
from promptreg_action.suite.golden.columns import Columns
from promptreg_action.suite.golden.loading import defaults_of
from promptreg_action.suite.golden.rows import read_rows
from promptreg_action.suite.settings import VariantSettings

_LABELS = {
    **dict.fromkeys(("pass", "yes", "true", "1", "1.0"), True),
    **dict.fromkeys(("fail", "no", "false", "0", "0.0"), False),
}


class Labelled(NamedTuple):
    """This is a case with an answer, and a label that says whether the answer is right."""

    case: Case  # with its judged checks alone
    answer: str
    label: bool


def load_labelled(
    files: Files, path: str, sheet: str | None, settings: VariantSettings, origin: Origin
) -> list[Labelled]:
    # The golden set's `columns` may well give `answer` or `label` another meaning.
    names = {
        ours: theirs
        for ours, theirs in settings.columns.items()
        if ours in ("id", "query", "history", "vars")
    }
    rows = read_rows(files, path, sheet, Columns(names, origin.place("columns")), Place(path))
    if not rows:
        raise at(Place(path, 1), "the file")("holds no case", "Add cases with an `answer` and a `label`.")
    defaults = defaults_of(files, settings, origin, [])
    return [_labelled(row, number, path, defaults) for number, row in enumerate(rows, 1)]


def _labelled(row: Mapping, number: int, path: str, defaults: Defaults) -> Labelled:
    complain = at(Place(path, row.line), "this case")
    if (answer := row.get("answer")) is None:
        raise complain("has no `answer`", "Give the text that the judge is to grade.")
    if (label := _LABELS.get(show(row.get("label")).strip().lower())) is None:
        raise complain("has no `label` that is pass or fail", "Say whether the answer should pass.")
    if isinstance(
        row.get("vars"), dict
    ):  # a table makes a variable of every column, and the judge sees those
        row["vars"] = {name: value for name, value in row["vars"].items() if name not in ("answer", "label")}
    own, with_the_suites = (
        CaseReader(row, path, defaults._replace(checks=checks, needs_no_check=True), "labelled").case()
        for checks in ((), defaults.checks)
    )
    if not (checks := own.judged_checks or with_the_suites.judged_checks):
        remedy = "Give it or the suite a `judge`, `grounded_in` or `same_meaning_as` check."
        raise complain("has no check for the judge to grade", remedy)
    name = own.id or (f"line {row.line}" if row.line else f"entry {number}")
    text = as_text(answer)
    return Labelled(
        replace(own, name=name, checks=tuple(checks)), show(plain(answer)) if text is None else text, label
    )
