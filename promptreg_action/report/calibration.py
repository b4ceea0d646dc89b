"""How far a judge agrees with labelled answers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptreg_action.phrase import Phrase, Quoted, count
from promptreg_action.records import Calls
from promptreg_action.text import clip
from promptreg_action.verdict.statistics import cohens_kappa, wilson_interval

ENOUGH_LABELS = 30  # of each kind
TEXT_LENGTH = 150


class Graded(NamedTuple):
    """This is a labelled answer, with the judge's grade of it."""

    name: str
    line: int | None
    query: str
    answer: str
    label: bool  # True for pass
    judged: bool | None  # None: an error, which `reason` names
    reason: str


class Rate(NamedTuple):
    """A rate counts the answers on which the judge agreed with the label."""

    agreed: int
    total: int

    @property
    def share(self) -> float | None:
        return self.agreed / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson_interval(self.agreed, self.total) if self.total else None


class Agreement(NamedTuple):
    """This measures the judge on one kind of check."""

    check: str
    graded: Sequence[Graded]
    errors: Sequence[Graded]

    def rate(self, label: bool) -> Rate:
        alike = [each for each in self.graded if each.label == label]
        return Rate(sum(each.judged == label for each in alike), len(alike))

    @property
    def kappa(self) -> float | None:
        return cohens_kappa([(each.label, bool(each.judged)) for each in self.graded])

    @property
    def disagreements(self) -> list[Graded]:
        return [each for each in self.graded if each.judged != each.label]


class Calibration(NamedTuple):
    """A calibration holds the judge's agreement for each kind of check."""

    judge: str
    checks: Sequence[Agreement]
    calls: Calls


def calibration_sections(
    calibration: Calibration, most_disagreements: int
) -> Iterator[tuple[Phrase, list[Phrase]]]:
    for each in calibration.checks:
        yield (
            Phrase(
                "{}: {} graded by {}",
                each.check,
                count(len(each.graded), "labelled answer"),
                calibration.judge,
            ),
            list(_figures(each)),
        )
        if wrong := each.disagreements:
            shown = wrong[:most_disagreements]
            partly = f" ({len(shown)} of {len(wrong)}; --format json lists all)" if shown != wrong else ""
            yield Phrase(f"Disagreements{partly}"), list(map(_disagreement, shown))


def _figures(agreement: Agreement) -> Iterator[Phrase]:
    for label, mistake in ((True, "Good answers that it fails"), (False, "Bad answers that it passes")):
        if (rate := agreement.rate(label)).interval is None:
            yield Phrase(f"{mistake}: not known, since none is labelled {'pass' if label else 'fail'}.")
            continue
        wrong, (low, high) = rate.total - rate.agreed, rate.interval
        interval = f"95% interval {1 - high:.0%} to {1 - low:.0%}"
        yield Phrase(f"{mistake}: {wrong} of {rate.total}, or {wrong / rate.total:.0%} ({interval}).")
    if (kappa := agreement.kappa) is not None:
        yield Phrase(f"Cohen's kappa: {kappa:.2f} (0 is chance, and 1 is full agreement).")
    if min(agreement.rate(True).total, agreement.rate(False).total) < ENOUGH_LABELS:
        yield Phrase(
            "These figures are rough. Label at least {} good answers and {} bad ones.",
            ENOUGH_LABELS,
            ENOUGH_LABELS,
        )
    if errors := agreement.errors:
        template = "Left out, with no grade: {}. For {}, {}."
        yield Phrase(template, count(len(errors), "answer"), errors[0].name, errors[0].reason)


def _disagreement(row: Graded) -> Phrase:
    line = Phrase(
        "{} is labelled pass, and the judge fails it: {}"
        if row.label
        else "{} is labelled fail, and the judge passes it: {}",
        row.name,
        Quoted(clip(row.answer, TEXT_LENGTH)),
    )
    return Phrase("{} Its reason: {}", line, clip(row.reason, TEXT_LENGTH)) if row.reason else line


def calibration_footer(calibration: Calibration) -> Phrase:
    template = "Calls: {} live, {} cached. docs/judge.md says what a judge of this quality can detect."
    return Phrase(template, calibration.calls.live, calibration.calls.cached)
