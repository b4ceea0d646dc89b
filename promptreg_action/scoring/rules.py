"""The entries of `checks`."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from promptreg_action.phrase import Phrase, count
from promptreg_action.scoring.calls import as_json
from promptreg_action.scoring.cases import Rule
from promptreg_action.scoring.replies import Reply, Unchecked
from promptreg_action.scoring.values import (
    NOT_JSON,
    any_of,
    composed,
    edit_distances,
    fold,
    objects_in,
    occurring,
    parse,
    same_json,
    show,
)

MOST_REGEX_SECONDS = 1
_STEP = r"\.([^.\[\]]+)|\[(-?\d+)\]|\[\"([^\"]*)\"\]|\['([^']*)'\]"


class Finding(NamedTuple):
    holds: bool
    wanted: Phrase  # follows "should"
    found: str = ""


def breach_of(rule: Rule, reply: Reply) -> Phrase | None:
    if rule.options.get("raw"):
        reply = reply._replace(text=reply.raw, value=parse(reply.raw))
    holds, wanted, found = _KINDS[rule.kind](rule, reply)
    if holds != rule.negated:
        return None
    line = Phrase("should not {}" if rule.negated else "should {}", wanted)
    return Phrase("{}: {}", line, found) if found else line


def folding_of(rule: Rule) -> Callable[[str], str]:
    is_exact = rule.options.get("case_sensitive") or rule.kind in ("regex", "near", "path")
    if rule.options.get("raw"):
        return str if is_exact else str.lower
    return composed if is_exact else fold


def _regex(rule: Rule, reply: Reply) -> Finding:
    import regex  # unlike re, it can be given a time limit

    pattern, text = map(folding_of(rule), (rule.value, reply.text))
    try:
        match = regex.search(pattern, text, timeout=MOST_REGEX_SECONDS)
    except (TimeoutError, MemoryError) as error:
        raise Unchecked(f"the regex {rule.value[:60]} ran for over {MOST_REGEX_SECONDS} s") from error
    except regex.error as error:
        raise Unchecked(f"the regex {rule.value[:60]} cannot be applied: {error}") from error
    return Finding(bool(match), Phrase("match {}", rule.value))


def _occurring(rule: Rule, reply: Reply) -> list[str]:
    return occurring(
        rule.value, reply.text, NOT_JSON if rule.options.get("raw") else reply.value, folding_of(rule)
    )


def _any_of(rule: Rule, reply: Reply) -> Finding:
    found = _occurring(rule, reply)
    return Finding(bool(found), Phrase("contain {}", any_of(found or rule.value)))


def _all_of(rule: Rule, reply: Reply) -> Finding:
    found = _occurring(rule, reply)
    missing = [text for text in rule.value if text not in found]
    return Finding(not missing, Phrase("contain {}", Phrase.join(" and ", missing or found)))


def _compared(verb: str, holds: Callable[[str, str], bool]) -> Callable[[Rule, Reply], Finding]:
    def check(rule: Rule, reply: Reply) -> Finding:
        text, *choices = map(folding_of(rule), (reply.text, *rule.value))
        return Finding(
            any(holds(text, choice) for choice in choices), Phrase(f"{verb} {{}}", any_of(rule.value))
        )

    return check


def _near(rule: Rule, reply: Reply) -> Finding:
    text, wanted = map(folding_of(rule), (reply.text, rule.value))
    edits = int(rule.options["edits"])
    holds = abs(len(text) - len(wanted)) <= edits and edit_distances(text, wanted)[-1] <= edits
    return Finding(holds, Phrase("be within {} of {}", count(edits, "edit"), rule.value))


def _length(rule: Rule, reply: Reply) -> Finding:
    length, unit = (
        (len(reply.text.split()), "words") if rule.kind == "words" else (len(reply.text), "characters")
    )
    least, most = rule.value.get("min", 0), rule.value.get("max")
    span = Phrase("at least {}", least) if most is None else Phrase("{} to {}", least, most)
    holds = least <= length and (most is None or length <= most)
    return Finding(holds, Phrase(f"have {{}} {unit}, and has {length}", span))


def _contains_json(rule: Rule, reply: Reply) -> Finding:
    objects = objects_in(reply.text, loose=bool(rule.options.get("loose")))
    holds = any(not rule.value or schema_fault(rule.value, each) is None for each in objects)
    return Finding(
        holds, Phrase("hold a JSON object that fits the schema" if rule.value else "hold a JSON object")
    )


def _json_schema(rule: Rule, reply: Reply) -> Finding:
    fault = "it is not JSON" if reply.value is NOT_JSON else schema_fault(rule.value, reply.value)
    return Finding(fault is None, Phrase("fit the schema" if rule.value else "be JSON"), fault or "")


def draft_of(schema: Any) -> Any:
    """The validator class for the draft that it names, or else for 2020-12."""
    import jsonschema

    return jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)


def schema_fault(schema: Any, value: Any) -> str | None:
    import jsonschema
    import referencing.exceptions

    # With a registry of its own, it never fetches a $ref over the network.
    validator = draft_of(schema)(schema, registry=referencing.Registry())
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except (referencing.exceptions.Unresolvable, RecursionError) as failure:
        raise Unchecked(f"the JSON Schema cannot be applied: {str(failure)[:200]}") from failure
    return error and f"at {error.json_path}, {error.message}"


def path_steps(path: str) -> list[str | int] | None:
    """None unless it is made of keys and indexes alone, as in $.items[0].name."""
    rest = path.removeprefix("$")
    rest = rest if rest[:1] in ("", ".", "[") else f".{rest}"
    if not re.fullmatch(f"(?:{_STEP})*", rest) or ".*" in rest:
        return None
    return [int(index) if index else key or a or b for key, index, a, b in re.findall(_STEP, rest)]


def _path(rule: Rule, reply: Reply) -> Finding:
    value, folding = reply.value, folding_of(rule)
    for step in path_steps(folding(rule.value)) or []:
        value = {folding(key): item for key, item in value.items()} if isinstance(value, dict) else value
        is_there = (
            isinstance(value, list) and -len(value) <= step < len(value)
            if isinstance(step, int)
            else isinstance(value, dict) and step in value
        )
        value = value[step] if is_there else NOT_JSON
    found, options = "it is absent" if value is NOT_JSON else f"it is {show(value)}", rule.options
    if "tolerance" in options:
        target, tolerance = (Fraction(str(options[key])) for key in ("equals", "tolerance"))
        # From the decimals as written, so that 1.1 is within 0.1 of 1.
        is_number = isinstance(value, int | float) and re.fullmatch(r"[-+.\de]+", str(value))
        holds = bool(is_number) and abs(Fraction(str(value)) - target) <= tolerance
        return Finding(
            holds,
            Phrase(
                "have {} within {} of {}", rule.value, *map(show, (options["tolerance"], options["equals"]))
            ),
            found,
        )
    choices = [options["equals"]] if "equals" in options else options.get("one_of")
    if choices is None:
        return Finding(value is not NOT_JSON, Phrase("have {}", rule.value))
    holds = any(same_json(value, choice, folding=folding) for choice in choices)
    return Finding(holds, Phrase("have {} equal to {}", rule.value, any_of(choices)), found)


def _called(rule: Rule, reply: Reply) -> Finding:
    found, rest = f"it called {', '.join(reply.path) or 'nothing'}", iter(reply.path)
    if "times" not in rule.options:
        return Finding(
            all(name in rest for name in rule.value),
            Phrase("call {}", Phrase.join(", then ", rule.value)),
            found,
        )
    times = sum(name in rule.value or "*" in rule.value for name in reply.path)
    least, most = rule.options["times"].get("min", 0), rule.options["times"].get("max")
    span = f"at least {least}" if most is None else str(most) if least == most else f"{least} to {most}"
    return Finding(
        least <= times and (most is None or times <= most),
        Phrase(f"call {{}} {span} times", any_of(rule.value)),
        found,
    )


def _python(rule: Rule, reply: Reply) -> Finding:
    result = reply.ask(rule.value, output=reply.text, json=reply.json, calls=as_json(reply.calls))
    passed, reason = result if isinstance(result, list) and len(result) == 2 else (result, "")
    if not isinstance(passed, bool):
        raise Unchecked(
            f"{rule.value} must return True or False, or that and a reason, not {show(result)[:50]}"
        )
    return Finding(passed, Phrase("satisfy {}", rule.value), str(reason))


_KINDS: dict[str, Callable[[Rule, Reply], Finding]] = {
    "regex": _regex,
    "any_of": _any_of,
    "all_of": _all_of,
    "starts_with": _compared("start with", str.startswith),
    "ends_with": _compared("end with", str.endswith),
    "exactly": _compared("be", str.__eq__),
    "near": _near,
    "words": _length,
    "contains_json": _contains_json,
    "length": _length,
    "json_schema": _json_schema,
    "path": _path,
    "called": _called,
    "python": _python,
}
