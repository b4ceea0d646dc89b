"""Judges a stranger's change. Its prompts and cases are data; the model and code are a trusted revision's.

The merge base will not do as that revision: any commit of a merged branch can be one, reviewed or not.
"""

import os
import re
from typing import TypeVar

from promptreg_action.api_keys import is_secret_name
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.relevance import code_dependencies
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Origin, load_suite, suite_origins, written_suite
from promptreg_action.suite.settings import VariantSettings

# The keys that a stranger may set: they run no code, and decide neither where a request goes nor its cost.
# Every other key, including any that is added later, is the trusted revision's.
SAFE_KEYS = frozenset(
    (
        *("prompt", "template", "vars", "golden", "columns", "query_as", "slices", "noise", "redact"),
        *("checks", "calls_match", "intent_field", "clarify_tool", "strict_json", "training", "held_out"),
        *("critical", "threshold", "thresholds", "min_score", "min_broken", "known_failures", "repeat"),
        *(
            "confirm",
            "block_on_warning",
            "block_untested",
            "early_stopping",
            "require_significance",
            "no_worse",
            "max_increase",
        ),
    )
)
# The trusted revision's value gives a fair verdict even if the change sets another.
_LIMITS = frozenset(("max_calls", "max_age_days", "blame_calls", "blame_seconds", "watch"))
_NOT_SECRETS = re.compile("(ACTIONS|GITHUB|RUNNER)_|GPG_KEY$")  # the last is set by Python's Docker images
_Settings = TypeVar("_Settings", bound=VariantSettings)


def has_secrets(trusted: Snapshot, config_path: str) -> bool:
    """Say whether the job has a variable that is named like a secret, or that the trusted config names."""
    words = set(
        re.findall(
            r"(?:\$\{|api_key_env\W+)(\w+)", (trusted.read(config_path) or b"").decode(errors="replace")
        )
    )
    names = (name for name, value in os.environ.items() if value.strip() and not _NOT_SECRETS.match(name))
    return any(name in words or is_secret_name(name) for name in names)


def confined(settings: _Settings, host: Variant) -> _Settings:
    unsafe = type(settings).model_fields.keys() - SAFE_KEYS
    return settings.model_copy(update={key: getattr(host.settings, key) for key in unsafe})


def _unsafe_changes(*variants: Variant) -> list[str]:
    old, new = (written_suite(variant.origin) for variant in variants)
    return sorted(key for key in {*old, *new} - SAFE_KEYS - _LIMITS if old.get(key) != new.get(key))


def trusted_variant(trusted: Snapshot, origin: Origin) -> Variant | None:
    try:
        own = suite_origins(trusted, origin.config_path).get(origin.name)
        return Variant(trusted, own, load_suite(own).settings) if own else None
    except UserError:
        return None


def objection(comparison: Comparison, record: FileRecord) -> UserError | None:
    """Say why the trusted provider's answers would not show what a stranger's change does."""
    candidate, baseline = comparison.reference, comparison.baseline and comparison.baseline.variant
    if not candidate.snapshot.is_untrusted:
        return None
    if candidate.host is None or baseline is None:
        what = "a suite with no working baseline"
    elif candidate.builders or baseline.builders:
        what = "a prompt that code builds"
    elif keys := _unsafe_changes(baseline, candidate):
        what = f"a change to `{keys[0]}`"
    elif baseline.model != candidate.model:
        what = "a change to the model settings in the prompt's file"
    elif not (candidate.code | baseline.code) <= candidate.host.code:
        what = "code in a check that the base branch does not use"
    elif not code_dependencies(candidate, record).are_same_in(baseline.snapshot, candidate.snapshot):
        what = "a change to provider code or watched files"
    else:
        return None
    remedy = (
        "Review the change, then push it to a branch of this repository and open the pull request from there."
    )
    return UserError(f"{what} is never run for a fork while the job has secrets", remedy)
