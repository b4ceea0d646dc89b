"""Turns one deterministic assertion into the check that passes the same answers."""

import re
from collections.abc import Callable
from typing import Any

from promptreg_action.errors import UserError
from promptreg_action.onboarding.promptfoo.patterns import python_pattern
from promptreg_action.onboarding.promptfoo.source import NotConverted
from promptreg_action.suite.documents import parse_yaml
from promptreg_action.suite.prompts.nunjucks import js_text

Check = dict[str, Any]
DEFAULT_EDITS = 5
_ITEM = r'"((?:\\.|""|[^"\\])*)"\s*(?=,|\Z)|([^,"\s][^,]*)'
_CODE = ("javascript", "python", "ruby", "webhook")
_GRADED = (
    *("llm-rubric", "agent-rubric", "search-rubric", "g-eval", "pi", "factuality", "model-graded-closedqa"),
    *("model-graded-factuality", "answer-relevance", "conversation-relevance", "context-faithfulness"),
    *("context-recall", "context-relevance", "classifier", "moderation", "trajectory:goal-success"),
    *("similar", "similar:cosine", "similar:dot", "similar:euclidean"),
)
_OTHERS = (
    *("bleu", "gleu", "meteor", "rouge-l", "rouge-n", "rouge-s", "perplexity", "perplexity-score", "cost"),
    *(
        "latency",
        "finish-reason",
        "guardrails",
        "is-refusal",
        "contains-html",
        "contains-sql",
        "contains-xml",
    ),
    *("is-html", "is-sql", "is-xml", "is-valid-function-call", "is-valid-openai-function-call", "skill-used"),
    *("is-valid-openai-tools-call", "tool-call-f1", "trace-error-spans", "trace-span-count"),
    *("trace-span-duration", "trajectory:tool-args-match", "trajectory:step-count"),
    *("trajectory:tool-sequence", "trajectory:tool-used"),
)
_ALTERNATIVES = {
    **{
        kind: f"to limit a rise, set `max_increase: {{{kind}: 0.25}}` on the suite"
        for kind in ("cost", "latency")
    },
    **dict.fromkeys(("context-recall", "context-relevance"), "it grades the context, and not the answer"),
}


def comma_separated(text: str) -> list[str]:
    if re.sub(_ITEM, "", text, flags=re.DOTALL).replace(",", "").strip():
        raise NotConverted("its quotation marks do not pair up")
    items = re.findall(_ITEM, text, re.DOTALL)
    return [bare.strip() or re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) for quoted, bare in items]


def _text(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise NotConverted("its value is not text")
    return js_text(value)


def _contains(kind: str, value: Any) -> Check:
    if kind.endswith("contains"):
        texts = [value]
    else:
        texts = value if isinstance(value, list) else comma_separated(_text(value))
    check = {"all_of" if kind.endswith("-all") else "any_of": list(map(_text, texts))}
    return check if kind.startswith("i") else {**check, "case_sensitive": True}


def _equals(_: str, value: Any) -> Check:
    if isinstance(value, dict | list):
        return {"path": "$", "equals": value}
    return {"exactly": _text(value), "case_sensitive": True}


def _words(_: str, value: Any) -> Check:
    if isinstance(value, dict):
        return {"words": value}
    if not re.fullmatch("[0-9]{1,9}", number := _text(value).strip()):
        raise NotConverted("its value is not a whole number")
    return {"words": {"min": int(number), "max": int(number)}}


def _json(kind: str, value: Any) -> Check:
    try:
        schema = parse_yaml(value, "") if isinstance(value, str) else value
    except UserError as error:
        raise NotConverted(f"its schema is {error.problem}") from error
    if schema and not isinstance(schema, dict):
        raise NotConverted("its value is not a JSON Schema")
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}  # promptfoo's, and not our default
    schema = not schema or draft | _as_in_ajv(schema)
    return {"json_schema": schema} if kind == "is-json" else {"contains_json": schema, "loose": True}


def _as_in_ajv(schema: Any, *, is_names: bool = False) -> Any:
    if not isinstance(schema, dict):
        return list(map(_as_in_ajv, schema)) if isinstance(schema, list) else schema
    if is_names:
        return {name: _as_in_ajv(part) for name, part in schema.items()}
    same = {
        key: part
        if key in ("const", "enum", "default", "examples")
        else _as_in_ajv(part, is_names=key in ("properties", "patternProperties", "definitions", "$defs"))
        for key, part in schema.items()
    }
    if isinstance(same.get("pattern"), str):
        if re.search(r"\\[pP]\{|\\u\{", same["pattern"]):
            raise NotConverted("its schema has a Unicode class or escape in a `pattern`")
        same["pattern"] = python_pattern(same["pattern"])
    if same.pop("nullable", False) and isinstance(same.get("type"), str) and same["type"] != "null":
        same["type"] = [same["type"], "null"]
    return same


def has_format(schema: Any) -> bool:
    """promptfoo enforces a schema's `format`, and a `json_schema` check does not."""
    if isinstance(schema, dict):
        return isinstance(schema.get("format"), str) or has_format(list(schema.values()))
    return isinstance(schema, list) and any(map(has_format, schema))


CONVERTERS: dict[str, Callable[[str, Any], Check]] = {
    **{f"{case}contains{many}": _contains for case in ("", "i") for many in ("", "-any", "-all")},
    "equals": _equals,
    "regex": lambda _, value: {"regex": python_pattern(_text(value))},
    "starts-with": lambda _, value: {"starts_with": _text(value), "case_sensitive": True},
    "levenshtein": lambda _, value: {"near": _text(value)},
    "word-count": _words,
    "is-json": _json,
    "contains-json": _json,
}
TYPES = (*CONVERTERS, *_CODE, *_GRADED, *_OTHERS)


def check_for(assertion: dict[str, Any], value_of: Callable[[Any], Any]) -> Check:
    """`value_of` renders the assertion's value, or reads it from its file."""
    kind = assertion["type"].removeprefix("not-")
    if kind not in CONVERTERS:
        raise NotConverted(_ALTERNATIVES.get(kind, "no check has the same meaning"))
    if assertion.get("normalizeUnicode"):
        raise NotConverted("its `normalizeUnicode` changes the answer first")
    check = CONVERTERS[kind](kind, value_of(assertion.get("value")))
    if "near" in check:
        check["edits"] = DEFAULT_EDITS if assertion.get("threshold") is None else assertion["threshold"]
    return {**check, **({} if kind == assertion["type"] else {"not": True}), "raw": True}
