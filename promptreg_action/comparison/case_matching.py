"""Gives each case the form that it has at another revision, so that a rename is compared like for like."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from promptreg_action.checks.cases import Case

# Strongest first. The query outranks the id, since inserting a case may renumber the rest.
_LIKENESSES: tuple[Callable[[Case], Hashable], ...] = (
    lambda case: (case.place.path, case.id, case.query, repr(case.vars), repr(case.history)),
    lambda case: (case.query, repr(case.vars), repr(case.history)),
    lambda case: (case.id, case.query),
    lambda case: case.query,
    lambda case: (case.place.path, case.id),
    lambda case: (case.id, case.category),
)


def match_cases(cases: Sequence[Case], earlier: Sequence[Case]) -> list[Case | None]:
    """For each case, the earlier case that it came from."""
    if len(cases) == len(earlier) and all(map(operator.is_, cases, earlier)):
        return list(earlier)
    matches: list[Case | None] = [None] * len(cases)
    unclaimed = list(earlier)
    for likeness in _LIKENESSES:
        groups: defaultdict[Hashable, list[Case]] = defaultdict(list)
        for old in reversed(unclaimed):
            groups[likeness(old)].append(old)
        for index, case in enumerate(cases):
            if matches[index] is None and (group := groups.get(likeness(case))):
                matches[index] = group.pop()
        claimed = set(map(id, matches))
        unclaimed = [old for old in unclaimed if id(old) not in claimed]
    return matches


class Renames:
    """Labels and variables that were renamed in the existing cases, for cases that have no earlier form."""

    def __init__(self, pairs: Sequence[tuple[Case, Case]], earlier: Sequence[Case]) -> None:
        edited = [(new, old) for new, old in pairs if new is not old]
        earlier = earlier if edited else ()
        self._labels = _unanimous(
            (pair for new, old in edited for pair in _label_pairs(new, old)),
            {label for old in earlier for label in _labels(old)},
        )
        self._variables = _unanimous(
            (pair for new, old in edited for pair in _variable_pairs(new, old)),
            {name for old in earlier for name in old.vars},
        )

    def undo(self, case: Case) -> Case:
        return replace(
            case,
            vars={self._variables.get(name, name): value for name, value in case.vars.items()},
            checks=tuple(check.renamed(self._labels) for check in case.checks),
        )


def _labels(case: Case) -> list[str]:
    values = (value for check in case.checks if check.has_labels for value in check.value)
    return [value for value in values if isinstance(value, str)]


def _label_pairs(new: Case, old: Case) -> Iterable[tuple[str, str]]:
    new_labels, old_labels = _labels(new), _labels(old)
    return zip(new_labels, old_labels, strict=True) if len(new_labels) == len(old_labels) else ()


def _variable_pairs(new: Case, old: Case) -> Iterable[tuple[str, str]]:
    removed = [name for name in old.vars if name not in new.vars]
    for name, value in new.vars.items():
        sources = [before for before in removed if name not in old.vars and old.vars[before] == value]
        if len(sources) == 1:
            yield name, sources[0]


def _unanimous(pairs: Iterable[tuple[str, str]], earlier_names: set[str]) -> dict[str, str]:
    """Each name that is new and always replaced the same one."""
    distinct = {(new, old) for new, old in pairs if new not in earlier_names}
    sources = Counter(new for new, _ in distinct)
    return {new: old for new, old in distinct if sources[new] == 1}
