"""Turns a suite's settings into the policy that it is judged by, checked against its cases."""

import unicodedata
from collections.abc import Iterable, Sequence
from fractions import Fraction

from promptreg_action.checks.cases import Case
from promptreg_action.errors import UserError, suggest
from promptreg_action.suite.config import Suite
from promptreg_action.suite.settings import SuiteSettings
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.verdicts import OVERALL


def policy_of(settings: SuiteSettings, cases: Sequence[Case]) -> Policy:
    # From the decimal that was typed: the float nearest to 0.1 is not a tenth.
    return Policy(
        critical=None if settings.critical is None else frozenset(map(_label, settings.critical)),
        threshold=Fraction(str(settings.threshold)),
        thresholds={_label(name): Fraction(str(share)) for name, share in settings.thresholds.items()},
        min_scores={_label(name): Fraction(str(share)) for name, share in settings.min_score.items()},
        min_broken=settings.min_broken,
        no_worse=settings.no_worse,
        max_increase={name: Fraction(str(most)) for name, most in settings.max_increase if most is not None},
        known_failures=frozenset(map(_label, settings.known_failures)),
        slices=frozenset(label for case in cases for label in case.slices),
        strict_json=settings.strict_json,
        repeat=settings.repeat,
        confirm=settings.confirm,
        block_on_warning=settings.block_on_warning,
        require_significance=settings.require_significance,
        block_untested=settings.block_untested,
        early_stopping=settings.early_stopping,
    )


def checked_policy(suite: Suite, cases: Sequence[Case]) -> Policy:
    policy = policy_of(suite.settings, cases)
    categories = {case.category for case in cases}
    ids = {name for case in cases for name in (case.id, case.address)}

    def require(key: str, names: Iterable[str], valid: set[str], kind: str = "category") -> None:
        for name in sorted(set(names) - valid):
            problem = f"`{key}` names '{name}', but no case has that {kind}"
            is_slice = "=" in name and not any(label.startswith(name.split("=")[0]) for label in valid)
            remedy = "For a slice, list its field under `slices`." if is_slice else suggest(name, valid)
            raise UserError(problem, remedy, suite.origin.place(key, name))

    require("critical", policy.critical or (), categories | policy.slices)
    require("thresholds", policy.thresholds, categories | policy.slices | {OVERALL})
    require("min_score", policy.min_scores, categories | policy.slices | {OVERALL})
    require("known_failures", policy.known_failures, categories | ids, "category or id")
    checked = {name for case in cases if case.checks for name in (case.category, *case.slices, OVERALL)}
    for name in sorted(policy.min_scores.keys() - checked):
        problem = f"`min_score` names '{name}', whose cases have no check, and so no score"
        remedy = "`no_worse` only compares the two sides. Add a check, such as a `judge` criterion."
        raise UserError(problem, remedy, suite.origin.place("min_score", name))
    if "cost" in policy.max_increase and not suite.settings.model.prices:
        remedy = "Give the model `prices`, or limit `tokens`."
        raise UserError("a limit on `cost` needs prices", remedy, suite.origin.place("max_increase", "cost"))
    if not any(policy.counts(case) for case in cases if not case.perturbed_from):
        raise UserError(
            "every case is a known failure or disputed, so nothing could ever block",
            "Remove some from `known_failures`.",
            suite.origin.place("known_failures"),
        )
    return policy


def _label(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())
