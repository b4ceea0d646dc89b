"""Finds cases that no answer could pass, or whose own expected answers fail."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer
from promptreg_action.scoring.cases import Case, Expectations, Rule
from promptreg_action.scoring.checks import grade
from promptreg_action.scoring.rules import folding_of, path_steps, schema_fault
from promptreg_action.scoring.values import fold, same_json, show

_ANCHORED: dict[str, Callable[[str, str], bool]] = {
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "exactly": str.__eq__,
}
_TEXTS = ("any_of", "all_of", *_ANCHORED)


def contradictions(case: Case, output_schema: Any) -> Iterator[Phrase]:
    """Each completes "the case ..."."""
    rules = [rule for rule in case.expects.rules if rule.kind != "python"]
    rules += [Rule("json_schema", output_schema, {})] if output_schema else []
    yield from _failing_answers(case, rules)
    # The answer as it came holds more than the other checks see, so the two kinds cannot clash.
    for expects, is_raw in ((case.expects, False), (Expectations(), True)):
        alike = [rule for rule in rules if rule.options.get("raw", False) == is_raw]
        yield from _forbidden_words(expects, alike)
        yield from _clashing_rules(expects, alike)
    for rule in rules:
        if rule.kind == "json_schema" and not rule.negated:
            yield from _against_schema(case, rule.value)
    if case.expects.clarification and case.expects.plans:
        allowed = {case.reading.clarify_tool}
        if all({call.name for call in plan} - allowed for plan in case.expects.plans):
            yield Phrase("expects both a clarifying question and calls")


def _no_function(name: str, argument: dict[str, Any]) -> Any:
    raise AssertionError("lint runs no code")


def _failing_answers(case: Case, rules: Sequence[Rule]) -> Iterator[Phrase]:
    others = replace(case.expects, answers=(), rules=tuple(rule for rule in rules if rule.kind != "called"))
    if not case.expects.answers or others == Expectations():
        return
    probe = replace(case, expects=replace(others, plans=()), reading=case.reading._replace(execute=None))
    for expected in case.expects.answers:
        text = expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False)
        if failed := grade(Answer(text), probe, _no_function).failed:
            yield Phrase(
                "expects {}, which fails its own {} check ({})", text, failed[0].name, failed[0].reason
            )


def _forbidden_words(expects: Expectations, rules: Sequence[Rule]) -> Iterator[Phrase]:
    bans = [Rule("any_of", expects.forbidden, {}), *(r for r in rules if r.kind == "any_of" and r.negated)]
    needs = [Rule("all_of", expects.patterns, {}), Rule("any_of", expects.intents, {})]
    for need in [*needs, *(rule for rule in rules if rule.kind in _TEXTS and not rule.negated)]:
        for choices in [[text] for text in need.value] if need.kind == "all_of" else [need.value]:
            words = [next(_banned_in(choice, need, bans), None) for choice in choices]
            if words and all(words):
                yield Phrase("requires {} and forbids {}", choices[0], str(words[0]))


def _banned_in(text: str, need: Rule, bans: Sequence[Rule]) -> Iterator[str]:
    if need.kind not in ("any_of", "all_of") and not need.options.get("raw") and set(text) & set('{}"'):
        return  # it may be a key of a JSON object, where no ban looks
    for ban in bans:
        if need.options.get("case_sensitive") or not ban.options.get("case_sensitive"):
            folding = folding_of(ban)
            yield from (word for word in ban.value if folding(word) in folding(text))


def _clashing_rules(expects: Expectations, rules: Sequence[Rule]) -> Iterator[Phrase]:
    for kind, unit, floors in (("length", "characters", map(len, expects.patterns)), ("words", "words", ())):
        spans = [rule.value for rule in rules if rule.kind == kind and not rule.negated]
        least = max([0, *(span.get("min", 0) for span in spans), *floors])
        if (most := min((span["max"] for span in spans if "max" in span), default=least)) < least:
            yield Phrase(f"needs at least {{}} {unit} and allows {{}}", least, most)
    for first, second in combinations(rules, 2):
        if first == second._replace(negated=not second.negated):
            yield Phrase(f"has the same {first.kind} check with and without `not`")
        elif first.kind == second.kind and not (first.negated or second.negated) and _exclude(first, second):
            yield Phrase(f"has two {first.kind} checks that cannot both hold")


def _exclude(first: Rule, second: Rule) -> bool:
    if fits := _ANCHORED.get(first.kind):
        pairs = ((fold(one), fold(other)) for one in first.value for other in second.value)
        return not any(fits(one, other) or fits(other, one) for one, other in pairs)
    if first.kind != "path" or path_steps(first.value) != path_steps(second.value):
        return False
    values, others = _allowed_values(first), _allowed_values(second)
    return bool(values and others) and not any(same_json(one, other) for one in values for other in others)


def _allowed_values(rule: Rule) -> list[Any]:
    if "tolerance" in rule.options:
        return []
    return [rule.options["equals"]] if "equals" in rule.options else list(rule.options.get("one_of", []))


def _against_schema(case: Case, schema: dict[str, Any]) -> Iterator[Phrase]:
    properties = schema.get("properties", {})
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        for key in case.expects.schema_keys:
            if key not in properties:
                yield Phrase("expects the key {}, which the schema does not allow", key)
    wanted: list[tuple[Any, Sequence[Any]]] = [(case.reading.intent_field, case.expects.intents)]
    paths = (rule for rule in case.expects.rules if rule.kind == "path" and not rule.negated)
    wanted += [
        (steps[0], _allowed_values(rule)) for rule in paths if len(steps := path_steps(rule.value) or []) == 1
    ]
    for key, values in wanted:
        part = properties.get(key)
        part = (
            {**{name: schema[name] for name in ("$defs", "definitions") if name in schema}, **part}
            if isinstance(part, dict)
            else {}
        )
        for value in values:
            # An intent is written as text, whatever its type in the answer.
            is_named = any(show(choice) == value for choice in part.get("enum", []))
            if part and not is_named and (fault := schema_fault(part, value)):
                yield Phrase(
                    "expects {} to be {}, which breaks the schema ({})", str(key), show(value), fault
                )


def against_tools(case: Case, tools: Sequence[dict[str, Any]]) -> Iterator[Phrase]:
    by_name = {tool["name"]: tool["parameters"] for tool in tools}
    for call in (call for plan in case.expects.plans for call in plan):
        if call.name not in by_name:
            yield Phrase("expects a call of {}, which the prompt does not declare", call.name)
        elif call.arguments is not None:
            schema = {"additionalProperties": not by_name[call.name].get("properties"), **by_name[call.name]}
            if case.reading.calls_match.extra_arguments:
                schema.pop("required", None)
            if fault := schema_fault(schema, call.arguments):
                yield Phrase("expects arguments that {} does not take ({})", call.name, fault)
