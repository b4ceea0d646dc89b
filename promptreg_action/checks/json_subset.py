"""`json_subset`: the answer holds this JSON, and may hold more."""

from typing import Annotated, Any

from pydantic import PlainValidator

from promptreg_action.checks.base import Condition, InvalidCheck, Observation
from promptreg_action.checks.call_matching import each_has_its_own
from promptreg_action.checks.json_values import NOT_JSON, same_json, show
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.text_rules import TextRules
from promptreg_action.phrase import Phrase
from promptreg_action.values import plain


def _subset(value: Any) -> Any:
    if not (value and isinstance(value, dict | list)):
        raise InvalidCheck("that is not an object or a list", "Write it as {customer: {name: Ann}}.")
    return plain(value)


class JsonSubset(Condition):
    """The answer must hold this JSON, and may hold more."""

    key = "json_subset"
    value: Annotated[Any, PlainValidator(_subset)]
    raw: bool = False

    def observe(self, reply: Reply) -> Observation:
        is_json = reply.value is not NOT_JSON
        gap = (
            _gap(self.value, reply.value, "$", TextRules(raw=self.raw))
            if is_json
            else Phrase("it is not JSON")
        )
        return Observation(gap is None, Phrase("include {}", show(self.value)), gap or "")


def _gap(wanted: Any, found: Any, path: str, rules: TextRules) -> Phrase | None:
    """Say where `found` first lacks what is wanted."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        held = {rules.key(key): item for key, item in found.items()}
        gaps = (
            _gap(item, held[rules.key(key)], f"{path}.{key}", rules)
            if rules.key(key) in held
            else Phrase("{} is absent", f"{path}.{key}")
            for key, item in wanted.items()
        )
        return next(filter(None, gaps), None)
    if wanted and isinstance(wanted, list) and isinstance(found, list):
        fits = each_has_its_own(wanted, found, lambda item, part: not _gap(part, item, path, rules))
    else:
        fits = same_json(found, wanted, rules)
    return None if fits else Phrase("{} is {}", path, show(found))
