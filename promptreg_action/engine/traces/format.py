"""Builds a trace, in the format that docs/traces.md describes."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from promptreg_action.digest import digest
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.records import Answer, Request, Step, Turn

FORMAT_VERSION = 1
KINDS = ("retrieval", "tool", "clock", "model")
INPUTS = KINDS[:3]  # what a check freezes; the model is what is being tested
Trace = dict[str, Any]
_STEP_FIELDS = (
    "index",
    "kind",
    "tool",
    "args",
    "response",
    "response_hash",
    "error",
    "frozen",
    "redacted",
    "created",
)


def short_hash(value: object) -> str:
    return digest(value)[:16]


def build_trace(
    request: Request, answer: Answer, model: str, params: Mapping[str, Any], redactor: Redactor
) -> Trace:
    steps = [_step(n, step, request, answer.created, redactor) for n, step in enumerate(answer.steps, 1)]
    fragments = request.fragments()
    return {
        "format": FORMAT_VERSION,
        "run_id": secrets.token_hex(8),
        "model": redactor.value({"name": model, "version": answer.model_version, "params": dict(params)}),
        "prompt": {
            "template_hash": short_hash(fragments),
            "assembled": redactor.value(request.messages),
            "tools": request.tools,
            "fragments": fragments,
        },
        "retrieval": [
            document for step in steps if step.kind == "retrieval" for document in _documents(step)
        ],
        "steps": list(map(_record, steps)),
        "output": redactor.value({"text": answer.text, "tool_calls": answer.tool_calls}),
        **({"turns": redactor.value([turn._asdict() for turn in answer.turns])} if answer.turns else {}),
    }


def reported_step(reported: dict[str, Any]) -> Step:
    """Read a step as a worker reported it. Any field may be missing."""
    kind = reported["kind"] if reported.get("kind") in KINDS else "tool"
    return Step(
        kind,
        str(reported.get("tool", kind)),
        reported.get("args", {}),
        reported.get("response"),
        error=str(reported["error"]) if reported.get("error") else None,
        frozen=bool(reported.get("frozen")),
    )


def steps_in(trace: Trace) -> list[Step]:
    return [
        Step(**{name: record[name] for name in _STEP_FIELDS}, proxy=bool(record.get("proxy")))
        for record in trace["steps"]
    ]


def turns_in(trace: Trace) -> list[Turn]:
    return [Turn._make(map(record.get, Turn._fields)) for record in trace.get("turns", ())]


def _record(step: Step) -> dict[str, Any]:
    return {name: getattr(step, name) for name in (*_STEP_FIELDS, *["proxy"] * step.proxy)}


def _step(index: int, raw: Step, request: Request, now: float, redactor: Redactor) -> Step:
    tool, args, response = redactor.value([raw.tool, raw.args, raw.response])
    replayed = (each for each in request.frozen if (each.call, each.response) == (raw.call, raw.response))
    source = next(replayed, None) if raw.frozen else None
    return Step(
        raw.kind,
        tool,
        args,
        response,
        error=raw.error and redactor.text(raw.error),
        frozen=source is not None,
        proxy=raw.proxy,
        index=index,
        response_hash=short_hash(response),
        redacted=(tool, args, response) != (raw.tool, raw.args, raw.response),
        created=source.created if source else round(now, 3),  # a replayed response keeps its age
    )


def _documents(step: Step) -> Iterable[dict[str, Any]]:
    for rank, found in enumerate(step.response if isinstance(step.response, list) else (), 1):
        fields = found if isinstance(found, dict) else {"text": found}
        content = next((fields[key] for key in ("text", "content", "page_content") if key in fields), None)
        content_hash = short_hash(
            {k: v for k, v in fields.items() if k != "score"} if content is None else content
        )
        yield {
            "step": step.index,
            "doc_id": fields.get("doc_id", fields.get("id", content_hash)),
            "content_hash": content_hash,
            "score": fields.get("score"),
            "rank": rank,
        }


def replayable(steps: Sequence[Step], kinds: Sequence[str]) -> tuple[Step, ...]:
    """A redacted response is not the whole one, and an exception cannot be raised again as it was."""
    return tuple(step for step in steps if step.kind in kinds and not (step.redacted or step.error))


def shape_problem(trace: Any) -> str | None:
    """Say why a trace from a file cannot be read."""
    if not isinstance(trace, dict) or "format" not in trace:
        return "it is not a trace"
    if trace["format"] != FORMAT_VERSION:
        return f"it has format {trace['format']}, and this promptreg reads {FORMAT_VERSION}"
    is_whole = _has_the_shape(trace) and _has_turns(trace.get("turns", []))
    return None if is_whole else "a field is missing or of the wrong type"


_SHAPE = {
    "run_id": str,
    "model": {"name": str, "version": object, "params": dict},
    "prompt": {
        "template_hash": str,
        "assembled": [{"role": str}],
        "tools": list,
        "fragments": [{"path": str, "hash": object}],
    },
    "retrieval": [{"step": int, "doc_id": object, "content_hash": str, "score": object, "rank": int}],
    "steps": [
        {"index": int, "kind": str, "tool": str, "frozen": bool, "redacted": bool, "created": int | float}
        | dict.fromkeys(("args", "response", "response_hash", "error"), object)
    ],
    "output": {"text": str, "tool_calls": list},
}


def shape_test(shape: Any) -> Callable[[Any], bool]:
    """A shape is a type, a list of one shape, or a dict of shapes. Every cached answer is tested."""
    if isinstance(shape, list):
        item_fits = shape_test(shape[0])
        return lambda value: isinstance(value, list) and all(map(item_fits, value))
    if not isinstance(shape, dict):
        return lambda value: isinstance(value, shape)
    plain = [(key, kind) for key, kind in shape.items() if not isinstance(kind, dict | list)]
    nested = [(key, shape_test(inner)) for key, inner in shape.items() if isinstance(inner, dict | list)]

    def fits(value: Any) -> bool:
        if not (isinstance(value, dict) and value.keys() >= shape.keys()):
            return False
        for key, kind in plain:
            if not isinstance(value[key], kind):
                return False
        return all(test(value[key]) for key, test in nested)

    return fits


_has_the_shape = shape_test(_SHAPE)
_has_turns = shape_test([{"query": str, "text": str, "tool_calls": list, "finish": str, "steps": int}])
