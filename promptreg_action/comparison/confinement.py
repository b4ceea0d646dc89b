"""Judges a stranger's change. Its prompts and cases are data; the model and code are a trusted revision's.

The merge base will not do as that revision: any commit of a merged branch can be one, reviewed or not.
"""

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.relevance import code_dependencies
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.variants import Variant
from promptreg_action.errors import UserError
from promptreg_action.suite.config import Origin, load_suite, suite_origins


def trusted_variant(trusted: Snapshot, origin: Origin) -> Variant | None:
    try:
        own = suite_origins(trusted, origin.config_path).get(origin.name)
        return Variant(trusted, own, load_suite(own).settings) if own else None
    except UserError:
        return None


def objection(comparison: Comparison, cache: Cache) -> UserError | None:
    """Why the trusted provider's answers would not show what a stranger's change does."""
    candidate, baseline = comparison.reference, comparison.baseline and comparison.baseline.variant
    if not candidate.snapshot.is_untrusted:
        return None
    if candidate.host is None or baseline is None:
        what = "a suite with no working baseline"
    elif candidate.builders or baseline.builders:
        what = "a prompt that code builds"
    elif baseline.model != candidate.model:
        what = "a change to model settings"
    elif not (candidate.function_names | baseline.function_names) <= candidate.host.function_names:
        what = "a check function that the base branch does not use"
    elif not code_dependencies(candidate, cache).are_same_in(baseline.snapshot, candidate.snapshot):
        what = "a change to provider code or watched files"
    else:
        return None
    remedy = (
        "Review the change, then push it to a branch of this repository and open the pull request from there."
    )
    return UserError(f"{what} is never run under pull_request_target", remedy)
