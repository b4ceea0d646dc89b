"""Decides whether a rise in the overall score is real, or only the luck of the first samples."""

from collections.abc import Sequence
from math import comb

from promptreg_action.verdict.evidence import MoreSamples, missing_samples
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import SIGNIFICANCE
from promptreg_action.verdict.statistics import sign_p

ROUNDS = 5
ERROR_RATE = 0.01  # of each round
ODDS_OF_A_REPEAT = 4  # by luck, the same side passes again and the other fails at most once in four times


def gain_holds(results: Sequence[CaseResult]) -> bool | MoreSamples | None:
    """Resample the cases that moved, for as long as they move in the same way. Returns None if it cannot."""
    undisputed = [each for each in results if not (each.case.disputed or each.case.perturbed_from)]
    fixed, broken = [r for r in undisputed if r.fixed], [r for r in undisputed if r.broke]
    if sign_p(len(fixed), len(broken)) <= SIGNIFICANCE:
        return True
    seemed_fixed = len(fixed)
    for fresh in range(1, ROUNDS + 1):
        for moved in (fixed, broken):
            if needed := missing_samples(dict.fromkeys(moved, fresh), optional=True):
                return needed
            if any("error" in _statuses(result, fresh) for result in moved):
                return None
            moved[:] = [r for r in moved if _statuses(r, fresh) == (r.before, r.after)]
            if not fixed:
                return False
            if _chance_of(len(fixed) - len(broken), seemed_fixed, fresh) <= ERROR_RATE:
                return True
        if fresh > 1 and len(fixed) <= len(broken):
            break
    return False


def _statuses(result: CaseResult, fresh: int) -> tuple[str, str]:
    number = result.first_samples + fresh - 1
    return result.baseline[number].status, result.candidate[number].status


def _chance_of(least: int, tries: int, rounds: int) -> float:
    """Give the chance that at least so many of the cases repeat their move in every round by luck."""
    odds = ODDS_OF_A_REPEAT**rounds
    ways = sum(
        comb(tries, lucky) * (odds - 1) ** (tries - lucky) for lucky in range(max(0, least), tries + 1)
    )
    return float(ways / odds**tries)
