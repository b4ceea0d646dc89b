"""The one object that every view is drawn from."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.records import Calls, MissingKey
from promptreg_action.verdict.findings import Column, Finding, combine
from promptreg_action.verdict.verdicts import Verdict, worst

if TYPE_CHECKING:
    from promptreg_action.change.snapshot import Snapshot
    from promptreg_action.checks.cases import Case
    from promptreg_action.checks.grading import Outcome
    from promptreg_action.suite.model_settings import Prices
    from promptreg_action.verdict.acceptance import Acceptance
    from promptreg_action.verdict.decision import Decision
    from promptreg_action.verdict.results import CaseResult


class Revision(NamedTuple):
    """A revision is a side's label, and its commit if it has one."""

    label: str
    commit: str | None = None

    @staticmethod
    def of(snapshot: Snapshot) -> Revision:
        return Revision(snapshot.label, snapshot.commit)


class Edit(NamedTuple):
    """An edit is a case whose query or expectations the change edited."""

    result: CaseResult
    earlier: Case
    by_earlier_expectation: Outcome  # of the candidate's answer


class BlamedWords(NamedTuple):
    """These words are a piece of a change. With neither text, the piece is the whole file."""

    path: str
    line: int  # in the candidate; for removed text, where it was
    old: str
    new: str
    lead: str = ""  # what stands before them on their line, which tells two equal words apart


class Culprit(NamedTuple):
    """A culprit names the words that broke a category."""

    category: str
    words: Sequence[BlamedWords]
    fixed: int  # of the broken cases that were tried without the words
    tried: int
    partners: Sequence[BlamedWords] = ()  # without which the words do no harm
    turn: int | None = None  # where the conversations that they broke most often fail first


class Repair(NamedTuple):
    """A repair is the change without the words at fault, and its own report."""

    suite: SuiteReport  # of the candidate less the guilty words
    patch: str | None  # only if that passes the gate
    undoes_everything: bool
    holds_secret: bool  # then no report shows the patch


@dataclass
class Blame:
    """This holds what the search for a block's cause has found."""

    culprits: list[Culprit] = field(default_factory=list)
    repair: Repair | None = None
    remarks: list[Phrase] = field(default_factory=list)
    stopped_by: str | None = None


class BlameEffort(NamedTuple):
    """This says how long blame may search."""

    has_time_limit: bool = False  # a hook shows nothing until it ends
    is_deep: bool = False
    calls: int | None = None


class Forecast(NamedTuple):
    """A forecast counts the calls that a suite would make."""

    name: str
    live: int
    cached: int
    most_for_each_dispute: int
    cap: int | None
    judge_calls: int  # of `live`; an upper bound, since equal answers share a grade
    estimated_runs: int = 0  # of an application, whose calls show only when it runs
    is_estimate: bool = False


class PolicyChange(Phrase):
    """This change waits like a loosening, since nothing shows whether it is looser or stricter."""


class Covered(NamedTuple):
    """This holds an instruction, and whether some case fails without it."""

    path: str
    line: int  # for a deleted one, in the baseline
    text: str
    status: str  # tested, untested or unknown; in a check also harmful
    tokens: int  # an estimate
    is_sent: bool  # in the request of any case
    cases: Sequence[str] = ()  # that fail without it, or without it and its partner
    partner: Covered | None = None  # says the same, so that neither is missed alone
    change: str | None = None  # added, reworded or deleted
    written: str = ""  # as it stands in its file
    witnesses: Sequence[CaseResult] = ()  # they pass with it, and fail without it; the first is confirmed


class SuiteCoverage(NamedTuple):
    """This holds the coverage of one suite's instructions."""

    name: str
    instructions: Sequence[Covered]
    calls: Calls
    notes: Sequence[Phrase]
    files: Mapping[str, str]  # the text of each file with an instruction, without its secrets
    redact: Callable[[Any], Any]


@dataclass(frozen=True)
class SuiteReport:
    """This holds one suite's verdict, and all that the views show of it."""

    name: str
    verdict: Verdict
    findings: Sequence[Finding] = ()  # none if it was skipped, removed or not evaluated
    acceptances_given: Sequence[Acceptance] = ()
    prompt_path: str = ""
    edited_line: int = 1
    builds_its_own_requests: bool = False  # then only its traces show what a model was sent
    calls: Calls = Calls()  # noqa: RUF009 (a tuple)
    judge: str | None = None  # its name, if it had anything to grade
    notes: Sequence[Phrase] = ()
    baseline_error: str | None = None
    not_evaluated: UserError | None = None
    cap_reached: int | None = None
    loosenings: Sequence[Phrase] = ()
    loosenings_wait: bool = False
    edits: Sequence[Edit] = ()
    not_run: Sequence[Case] = ()  # left out by early stopping
    is_deterministic: bool = False
    prices: tuple[Prices | None, Prices | None] = (None, None)
    blame: Blame | None = None
    changed_instructions: Sequence[Covered] = ()  # only where the change would otherwise pass
    # For the page, which shows more of the repository than the other views do.
    edited_files: Callable[[], list[tuple[str, str, str]]] = list  # each path, with its old and new text
    redact: Callable[[Any], Any] = field(default=lambda value: value)

    def with_findings(self, findings: Sequence[Finding]) -> SuiteReport:
        return replace(
            self, findings=[*self.findings, *findings], verdict=combine([*self.findings, *findings])
        )

    @property
    def acceptances(self) -> Sequence[Acceptance]:
        """The acceptances count only where the change would be stopped without them."""
        return self.acceptances_given if any(each.is_excused for each in self.findings) else ()

    @cached_property
    def decisions(self) -> list[Decision]:
        """Give the tables to show. The first has every rule's marks."""
        shown = [each.decision for each in self.findings if each.decision and each.is_table_shown]
        marks = sorted(
            (mark for each in self.findings for mark in each.marks.items()), key=lambda m: m[1].blocks
        )
        return [*(first.with_marks(dict(marks)) for first in shown[:1]), *shown[1:]]

    def columns_of(self, decision: Decision) -> list[Column]:
        return [each.column for each in self.findings if each.column and decision is self.decisions[0]]

    @property
    def decision(self) -> Decision | None:
        """Give the table that weighs most in the verdict."""
        return min(self.decisions, key=lambda each: list(Verdict).index(each.verdict), default=None)

    @property
    def deciding_finding(self) -> Finding | None:
        deciding = [each for each in self.findings if each.verdict is self.verdict]
        return min(deciding, key=lambda each: (not each.leads, each.decision is None), default=None)

    @property
    def headline_findings(self) -> list[Finding]:
        """Give the findings whose summaries open the report."""
        deciding = self.deciding_finding
        leading = [each for each in self.findings if each.leads and each.verdict is Verdict.SKIPPED]
        return [*leading, *([deciding] if deciding and deciding.summary else [])]

    @property
    def unacceptable_finding(self) -> Finding | None:
        """Find one that stops the change, and that no acceptance could lift."""
        return next((e for e in self.findings if e.verdict.exit_code and e.summary and not e.excuse), None)

    @property
    def patch_to_show(self) -> str | None:
        return None if self.blame and self.blame.repair and self.blame.repair.holds_secret else self.patch

    @property
    def patch(self) -> str | None:
        return self.blame.repair.patch if self.blame and self.blame.repair else None

    @property
    def lacks_key(self) -> bool:
        return isinstance(self.not_evaluated, MissingKey)


@dataclass(frozen=True)
class Invocation:
    """This says how the run was started, so that the commands that a report suggests work as printed."""

    place: Literal["shell", "commit", "push", "github"] = "shell"
    config: str | None = None
    selection: tuple[str, ...] = ()  # the flags that name this change
    head: str | None = None
    offline: bool = False
    verbose: bool = False
    has_page: bool = False  # that `promptreg view` opens

    def command(self, *words: str) -> str:
        return shlex.join(["promptreg", *words, *(["--config", self.config] if self.config else [])])

    def command_on_the_change(self, name: str, *words: str) -> str:
        head = ["--head", self.head] if self.head else []
        return self.command(name, *["--offline"] * self.offline, *self.selection, *head, *words)


@dataclass(frozen=True)
class Report:
    """A report holds the verdicts of all suites on one change."""

    suites: Sequence[SuiteReport]
    baseline: Revision
    candidate: Revision
    invocation: Invocation = Invocation()
    notes: Sequence[Phrase] = ()

    @property
    def verdict(self) -> Verdict:
        return worst(suite.verdict for suite in self.suites)

    @property
    def judged(self) -> list[SuiteReport]:
        """Give the suites that were not skipped, the worst first."""
        suites = (suite for suite in self.suites if suite.verdict is not Verdict.SKIPPED)
        return sorted(suites, key=lambda suite: list(Verdict).index(suite.verdict))

    @property
    def skipped(self) -> list[str]:
        return [suite.name for suite in self.suites if suite.verdict is Verdict.SKIPPED]


class History(NamedTuple):
    """A history holds a suite's report for each of its past commits."""

    suite: str
    reports: Sequence[Report]  # each version against the one before, the oldest first
    subjects: Sequence[str]  # each commit's date and subject
    remarks: Sequence[Phrase]
    pinned: Mapping[str, float]  # each pinned case's share of passes, by its address
