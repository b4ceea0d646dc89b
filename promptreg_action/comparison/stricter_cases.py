"""What a change took out of a golden set, which is put back, and the checks that it added."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.checks.base import Check
from promptreg_action.checks.cases import Case
from promptreg_action.comparison.case_matching import Renames, match_cases
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.model import PolicyChange

_ALL_MUST_HOLD = ("expected_schema_keys", "expected_patterns", "must_not_contain")


class StricterCases(NamedTuple):
    """These are the cases that a change is judged by, and the ways in which it loosened them."""

    pairs: list[tuple[Case, Case | None]]  # each case and its earlier version; the deleted ones come last
    old_names: dict[str, str]  # of each earlier category
    loosenings: list[Phrase]


def stricter_cases(cases: Sequence[Case], earlier: Sequence[Case]) -> StricterCases:
    # A must_pass case with another query is another case, so the old one counts as deleted.
    pairs_by_id = zip(cases, match_cases(cases, earlier), strict=True)
    matches = [
        None if old and old.must_pass and _inputs(old) != _inputs(new) else old for new, old in pairs_by_id
    ]
    kept = [(new, old) for new, old in zip(cases, matches, strict=True) if old]
    names = {old.category: old.category for old in earlier} | _renamed_categories(kept, cases, earlier)
    # Run backwards, it carries the change's renames over to an earlier case.
    forwards = Renames.between([(old, new) for new, old in kept], earlier, cases)

    pairs: list[tuple[Case, Case | None]] = []
    moved, weakened, disputed, unsliced, optional = [], [], [], [], []
    for case, old in zip(cases, matches, strict=True):
        if old and case.category != names[old.category]:
            moved.append(case.name)
            case = replace(case, category=names[old.category])
        if old and old != case and (removed := _removed_checks(case.checks, forwards.undo(old).checks)):
            weakened.append(case.name)
            case = replace(case, checks=(*case.checks, *removed))
        if old and case.disputed and not old.disputed:
            disputed.append(case.name)
            case = replace(case, disputed=None)
        if old and old.must_pass and not case.must_pass:
            optional.append(case.name)
            case = replace(case, must_pass=True)
        if old and (left := [label for label in old.slices if label not in case.slices]):
            unsliced.append(case.name)
            case = replace(case, slices=(*case.slices, *left))
        pairs.append((case, old))
    claimed = {old.address for old in matches if old}
    deleted = [old for old in earlier if old.address not in claimed]
    pairs += [(replace(forwards.undo(old), category=names[old.category]), old) for old in deleted]

    loosenings = [
        (PolicyChange if which is moved else Phrase)(
            f"{{}} {what}: {{}}.", count(len(which), "case"), listed(which)
        )
        for what, which in (
            ("removed from the golden set", [old.name for old in deleted]),
            ("moved to another category", moved),
            ("lost a check", weakened),
            ("newly disputed", disputed),
            ("no longer must_pass", optional),
            ("taken out of a slice", unsliced),
        )
        if which
    ]
    slices = {label: label for old in earlier for label in old.slices}
    return StricterCases(pairs, {new: old for old, new in names.items()} | slices, loosenings)


def _inputs(case: Case) -> list[object]:
    return [case.query, *case.further_inputs]


def _kind(check: Check) -> tuple[str, int | None]:
    return check.key, check.turn


def _renamed_categories(
    kept: Sequence[tuple[Case, Case]], cases: Sequence[Case], earlier: Sequence[Case]
) -> dict[str, str]:
    """Find the categories whose cases all went to one new name, and alone."""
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


def _removed_checks(new: Sequence[Check], old: Sequence[Check]) -> list[Check]:
    """A check that was replaced, in its values or by another kind, is an edit and stays replaced."""
    added, gone = [check for check in new if check not in old], [check for check in old if check not in new]
    with_new_kinds = {turn for _, turn in set(map(_kind, added)).difference(map(_kind, old))}
    removed = []
    for check in (each for each in gone if each.turn not in with_new_kinds):
        successors = [each for each in added if _kind(each) == _kind(check)]
        if not successors:
            removed.append(check)
        elif dropped := _dropped_texts(successors, check):
            removed.append(check.model_copy(update={"value": dropped}))
    return removed


def _dropped_texts(successors: Sequence[Check], old: Check) -> tuple[str, ...]:
    """Find the texts that were dropped from a list in which every text counts, if it only got shorter."""
    if not _every_text_counts(old):
        return ()
    kept = {text for check in successors for text in check.value}
    return tuple(text for text in old.value if text not in kept) if kept < set(old.value) else ()


def _every_text_counts(check: Check) -> bool:
    return check.key in _ALL_MUST_HOLD or check.key == ("any_of" if check.forbids else "all_of")


def without_new_checks(new: Sequence[Check], old: Sequence[Check]) -> tuple[Check, ...]:
    """Give the old checks as the change edited them. One that was only made longer stays as it was."""
    added, checks = [check for check in new if check not in old], []
    other_kinds = [check for check in added if _kind(check) not in map(_kind, old)]
    for check in old:
        successors = [each for each in added if _kind(each) == _kind(check)]
        is_longer = _every_text_counts(check) and any(set(check.value) <= set(s.value) for s in successors)
        others = [each for each in other_kinds if each.turn == check.turn]
        checks += [check] if check in new or is_longer else successors or others or [check]
    return tuple(checks)
