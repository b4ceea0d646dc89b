"""Merges a suite's settings before and after a change into the stricter of each, and says what was looser."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from promptreg_action.checks.cases import Case
from promptreg_action.phrase import Phrase, listed, share
from promptreg_action.report.model import PolicyChange
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.verdicts import OVERALL

_SWITCHES = (
    ("strict_json", True),
    ("block_on_warning", True),
    ("block_untested", True),
    ("require_significance", False),
    ("early_stopping", False),
)  # strict value


def stricter_policy(
    old: Policy,
    new: Policy,
    pairs: Sequence[tuple[Case, Case | None]],
    old_names: Mapping[str, str],
) -> tuple[Policy, list[Phrase]]:
    """`pairs` holds each case and its earlier version. `old_names` maps categories to their earlier names."""
    found: list[Phrase] = []
    new = replace(new, slices=new.slices | old.slices)
    categories = {name for case, _ in pairs for name in (case.category, *case.slices)}
    dropped = [name for name, was in old_names.items() if old.is_critical(was) and not new.is_critical(name)]
    if dropped:
        found.append(Phrase("No longer critical: {}.", listed(dropped)))

    thresholds, min_scores = dict(new.thresholds), dict(new.min_scores)
    raised: defaultdict[tuple[Fraction, Fraction], list[str]] = defaultdict(list)
    for name, was in {**old_names, OVERALL: OVERALL}.items():
        if new.threshold_of(name) > old.threshold_of(was):
            raised[old.threshold_of(was), new.threshold_of(name)].append(name)
            thresholds[name] = old.threshold_of(was)
        if (before := old.min_scores.get(was, Fraction(0))) > (now := new.min_scores.get(name, Fraction(0))):
            found.append(
                Phrase("Minimum score of {} lowered from {} to {}.", name, share(before), share(now))
            )
            min_scores[name] = before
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
            found.append(
                (PolicyChange if key == "confirm" else Phrase)(f"{key} switched {'off' if strict else 'on'}.")
            )
            switches[key] = strict
    if new.repeat < old.repeat:
        found.append(Phrase("repeat lowered from {} to {}.", old.repeat, new.repeat))
    if new.min_broken > old.min_broken:
        found.append(Phrase("min_broken raised from {} to {}.", old.min_broken, new.min_broken))
    if old.no_worse and old.no_worse != new.no_worse:
        found.append(
            PolicyChange("no_worse was reworded.") if new.no_worse else Phrase("no_worse was removed.")
        )
    max_increase = dict(new.max_increase)
    for name, most in old.max_increase.items():
        if name not in max_increase:
            found.append(Phrase(f"max_increase no longer limits {name}."))
        elif max_increase[name] > most:
            template = f"max_increase of {name} raised from {{}} to {{}}."
            found.append(Phrase(template, share(most), share(max_increase[name])))
        max_increase[name] = min(most, max_increase.get(name, most))
    merged = replace(
        new,
        no_worse=old.no_worse or new.no_worse,
        max_increase=max_increase,
        critical=frozenset([*filter(new.is_critical, categories), *dropped]),
        thresholds=thresholds,
        min_scores=min_scores,
        known_failures=frozenset(case.address for case, was in known if not was or old.is_known_failure(was)),
        min_broken=min(old.min_broken, new.min_broken),
        repeat=max(old.repeat, new.repeat),
        **switches,  # type: ignore[arg-type]
    )
    return merged, found
