"""Matches each case with its version at an earlier revision, and finds what was renamed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.records import Script

# Strongest first. The query outranks the id, since inserting a case may renumber the rest.
_LIKENESSES: tuple[Callable[[Case], Hashable], ...] = (
    lambda case: (
        (case.query, repr([case.vars, case.history, case.further_inputs]))
        if case.further_inputs
        else id(case)
    ),
    lambda case: (case.place.path, case.id, case.query, repr(case.vars), repr(case.history)),
    lambda case: (case.query, repr(case.vars), repr(case.history)),
    lambda case: (case.id, case.query),
    lambda case: case.query,
    lambda case: (case.place.path, case.id),
    lambda case: (case.id, case.category),
)


def match_cases(cases: Sequence[Case], earlier: Sequence[Case]) -> list[Case | None]:
    """Give for each case the earlier case that it came from."""
    if cases == earlier:
        return list(earlier)
    matches: list[int | None] = [None] * len(cases)
    for likeness in _LIKENESSES:
        unclaimed: defaultdict[Hashable, list[int]] = defaultdict(list)
        for position in sorted(set(range(len(earlier))).difference(matches), reverse=True):
            unclaimed[likeness(earlier[position])].append(position)
        for index, case in enumerate(cases):
            if matches[index] is None and (group := unclaimed.get(likeness(case))):
                matches[index] = group.pop()
    found = (None if position is None else earlier[position] for position in matches)
    return [
        old if old and _has_the_turns_of(new, old) else None for new, old in zip(cases, found, strict=True)
    ]


def _has_the_turns_of(new: Case, old: Case) -> bool:
    """A conversation that lost a turn or its simulated user, or whose turns moved, is another case."""
    before, now = old.script or Script(), new.script or Script()
    keeps_its_turns = len(now.later) == len(before.later) or now.later[: len(before.later)] == before.later
    return keeps_its_turns and not (before.goal and not now.goal)


class Renames(NamedTuple):
    """These map each label and variable that a change renamed to its old name."""

    labels: dict[str, str]
    variables: dict[str, str]
    dropped_variables: set[str]  # that no case has any longer

    @staticmethod
    def between(
        pairs: Sequence[tuple[Case, Case]], cases: Sequence[Case], earlier: Sequence[Case]
    ) -> Renames:
        """`pairs` holds each matched case and its earlier version."""
        edited = [(new, old) for new, old in pairs if new != old]
        earlier = earlier if edited else ()
        labels = {label for old in earlier for label in labels_of(old)}
        variables = {name for old in earlier for name in old.vars}
        return Renames(
            _unanimous((pair for new, old in edited for pair in _label_pairs(new, old)), labels),
            _unanimous((pair for new, old in edited for pair in _variable_pairs(new, old)), variables),
            variables.difference(*(case.vars for case in cases)),
        )

    def undo(self, case: Case, old: Case | None = None) -> Case:
        """Restore the old names.

        With `old`, also keep what else the earlier prompt needs to answer the case.
        """
        if case == old:
            return case
        variables = {self.variables.get(name, name): value for name, value in case.vars.items()}
        case = replace(
            case, vars=variables, checks=tuple(check.renamed(self.labels) for check in case.checks)
        )
        if old is None:
            return case
        dropped = {name: value for name, value in old.vars.items() if name in self.dropped_variables}
        names = {"intent_field": old.settings.intent_field, "clarify_tool": old.settings.clarify_tool}
        settings = case.settings._replace(**names)  # type: ignore[arg-type]
        return replace(case, vars=dropped | variables, query_name=old.query_name, settings=settings)


def labels_of(case: Case) -> list[str]:
    values = (value for check in case.checks if check.has_labels for value in check.value)
    return [value for value in values if isinstance(value, str)]


def _label_pairs(new: Case, old: Case) -> Iterable[tuple[str, str]]:
    new_labels, old_labels = labels_of(new), labels_of(old)
    return zip(new_labels, old_labels, strict=True) if len(new_labels) == len(old_labels) else ()


def _variable_pairs(new: Case, old: Case) -> Iterable[tuple[str, str]]:
    removed = [name for name in old.vars if name not in new.vars]
    for name, value in new.vars.items():
        sources = [before for before in removed if name not in old.vars and old.vars[before] == value]
        if len(sources) == 1:
            yield name, sources[0]


def _unanimous(pairs: Iterable[tuple[str, str]], earlier_names: set[str]) -> dict[str, str]:
    """Map each name that is new, and that always replaced the same one, to that one."""
    distinct = {(new, old) for new, old in pairs if new not in earlier_names}
    sources = Counter(new for new, _ in distinct)
    return {new: old for new, old in distinct if sources[new] == 1}
