"""Early stopping: runs each category's cases in rounds, until the rest could hardly change the verdict.

Each choice depends only on whole prefixes of a fixed order, so a second run makes the same choices.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from math import ceil, sqrt
from typing import Generic, NamedTuple, TypeVar

from promptreg_action.checks.cases import Case
from promptreg_action.digest import digest
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import OVERALL

FIRST_ROUND = 30  # cases of each category
GROWTH = 1.3
ERRORS_TO_CLEAR = 2.0  # standard errors
ERRORS_TO_BLOCK = 2.3
LARGE_ENOUGH = 100  # cases in a category, for the saving to be worth a suggestion
_Report = TypeVar("_Report")
Losses = Mapping[int, tuple[float, float]]  # by the case's index: the least and the most that it lost


class Limit(NamedTuple):
    """A limit says that the sum of a loss over some cases must not exceed `allowed`."""

    name: str
    members: Sequence[int]
    losses: Losses  # of the cases that have run
    allowed: float
    on_excess: str = "run"  # once that is beyond doubt: "block", "warn", or "run" the rest all the same
    unseen: float = 1  # a loss that the sample may have missed, such as one whole case


@dataclass(frozen=True)
class Conclusion(Generic[_Report]):
    """A conclusion is what the rules made of some cases."""

    report: _Report
    exit_code: int
    blocking: Collection[str]  # the groups that block
    is_certain: bool = False  # no other case could lift the block


class Rounds:
    """This holds the cases that are chosen so far. A perturbed case comes with its original."""

    def __init__(self, suite: str, cases: Sequence[Case], always: Collection[int]) -> None:
        self._units: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
        self.stratum: dict[int, str] = {}  # the category of each case that may be left out
        ids = [case.perturbed_from or case.id for case in cases]
        fixed = {(cases[n].category, ids[n]) for n in always}
        for index in sorted(range(len(cases)), key=lambda n: digest([suite, ids[n]])):
            if ((category := cases[index].category), ids[index]) not in fixed:
                self._units[category].setdefault(ids[index], []).append(index)
                self.stratum[index] = category
        self._always = [index for index in range(len(cases)) if index not in self.stratum]
        self._sizes = dict.fromkeys(self._units, 0)
        self.grow(self._units)

    @property
    def chosen(self) -> list[int]:
        units = (list(self._units[name].values())[:size] for name, size in self._sizes.items())
        return sorted([*self._always, *(index for own in units for unit in own for index in unit)])

    @property
    def unfinished(self) -> set[str]:
        return {name for name, size in self._sizes.items() if size < len(self._units[name])}

    @property
    def likely_next(self) -> list[int]:
        """Give the cases that the next round adds, if the categories of this one stay in doubt."""
        sizes = ((list(self._units[name].values()), self._sizes[name]) for name in self._growing)
        units = chain.from_iterable(zip_longest(*(own[size : _grown(size)] for own, size in sizes)))
        return [index for unit in units for index in unit or ()]

    def grow(self, categories: Iterable[str]) -> None:
        self._growing = sorted(categories)
        for name in self._growing:
            self._sizes[name] = _grown(self._sizes[name])

    def finish(self) -> None:
        self._sizes = {name: len(units) for name, units in self._units.items()}


def _grown(size: int) -> int:
    return max(FIRST_ROUND, ceil(size * GROWTH))


def groups_of(cases: Sequence[Case], policy: Policy) -> dict[str, list[int]]:
    """Give the cases that count in each category and slice, and overall."""
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        names = [*case.slices, *(() if case.perturbed_from else (case.category, OVERALL))]
        for name in names if policy.counts(case) else ():
            groups[name].append(index)
    return groups


def score_limits(
    groups: Mapping[str, Sequence[int]], results: Mapping[int, CaseResult], policy: Policy
) -> Iterator[Limit]:
    """Give the limits that the thresholds and `min_score` set."""
    losses = {n: (float(each.loss.least), float(each.loss.most)) for n, each in results.items()}
    failures = {n: (float(1 - r.rate_after.most), float(1 - r.rate_after.least)) for n, r in results.items()}
    for name, members in groups.items():
        limits = policy.limits(name, len(members), critical=name == OVERALL or policy.is_critical(name))
        yield Limit(
            name, members, losses, float(limits.allowed), "block" if limits.regression_blocks else "warn"
        )
        if limits.min_passes is not None:
            yield Limit(name, members, failures, float(len(members) - limits.min_passes))


def stop_early(
    rounds: Rounds,
    limits_on: Callable[[list[int]], Iterable[Limit]],
    conclude: Callable[[list[int]], Conclusion[_Report]],
) -> _Report:
    """`limits_on` takes the first samples of some cases, and `conclude` puts them through the rules."""
    dismissed: set[str] = set()  # they looked blocked, and further samples did not bear that out
    while rounds.unfinished:
        chosen, to_grow, blocked, is_whole = rounds.chosen, set[str](), set[str](), dict[str, bool]()
        for limit in limits_on(chosen):
            least, most, left = _bounds(limit, rounds.stratum)
            is_whole[limit.name] = is_whole.get(limit.name, True) and not left
            if least > limit.allowed and limit.on_excess == "block" and limit.name not in dismissed:
                blocked.add(limit.name)
            elif most > limit.allowed and not (least > limit.allowed and limit.on_excess == "warn"):
                to_grow |= left
        if blocked or not to_grow:
            found = conclude(chosen)
            is_firm = found.is_certain or any(n in blocked or is_whole.get(n) for n in found.blocking)
            if (found.exit_code == 1 and is_firm) or not (found.exit_code or blocked):
                return found.report
            if not blocked:  # the sample gives a verdict that its bounds do not back
                rounds.finish()
            dismissed |= blocked
        rounds.grow(to_grow)
    return conclude(rounds.chosen).report


def _bounds(limit: Limit, stratum: Mapping[int, str]) -> tuple[float, float, set[str]]:
    """Predict the whole loss from below and from above. Also names the categories that have members left."""
    seen: defaultdict[str | None, list[tuple[float, float]]] = defaultdict(list)
    left: Counter[str] = Counter()
    for index in limit.members:
        if index in limit.losses:
            seen[stratum.get(index)].append(limit.losses[index])
        else:
            left[stratum[index]] += 1
    bounds = []
    for end, sign, errors in ((0, -1, ERRORS_TO_BLOCK), (1, 1, ERRORS_TO_CLEAR)):
        total, variance = sum(each[end] for own in seen.values() for each in own), 0.0
        for category, number in left.items():
            # With one made-up case against the bound, so that a sample with no loss still leaves a doubt.
            sample = [*(each[end] for each in seen.get(category, ())), sign * limit.unseen]
            mean = sum(sample) / len(sample)
            spread = sum((each - mean) ** 2 for each in sample) / len(sample)
            total += number * mean
            variance += spread * number * (1 + number / len(sample))
        bounds.append(total + sign * errors * sqrt(variance))
    return bounds[0], bounds[1], set(left)
