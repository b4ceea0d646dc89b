"""`lint`, `render` and `noise`: look at the cases, with no model call."""

from collections.abc import Sequence
from typing import Any

from promptreg_action.analysis.lint.suites import Finding, findings_in
from promptreg_action.change.change import Change, uncommitted
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.errors import UserError, suggest
from promptreg_action.sandbox.dependencies import Dependencies
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.golden.loading import perturbed_cases_of
from promptreg_action.suite.settings import PerturbationSettings


def lint(work: Workspace, *, staged: bool) -> dict[str, list[Finding]]:
    change = uncommitted(work.repo, staged=staged)
    path = work.config_path(change.candidate, change.baseline)
    is_removed = change.baseline.exists(path) and not change.candidate.exists(path)
    suites = [] if is_removed else work.candidates(change.candidate, path)
    return {each.suite.name: findings_in(each) for each in suites if not staged or _is_touched(each, change)}


def _is_touched(suite: Comparison, change: Change) -> bool:
    variant = suite.reference
    training = [variant.origin.path(pattern, "training") for pattern in suite.suite.settings.training]
    paths = frozenset([*variant.prompt_files(), *variant.case_files.opened, variant.origin.config_path])
    read = Dependencies(paths, frozenset([*variant.golden_files, *training]))
    return not read.are_same_in(change.baseline, change.candidate)


def request_body(work: Workspace, case: str) -> dict[str, Any]:
    variants = [variant for _, variant in work.variants()]
    number, index = locate_case(case, variants)
    variant = variants[number]
    return variant.answerer.body(variant.request(variant.golden.cases[index]))


def perturbed_cases(work: Workspace) -> list[dict[str, Any]]:
    _, variant = work.one_variant()
    cases, settings = variant.golden.cases, variant.settings.noise or PerturbationSettings()
    perturbed = [case for case in cases if case.perturbed_from] + perturbed_cases_of(cases, settings)
    return [
        {**case.written, "id": case.name} for case in perturbed
    ]  # the name has the file, if two share an id


def locate_case(name: str, variants: Sequence[Variant]) -> tuple[int, int]:
    """Give the index of the case's suite, and that of the case within it."""
    cases = {
        (s, n): case for s, variant in enumerate(variants) for n, case in enumerate(variant.golden.cases)
    }
    found = [at for at, case in cases.items() if name in (case.id, case.address)]
    if not found:
        raise UserError(f"no case has the id '{name}'", suggest(name, (c.name for c in cases.values())))
    if len(found) > 1:
        choices = "; ".join(f"{cases[at].name} --suite {variants[at[0]].origin.name}" for at in found)
        raise UserError(f"{len(found)} cases have the id '{name}'", f"Say which: {choices}")
    return found[0]
