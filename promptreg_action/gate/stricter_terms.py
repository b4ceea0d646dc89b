"""Merges a suite's settings before and after a change into the stricter of each, and says what was looser."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from promptreg_action.phrase import Phrase, listed, share
from promptreg_action.scoring.cases import Case
from promptreg_action.scoring.trials import Terms
from promptreg_action.scoring.verdicts import OVERALL

_SWITCHES = (
    ("strict_json", True),
    ("block_on_warning", True),
    ("require_significance", False),
)  # strict value


def stricter_terms(
    old: Terms,
    new: Terms,
    pairs: Sequence[tuple[Case, Case | None]],
    old_names: Mapping[str, str],
) -> tuple[Terms, list[Phrase]]:
    """`pairs` holds each case and its earlier form. `old_names` maps categories to their earlier names."""
    found: list[Phrase] = []
    new = replace(new, slices=new.slices | old.slices)
    categories = {name for case, _ in pairs for name in (case.category, *case.slices)}
    dropped = [name for name, was in old_names.items() if old.is_critical(was) and not new.is_critical(name)]
    if dropped:
        found.append(Phrase("No longer critical: {}.", listed(dropped)))

    thresholds, floors = dict(new.thresholds), dict(new.floors)
    raised: defaultdict[tuple[Fraction, Fraction], list[str]] = defaultdict(list)
    for name, was in {**old_names, OVERALL: OVERALL}.items():
        if new.threshold_of(name) > old.threshold_of(was):
            raised[old.threshold_of(was), new.threshold_of(name)].append(name)
            thresholds[name] = old.threshold_of(was)
        if (floor := old.floors.get(was, Fraction(0))) > (now := new.floors.get(name, Fraction(0))):
            found.append(Phrase("Floor of {} lowered from {} to {}.", name, share(floor), share(now)))
            floors[name] = floor
    for (before, after), names in raised.items():
        found.append(
            Phrase("Threshold raised from {} to {}: {}.", share(before), share(after), listed(names))
        )

    known = [(case, was) for case, was in pairs if new.is_known_failure(case)]
    if excused := [case.name for case, was in known if was and not old.is_known_failure(was)]:
        found.append(Phrase("New known failures: {}.", listed(excused)))

    switches = {}
    for key, strict in (*_SWITCHES, ("confirm", old.confirm)):  # switching `confirm` would be a second roll
        if getattr(old, key) == strict != getattr(new, key):
            found.append(Phrase(f"{key} switched {'off' if strict else 'on'}."))
            switches[key] = strict
    if new.repeat < old.repeat:
        found.append(Phrase("repeat lowered from {} to {}.", old.repeat, new.repeat))
    merged = replace(
        new,
        critical=frozenset([*filter(new.is_critical, categories), *dropped]),
        thresholds=thresholds,
        floors=floors,
        known_failures=frozenset(case.address for case, was in known if not was or old.is_known_failure(was)),
        repeat=max(old.repeat, new.repeat),
        **switches,  # type: ignore[arg-type]
    )
    return merged, found
