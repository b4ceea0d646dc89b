"""A finding is what one rule concluded. `combine` turns a suite's findings into its verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.verdict.verdicts import Verdict, worst

if TYPE_CHECKING:  # a commit that touches no suite must not load the checks
    from promptreg_action.verdict.decision import Decision
    from promptreg_action.verdict.results import CaseResult
    from promptreg_action.verdict.scores import Mark

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Section(NamedTuple):
    """A section is a list with a heading, shown below the suite's table."""

    heading: str
    lines: list[Phrase]
    patch: str | None = None
    is_detail: bool = False  # left out or folded, unless it is asked for


class Column(NamedTuple):
    """A rule may add such a column to the category table."""

    heading: str
    cells: Mapping[str, str]  # by the name of the row


class Excuse(NamedTuple):
    """An excuse is what an acceptance has to list in order to lift a finding."""

    lost: Sequence[CaseResult] = ()
    at_risk: Sequence[CaseResult] = ()  # they may have been lost, but an answer is missing
    increases: Mapping[str, float] = _NOTHING
    instructions: Sequence[str] = ()


class Finding(NamedTuple):
    """A finding is a rule's verdict, with all that the views show of it."""

    verdict: Verdict
    # The headline if this finding decides the verdict, and otherwise a note. Scores need none.
    summary: Phrase | None = None
    advice: Phrase | None = None
    excuse: Excuse | None = None  # with none, `accept` cannot lift it
    is_excused: bool = False  # it would stop the change, but for an acceptance
    topic: str | None = None  # a later finding on the same topic takes its place
    leads: bool = False  # it is the headline even where other findings give the same exit code
    title: str | None = None  # in place of the verdict's own

    decision: Decision | None = None  # scores, which are shown as a table
    basis: str = "checks"  # what the answers were graded by
    is_table_shown: bool = True
    marks: Mapping[str, Mark] = _NOTHING  # on rows of the first table, by name
    column: Column | None = None
    sections: Sequence[Section] = ()
    notes: Sequence[Phrase] = ()
    loosenings: Sequence[Phrase] = ()
    fields: Mapping[str, Any] = _NOTHING  # added to the suite in the JSON report
    # A block that rests on these cases' first samples needs both sides' answers to be from the same time.
    rests_on: Sequence[CaseResult] = ()


def standing(findings: Iterable[Finding]) -> list[Finding]:
    """Put each revised finding in the place of the one that it revises."""
    return list({each.topic or number: each for number, each in enumerate(findings)}.values())


def combine(findings: Iterable[Finding]) -> Verdict:
    return worst(each.verdict for each in standing(findings))


def note(*notes: Phrase) -> Finding:
    """Make a finding that only informs."""
    return Finding(Verdict.SKIPPED, notes=notes)
