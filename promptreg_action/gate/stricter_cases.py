"""Puts back the cases, categories and checks that a change took out of a golden set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.gate.forms import Renames, match_cases
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.scoring.cases import Case, Expectations

_ALL_MUST_HOLD = ("schema_keys", "patterns", "forbidden", "rules")


class StricterCases(NamedTuple):
    pairs: list[tuple[Case, Case | None]]  # each case and its earlier form; the deleted ones come last
    old_names: dict[str, str]  # of each earlier category
    loosenings: list[Phrase]


def stricter_cases(cases: Sequence[Case], earlier: Sequence[Case]) -> StricterCases:
    matches = match_cases(cases, earlier)
    kept = [(new, old) for new, old in zip(cases, matches, strict=True) if old]
    names = {old.category: old.category for old in earlier} | _renamed_categories(kept, cases, earlier)
    # Run backwards, it carries the change's renames over to an earlier case.
    forwards = Renames([(old, new) for new, old in kept], cases)

    pairs: list[tuple[Case, Case | None]] = []
    moved, weakened, disputed, unsliced = [], [], [], []
    for case, old in zip(cases, matches, strict=True):
        if old and case.category != names[old.category]:
            moved.append(case.name)
            case = replace(case, category=names[old.category])
        if old and case.expects != old.expects:
            expects = _with_removed_checks(case.expects, forwards.undo(old).expects)
            weakened += [case.name] * (expects != case.expects)
            case = replace(case, expects=expects)
        if old and case.disputed and not old.disputed:
            disputed.append(case.name)
            case = replace(case, disputed=None)
        if old and (left := [label for label in old.slices if label not in case.slices]):
            unsliced.append(case.name)
            case = replace(case, slices=(*case.slices, *left))
        pairs.append((case, old))
    claimed = set(map(id, matches))
    deleted = [old for old in earlier if id(old) not in claimed]
    pairs += [(replace(forwards.undo(old), category=names[old.category]), old) for old in deleted]

    loosenings = [
        Phrase(f"{{}} {what}: {{}}.", count(len(which), "case"), listed(which))
        for what, which in (
            ("removed from the golden set", [old.name for old in deleted]),
            ("moved to another category", moved),
            ("lost a check", weakened),
            ("newly disputed", disputed),
            ("taken out of a slice", unsliced),
        )
        if which
    ]
    slices = {label: label for old in earlier for label in old.slices}
    return StricterCases(pairs, {new: old for old, new in names.items()} | slices, loosenings)


def _renamed_categories(
    kept: Sequence[tuple[Case, Case]], cases: Sequence[Case], earlier: Sequence[Case]
) -> dict[str, str]:
    """Those whose cases all went to one new name, and alone."""
    targets, sources = defaultdict(set), defaultdict(set)
    for new, old in kept:
        targets[old.category].add(new.category)
        sources[new.category].add(old.category)
    before, now = ({case.category for case in group} for group in (earlier, cases))
    return {
        old: new
        for old, (new, *others) in targets.items()
        if not others and old not in now and new not in before and len(sources[new]) == 1
    }


def _with_removed_checks(new: Expectations, old: Expectations) -> Expectations:
    """A check that was replaced, in its values or by another kind, is an edit and stays replaced."""
    fields = {name: (getattr(new, name), was) for name, was in vars(old).items()}
    if any(now and not was for now, was in fields.values()):
        return new
    removed = {
        name: was
        for name, (now, was) in fields.items()
        if not now or (name in _ALL_MUST_HOLD and len(now) < len(was) and all(item in was for item in now))
    }
    return replace(new, **removed)
