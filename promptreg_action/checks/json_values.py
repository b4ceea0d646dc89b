"""Reads an answer's text as a value, and compares values."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NoReturn

from promptreg_action.checks.text_rules import FOR_A_PROGRAM, TextRules
from promptreg_action.phrase import Phrase

NOT_JSON = object()
MOST_OBJECTS_TRIED = 1000
MOST_LOOSE_OBJECTS_TRIED = 20
_REASONING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# Some chat templates open the block themselves, so that the answer holds only its end.
_OPENED_REASONING = re.compile(r"(?:(?!<think>).)*?^</think>", re.DOTALL | re.MULTILINE)
_FENCE = re.compile(
    r"(`{3,20}(?!`)|~{3,20}(?!~))(?:[ \t]*(?:[\w+-]+[ \t]*)?\r?\n|(?i:json)\b)?(.*)\1", re.DOTALL
)


def unwrap(text: str) -> str:
    text = text.strip()
    if reasoning := _REASONING.match(text) or _OPENED_REASONING.match(text):
        text = text[reasoning.end() :].strip()
    fence = _FENCE.fullmatch(text)
    return fence[2].strip() if fence and f"\n{fence[1]}" not in fence[2] else text


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is Python's, and no JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
_MAY_BE_JSON = re.compile(r'\s*(?:[-\d"\[{]|true|false|null)')  # most plain answers are spared an exception


def parse(text: str) -> Any:
    try:
        return _DECODER.decode(text) if _MAY_BE_JSON.match(text) else NOT_JSON
    except (ValueError, RecursionError):
        return NOT_JSON


def objects_in(text: str, *, loose: bool = False) -> Iterator[Any]:
    """Give the outermost JSON objects that stand anywhere in it."""
    end, loose_tries = 0, MOST_LOOSE_OBJECTS_TRIED * loose
    for start in islice(re.finditer(r"(?s)\{(?=.)" if loose else r'\{\s*["}]', text), MOST_OBJECTS_TRIED):
        if start.start() >= end:
            try:
                value, end = _DECODER.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                if (loose_tries := loose_tries - 1) < 0 or not (found := _loose_object(text, start.start())):
                    continue
                value, end = found
            yield value


def _loose_object(text: str, start: int) -> tuple[Any, int] | None:
    """Read an object that YAML accepts once its comments are gone and its braces closed.

    Also give its end.
    """
    import yaml

    def value_of(node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return {key.value: value_of(item) for key, item in node.value}  # TypeError if a key is no text
        if isinstance(node, yaml.SequenceNode):
            return list(map(value_of, node.value))
        value = NOT_JSON if getattr(node, "style", None) else parse(node.value or "null")
        return node.value if value is NOT_JSON else value

    depth, end = 0, len(text)
    for brace in re.compile("[{}]").finditer(text, start):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            end = brace.end()
            break
    written = re.sub(r"(?<=\s)//.*", "", text[start:end]) + "}" * depth
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(written)):
            return None  # it could expand without limit
        return value_of(yaml.compose(written)), end
    except (yaml.YAMLError, TypeError, ValueError, RecursionError):
        return None


def show(value: Any) -> str:
    if isinstance(value, dict | list | bool | None):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def any_of(values: Iterable[Any]) -> Phrase:
    return Phrase.join(" or ", map(show, values))


def leaves(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)
        else:
            yield show(item)


def same_json(first: Any, second: Any, rules: TextRules = FOR_A_PROGRAM, *, tolerance: float = 0) -> bool:
    same = partial(same_json, rules=rules, tolerance=tolerance)
    if isinstance(first, dict) and isinstance(second, dict):
        first, second = ({rules.key(key): item for key, item in each.items()} for each in (first, second))
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same, first, second))
    if isinstance(first, str) and isinstance(second, str):
        return rules.same(first, second)
    if tolerance and isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=tolerance)
    # To Python, True is 1.
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)
