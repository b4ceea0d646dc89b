"""Asks again for the cases on which the two sides disagreed, and decides from the fresh samples alone.

A drop is confirmed when the lost cases really differ between the sides (an exact test), and the net loss over
lost and gained cases together breaks a limit. The test leaves the gains out so that a steady model gets
exactly the plain rule's verdict, however many cases were swapped.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import sqrt
from typing import Literal

from promptreg_action.scoring.limits import Limits
from promptreg_action.scoring.statistics import permutation_p
from promptreg_action.scoring.trials import Amount, Range, Trial, pass_rate

LOOKS = (3, 5, 8, 13, 20)  # fresh samples on each side, after each round
ERROR_RATE = 0.01  # of blocking a change that makes no difference; shared by all groups and looks

# Brings both sides of each trial up to this many samples.
Resample = Callable[[Sequence[Trial], int], None]
Finding = Literal["confirmed", "dismissed", "unsettled", "incomplete"]


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    cases: int  # that were asked again
    samples: int
    p: float
    lost_cases_differ: bool
    loss: Amount  # net, over the group
    passes: Amount  # by the candidate
    has_gaps: bool


class Suspect:
    """A group of cases that may break its limits."""

    def __init__(self, trials: Sequence[Trial], limits: Limits) -> None:
        self.evidence: Evidence | None = None
        self.limits = limits.for_estimates()
        self.disputed = [trial for trial in trials if trial.loss.least and not trial.is_open]
        self._open = [trial for trial in trials if trial.is_open]
        self._undisputed_passes = sum(trial.rate_after.least for trial in set(trials) - set(self.disputed))
        self._looked_bad = False

    def look(self, samples: int, level: float, *, answers_missing: bool) -> None:
        """Sets `evidence`, unless further samples are needed."""
        rates = [_fresh_rates(trial, samples) for trial in self.disputed]
        # Each missing answer counts in the candidate's favour here, and against it in `holes`.
        loss = sum(before.least - after.most for before, after in rates)
        passes = self._undisputed_passes + sum(after.most for _, after in rates)
        holes = sum(rate.most - rate.least for pair in rates for rate in pair)
        lost = [pair for trial, pair in zip(self.disputed, rates, strict=True) if trial.loss.least > 0]
        p = permutation_p([(int(b.least * samples), int(a.most * samples)) for b, a in lost], samples)
        is_last = samples == LOOKS[-1]
        # One standard error. It only says when to stop asking; the error rate rests on `p`.
        margin = 0 if is_last else sqrt(sum(r.most * (1 - r.most) for pair in rates for r in pair) / samples)

        def blocks(shift: float | Fraction) -> bool:
            return self.limits.blocks(loss + shift, passes - shift)

        unknown = holes + len(self._open)
        best_loss = loss + sum(min(0, trial.loss.least) for trial in self._open)
        best_passes = passes + sum(trial.rate_after.most - trial.rate_after.least for trial in self._open)
        # With every answer, a look that seems this bad might have been the one that confirmed it.
        has_gaps = answers_missing or bool(holes)
        self._looked_bad |= has_gaps and blocks(unknown)
        finding: Finding
        if p <= level and self.limits.blocks(best_loss - margin, best_passes + margin):
            finding = "confirmed"
        elif not blocks(unknown + margin):
            finding = "incomplete" if self._looked_bad else "dismissed"
        elif holes or (self._open and not blocks(margin)):
            finding = "incomplete"
        elif is_last:
            finding = "incomplete" if self._looked_bad else "unsettled"
        else:
            return
        self.evidence = Evidence(finding, len(self.disputed), samples, p, p <= level, loss, passes, has_gaps)


def _fresh_rates(trial: Trial, samples: int) -> tuple[Range, Range]:
    fresh = slice(trial.first_samples, trial.first_samples + samples)
    return pass_rate(trial.baseline[fresh]), pass_rate(trial.candidate[fresh])


def could_block(trials: Sequence[Trial], limits: Limits) -> bool:
    """By the cases lost, not the net loss: a lucky gain must not hide a real break."""
    lost = sum(max(0, trial.loss.most) for trial in trials)
    return limits.blocks(lost, sum(min(t.rate_before.least, t.rate_after.least) for t in trials))


def weigh(suspects: Sequence[Suspect], resample: Resample, *, groups: int, answers_missing: bool) -> None:
    """Gives each suspect its evidence. `groups` suspects in all share the error rate."""
    for samples in LOOKS:
        waiting = [suspect for suspect in suspects if suspect.evidence is None]
        if trials := list(dict.fromkeys(trial for suspect in waiting for trial in suspect.disputed)):
            resample(trials, trials[0].first_samples + samples)
        for suspect in waiting:
            suspect.look(samples, ERROR_RATE / groups / len(LOOKS), answers_missing=answers_missing)
