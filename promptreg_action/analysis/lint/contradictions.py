"""Finds cases that no answer could pass, or whose own expected answers fail."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from promptreg_action.checks.base import Check, Condition, TextCondition
from promptreg_action.checks.cases import Case
from promptreg_action.checks.contains import AllOf, AnyOf, ExpectedPatterns, MustNotContain
from promptreg_action.checks.expected import Expected, ExpectedIntent
from promptreg_action.checks.grading import grade
from promptreg_action.checks.json_path import JsonPath
from promptreg_action.checks.json_schema import ExpectedSchemaKeys, JsonSchema, mismatch
from promptreg_action.checks.json_values import same_json, show
from promptreg_action.checks.refusal import ExpectedRefusal
from promptreg_action.checks.text_rules import ANY_CASE, SAME_CASE
from promptreg_action.checks.tool_use import Called, ExpectedCalls, ExpectedClarification
from promptreg_action.checks.whole_text import Anchored, Length, Words
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer

# The short keys that search the text, as the entries of `checks` that they amount to.
_AS_ENTRY: dict[type[Check], tuple[type[TextCondition], bool]] = {
    ExpectedPatterns: (AllOf, False),
    ExpectedIntent: (AnyOf, False),
    MustNotContain: (AnyOf, True),
}


def contradictions(case: Case, output_schema: Any) -> Iterator[Phrase]:
    """Yield the case's contradictions. Each completes "the case ..."."""
    if output_schema:
        case = replace(case, checks=(*case.checks, JsonSchema.model_construct(value=output_schema)))
    yield from _failing_answers(case)
    conditions = [check for check in map(_as_entry, case.checks) if isinstance(check, Condition)]
    # The answer as it came holds more than the other checks see, so the two kinds cannot clash.
    for is_raw in (False, True):
        alike = [check for check in conditions if check.options.get("raw", False) == is_raw]
        yield from _forbidden_words([check for check in alike if isinstance(check, TextCondition)])
        yield from _impossible_lengths(alike)
    yield from _clashing_pairs([check for check in case.checks if isinstance(check, Condition)])
    for check in case.checks_of(JsonSchema):
        if not (check.negated or check.functions):
            yield from _against_schema(case, check.value)
    for calls in case.checks_of(ExpectedCalls) if case.checks_of(ExpectedClarification) else ():
        if all({call.name for call in plan} - {case.settings.clarify_tool} for plan in calls.value):
            yield Phrase("expects both a clarifying question and calls")


def _as_entry(check: Check) -> Check:
    if type(check) not in _AS_ENTRY:
        return check
    kind, negated = _AS_ENTRY[type(check)]
    return kind.model_construct(value=check.value, negated=negated)


def _no_function(name: str, argument: dict[str, Any]) -> Any:
    raise AssertionError("lint runs no code")


def _failing_answers(case: Case) -> Iterator[Phrase]:
    about_more_than_text = (Expected, ExpectedCalls, Called, ExpectedRefusal)
    others = tuple(
        check for check in case.checks if not (check.functions or isinstance(check, about_more_than_text))
    )
    for expected in (value for check in case.checks_of(Expected) for value in check.value if others):
        text = expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False)
        for name, reason, _ in grade(Answer(text), replace(case, checks=others), _no_function).failed[:1]:
            if name != "empty":
                yield Phrase("expects {}, which fails its own {} check ({})", text, name, reason)


def _forbidden_words(checks: Sequence[TextCondition]) -> Iterator[Phrase]:
    bans = [check for check in checks if isinstance(check, AnyOf) and check.negated]
    for need in (check for check in checks if not check.negated):
        for choices in [(text,) for text in need.value] if isinstance(need, AllOf) else [need.value]:
            words = [next(_banned_in(choice, need, bans), None) for choice in choices]
            if all(words):
                yield Phrase("requires {} and forbids {}", choices[0], str(words[0]))


def _banned_in(text: str, need: TextCondition, bans: Sequence[TextCondition]) -> Iterator[str]:
    if isinstance(need, Anchored) and not need.raw and set(text) & set('{}"'):
        return  # it may be a key of a JSON object, where no ban looks
    for ban in bans:
        if need.case_sensitive or not ban.case_sensitive:
            yield from (word for word in ban.value if ban.rules.contains(text, word))


def _impossible_lengths(checks: Sequence[Condition]) -> Iterator[Phrase]:
    required = [check for check in checks if not check.negated]
    texts = [text for check in required if isinstance(check, AllOf) for text in check.value]
    for kind, lengths in ((Length, map(len, texts)), (Words, ())):
        spans = [check.value for check in required if type(check) is kind]
        least = max([0, *(span.get("min", 0) for span in spans), *lengths])
        if (most := min((span["max"] for span in spans if "max" in span), default=least)) < least:
            yield Phrase(f"needs at least {{}} {kind.unit} and allows {{}}", least, most)


def _clashing_pairs(checks: Sequence[Condition]) -> Iterator[Phrase]:
    for first, second in combinations(checks, 2):
        is_alike = first.key == second.key and first.options.get("raw") == second.options.get("raw")
        if is_alike and first.negated != second.negated:
            if (first.value, first.options) == (second.value, second.options):
                yield Phrase(f"has the same {first.key} check with and without `not`")
        elif is_alike and not first.negated and _exclude(first, second):
            yield Phrase(f"has two {first.key} checks that cannot both hold")


def _exclude(first: Condition, second: Condition) -> bool:
    if isinstance(first, Anchored):
        pairs = [(one, other) for one in first.value for other in second.value]
        fits = type(first).relation
        return not any(ANY_CASE.holds(fits, a, b) or ANY_CASE.holds(fits, b, a) for a, b in pairs)
    if not (
        isinstance(first, JsonPath)
        and isinstance(second, JsonPath)
        and (first.steps or first.value) == (second.steps or second.value)
    ):
        return False
    values = [(one, other) for one in first.choices for other in second.choices]
    return bool(values) and not any(same_json(one, other, SAME_CASE) for one, other in values)


def _against_schema(case: Case, schema: dict[str, Any]) -> Iterator[Phrase]:
    properties = schema.get("properties", {})
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        for key in (key for check in case.checks_of(ExpectedSchemaKeys) for key in check.value):
            if key not in properties:
                yield Phrase("expects the key {}, which the schema does not allow", key)
    wanted: list[tuple[Any, Sequence[Any]]] = [
        *((case.settings.intent_field, check.value) for check in case.checks_of(ExpectedIntent)),
        *(
            (c.steps[0], c.choices)
            for c in case.checks_of(JsonPath)
            if c.steps and len(c.steps) == 1 and not c.negated
        ),
    ]
    definitions = {name: schema[name] for name in ("$defs", "definitions") if name in schema}
    for key, values in wanted:
        part = {**definitions, **properties[key]} if isinstance(properties.get(key), dict) else {}
        for value in values:
            # An intent is written as text, whatever its type in the answer.
            is_named = any(show(choice) == value for choice in part.get("enum", []))
            if part and not is_named and (problem := mismatch(part, value)):
                yield Phrase(
                    "expects {} to be {}, which breaks the schema ({})", str(key), show(value), problem
                )


def against_tools(case: Case, tools: Sequence[dict[str, Any]]) -> Iterator[Phrase]:
    by_name = {tool["name"]: tool["parameters"] for tool in tools}
    for call in (call for check in case.checks_of(ExpectedCalls) for plan in check.value for call in plan):
        if call.name not in by_name:
            yield Phrase("expects a call of {}, which the prompt does not declare", call.name)
        elif call.arguments is not None:
            schema = {"additionalProperties": not by_name[call.name].get("properties"), **by_name[call.name]}
            if case.settings.calls_match.extra_arguments:
                schema.pop("required", None)
            elif isinstance(schema.get("required"), list):
                schema["required"] = [key for key in schema["required"] if not _is_optional(key, schema)]
            if problem := mismatch(schema, call.arguments):
                yield Phrase("expects arguments that {} does not take ({})", call.name, problem)


def _is_optional(key: str, schema: dict[str, Any]) -> bool:
    """Strict mode lists every argument as required, and makes the optional ones nullable."""
    part = schema.get("properties", {}).get(key)
    if not isinstance(part, dict):
        return False
    return "default" in part or any(
        "null" in str(each.get("type")) for each in (part, *part.get("anyOf", ())) if isinstance(each, dict)
    )
