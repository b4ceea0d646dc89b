"""The interface of whatever a suite tests."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from promptreg_action.records import Answer, NoAnswer, Request, Step

if TYPE_CHECKING:
    from promptreg_action.change.scope import Scope
    from promptreg_action.change.snapshot import Snapshot
    from promptreg_action.checks.cases import Case
    from promptreg_action.checks.grading import Outcome
    from promptreg_action.engine.jobs import Job, Responder
    from promptreg_action.engine.models import Models
    from promptreg_action.engine.scheduler import Call
    from promptreg_action.phrase import Phrase
    from promptreg_action.suite.config import Origin
    from promptreg_action.suite.model_settings import ModelSettings
    from promptreg_action.suite.settings import VariantSettings
    from promptreg_action.verdict.findings import Finding


class Definition(Protocol):
    """A subject is made from a definition, which is a suite at one revision. `Variant` implements it."""

    @property
    def snapshot(self) -> Snapshot: ...
    @property
    def origin(self) -> Origin: ...
    @property
    def settings(self) -> VariantSettings: ...
    @property
    def model(self) -> ModelSettings: ...
    @property
    def watch(self) -> tuple[str, ...]: ...
    @property
    def ignored(self) -> list[str]: ...
    @property
    def withheld(self) -> frozenset[str]: ...
    @property
    def stubs(self) -> Mapping[str, Any]: ...
    @property
    def tools(self) -> list[dict[str, Any]]: ...
    def scopes(self) -> list[Scope]: ...
    def rendered(self, case: Case) -> Request: ...


@dataclass(frozen=True, slots=True)
class Episode:
    """An episode is one run of one case. A conversation's answer holds each of its turns."""

    answer: Answer

    @property
    def steps(self) -> Sequence[Step]:
        return self.answer.steps


Played = Episode | NoAnswer


def as_episode(result: Answer | NoAnswer) -> Played:
    return Episode(result) if isinstance(result, Answer) else result


def answer_of(played: Played) -> Answer | NoAnswer:
    return played.answer if isinstance(played, Episode) else played


class Run(NamedTuple):
    """A run asks for one case to be run once.

    The job holds the case's input, its sample number and its key.
    """

    subject: Subject
    job: Job


class Needs(NamedTuple):
    """These are the calls that some runs would take."""

    missing: set[Call]
    cached: set[Call]
    calls_each: int = 1  # model calls for each that is missing
    is_estimate: bool = False  # only running shows the calls, and which of them are cached

    def joined(self, other: Needs) -> Needs:
        return Needs(
            self.missing | other.missing,
            self.cached | other.cached,
            max(self.calls_each, other.calls_each),
            self.is_estimate or other.is_estimate,
        )


@dataclass(frozen=True)
class Observation:
    """An observation holds what one side did, for a subject to review."""

    definition: Definition
    subject: Subject
    list_runs: Callable[[], Sequence[Run | None]]
    outcomes: Sequence[Sequence[Outcome]]  # each case's samples
    fails: Callable[[int, Answer], bool]  # grades another answer to a case

    @cached_property
    def runs(self) -> Sequence[Run | None]:
        """Give each case's first run, or None if it could not be made."""
        return self.list_runs()

    @property
    def answers(self) -> list[Answer]:
        """Give the first answer to each case that got one."""
        return [samples[0].answer for samples in self.outcomes if samples and samples[0].answer]


class Sides(NamedTuple):
    """This holds what both sides did, and the files in which they differ."""

    baseline: Observation | None  # None unless it ran
    candidate: Observation
    changed: Sequence[str]  # the files that differ, and that the code may read


class Sharing(NamedTuple):
    """This is a sign that both sides used something that git ignores, in place of their own revisions."""

    finding: Finding  # for a run that cannot be made afresh
    attempts: Sequence[frozenset[str]] = ()  # sets of ignored paths to withhold, the smallest first
    is_cured: Callable[[Sides], bool] = lambda sides: False
    is_certain: bool = True  # otherwise only a cure shows that the suspicion was right


class Review(NamedTuple):
    """A review holds a subject's findings and notes on how a run went."""

    findings: Sequence[Finding] = ()
    notes: Sequence[Phrase] = ()


class Subject(ABC):
    """A subject is one revision of what is tested. Nothing is loaded or started until a case must run."""

    responder: Responder
    replays_steps = False  # it can be given recorded responses in place of its tools' own
    has_side_effects = False  # its tools run for real, so experiments need the user's consent
    builds_its_own_requests = False  # only its steps show what a model was sent

    @abstractmethod
    def __init__(self, definition: Definition) -> None: ...

    @abstractmethod
    def request(self, definition: Definition, case: Case) -> Request:
        """Give all that it is told of a case. Raises UserError if the case does not fit."""

    @classmethod
    @abstractmethod
    def run(cls, runs: Sequence[Run], models: Models) -> list[Played]:
        """Run cases on subjects of this kind. Both sides come together, to share calls and limits."""

    @classmethod
    @abstractmethod
    def needs(cls, runs: Sequence[Run], models: Models) -> Needs:
        """Count what `run` would do, and do none of it."""

    @abstractmethod
    def stored(self, job: Job, models: Models) -> Episode | None:
        """Find an episode that serves in place of a run."""

    @abstractmethod
    def run_unstored(self, job: Job, models: Models) -> Answer | NoAnswer:
        """Run one case, and neither look for its answer in the cache nor add it."""

    @abstractmethod
    def check_stubs(self, definition: Definition, cases: Sequence[Case]) -> None:
        """Raise UserError if a stub that its own config or a case names would not apply."""

    def check_stubs_against(self, definition: Definition, other: Definition) -> None:  # noqa: B027
        """Raise UserError if it could run for real what the other side has a stub for."""

    def stubs_for(self, definition: Definition, case: Case) -> Mapping[str, Any]:
        """Give the stubs' results that a run of the case has to be told."""
        return {**definition.stubs, **case.stubs}

    def later_request(self, definition: Definition, case: Case) -> Request:
        """Give a later turn's request. The turns before it are in the case's history."""
        return self.request(definition, case)

    def takes_a_history(self) -> bool:
        """Say whether it can be given earlier turns. That is assumed, unless its source shows otherwise."""
        return True

    def calls_in(self, answer: Answer) -> int:
        """Count the model calls that an answer took."""
        return 1

    def entry_files(self) -> set[str]:
        """List the files by which it is known in a revision that has no config for it."""
        return set()

    def unused_settings(self) -> list[str]:
        """List the suite's keys that have no effect on it."""
        return [] if self.replays_steps else ["unrecorded"]

    def sharing(self, sides: Sides, models: Models) -> Sharing | None:
        """Look in the first samples for signs that the sides did not each run their own revision."""
        return None

    def review(self, sides: Sides, models: Models) -> Review:
        """Say what the samples show about the run itself, once all have been taken."""
        return Review()


def _by_kind(runs: Sequence[Run]) -> dict[type[Subject], list[int]]:
    """Group the runs' positions by the class that runs them."""
    groups: dict[type[Subject], list[int]] = {}
    owners: dict[type[Subject], type[Subject]] = {}
    for position, run in enumerate(runs):
        if (kind := type(run.subject)) not in owners:
            owners[kind] = next(each for each in kind.__mro__ if "run" in vars(each))
        groups.setdefault(owners[kind], []).append(position)
    return groups


def run_all(runs: Sequence[Run], models: Models) -> list[Played]:
    found: dict[int, Played] = {}
    for kind, positions in _by_kind(runs).items():
        found |= zip(positions, kind.run([runs[n] for n in positions], models), strict=True)
    return [found[position] for position in range(len(runs))]


def needs_of(runs: Sequence[Run], models: Models) -> Needs:
    found = Needs(set(), set())
    for kind, positions in _by_kind(runs).items():
        found = found.joined(kind.needs([runs[n] for n in positions], models))
    return found
