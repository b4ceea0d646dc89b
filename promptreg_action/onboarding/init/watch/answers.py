"""Finds the part of an application's output that is its answer, by the words that came from a model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from promptreg_action.checks.json_values import NOT_JSON, parse, show
from promptreg_action.checks.replies import Unchecked
from promptreg_action.onboarding.init.watch.messages import ModelTraffic
from promptreg_action.onboarding.init.watch.traffic import json_path, nodes
from promptreg_action.subjects.application.outputs import answer_in, events_of
from promptreg_action.suite.passages import words_of

MOST_PATHS = 400
EARLIER_REPLY = 0.8  # of the last reply's weight: a debug field may hold an earlier one word for word
_KINDS = ("type", "event", "kind", "role")
_ANSWER_NAME = re.compile("(?i)answer|reply|response|output|result|content|text|message")


def answer_paths(outputs: Sequence[tuple[str, ModelTraffic]]) -> list[str | None]:
    """Rank the paths that select something in every output. None stands for the whole."""
    paths = dict.fromkeys(path for output, _ in outputs for path in _paths_in(output))
    scores: dict[str | None, tuple[float, bool, int]] = {}
    for path in (None, *list(paths)[:MOST_PATHS]):
        with suppress(Unchecked):
            if all(texts := [answer_in(output, path) for output, _ in outputs]):
                fit = sum(_fit(str(text), traffic) for text, (_, traffic) in zip(texts, outputs, strict=True))
                is_named = path is None or bool(_ANSWER_NAME.search(path.rpartition(".")[2]))
                scores[path] = round(fit, 2), is_named, -len(path or "")
    distinct: dict[str | None, str | None] = {}
    for path in sorted(scores, key=scores.__getitem__, reverse=True):
        distinct.setdefault(answer_in(outputs[0][0], path), path)
    return list(distinct.values())


def is_from_the_model(answer: str, traffic: ModelTraffic) -> bool:
    return any(_shared(answer, text) * 2 >= len(words_of(text)) > 0 for text in _texts_of(traffic))


def _paths_in(output: str) -> Iterator[str]:
    if (whole := parse(output)) is not NOT_JSON:
        yield from (json_path(place) for place, _ in nodes(whole) if place)
        return
    events = [each for each in events_of(output) if isinstance(each, dict | list)]
    texts = [(e, json_path(place)[1:]) for e in events for place, text in nodes(e) if isinstance(text, str)]
    # An event's pieces add up to the answer, or one of the last events has all of it.
    yield from (f"${path}" for _, path in texts if not path.startswith("["))
    for back in range(1, min(len(events), 3) + 1):
        yield from (json_path((-back, *place)) for place, _ in nodes(events[-back]) if place)
    for event, path in texts:
        kinds = ((key, event.get(key)) for key in _KINDS if isinstance(event, dict))
        yield from (f"$[?@.{k} == '{v}']{path}" for k, v in kinds if re.fullmatch(r"[\w.:-]+", str(v or "")))


def _texts_of(traffic: ModelTraffic) -> list[str]:
    """A structured answer may come as the arguments of a tool call."""
    return [
        " ".join([each.text, *(show(_unescaped(call.get("arguments"))) for call in each.tool_calls)])
        for each in traffic.replies
    ]


def _unescaped(arguments: object) -> object:
    return arguments if (value := parse(str(arguments))) is NOT_JSON else value


def _shared(first: str, second: str) -> int:
    return (Counter(words_of(first)) & Counter(words_of(second))).total()


def _fit(answer: str, traffic: ModelTraffic) -> float:
    """Give the F1 score of the answer's words against those of the best fitting reply."""
    texts, own = _texts_of(traffic), len(words_of(answer))
    scores = [2 * _shared(answer, text) / (own + len(words_of(text)) or 1) for text in texts]
    return max(scores[-1], EARLIER_REPLY * max(scores))
