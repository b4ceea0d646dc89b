"""Finds where two traces diverge."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from promptreg_action.engine.traces.format import Trace, steps_in
from promptreg_action.records import Step

CONTEXT = 12
LONGEST_SHOWN = 80


class Divergence(NamedTuple):
    """A divergence is one point at which two traces differ."""

    at: str  # prompt, model, retrieval, step or output
    what: str  # in our own words
    step: int | None
    name: str  # of the fragment or tool
    before: str
    after: str


def divergences(first: Trace, second: Trace) -> list[Divergence]:
    """List the divergences in the request, and then the first one in the run itself."""
    found = [*_of_the_prompt(first["prompt"], second["prompt"])]
    if first["model"] != second["model"]:
        found.append(
            Divergence("model", "model settings", None, "", *short_diff(first["model"], second["model"]))
        )
    old, new = steps_in(first), steps_in(second)
    pairs = zip_longest(_unmatched(old, new), _unmatched(new, old))
    steps = (_of_a_step(a, b, first, second, bool(found)) for a, b in pairs)
    if step := next(filter(None, steps), None):
        found.append(step)
    elif first["output"] != second["output"]:
        outputs = (trace["output"]["tool_calls"] or trace["output"]["text"] for trace in (first, second))
        found.append(
            Divergence(
                "output", "the output" if found else "only the output", None, "", *short_diff(*outputs)
            )
        )
    return found


def _unmatched(steps: list[Step], others: list[Step]) -> Iterator[Step]:
    """Calls that an application makes at the same time reach the proxy in any order."""
    content = attrgetter("tool", "args", "response")
    left = [content(step) for step in others if step.proxy]
    for step in steps:
        if content(step) in left:
            left.remove(content(step))
        else:
            yield step


def _of_the_prompt(first: dict[str, Any], second: dict[str, Any]) -> Iterator[Divergence]:
    if (first["assembled"], first["tools"]) != (second["assembled"], second["tools"]):
        changed = [fragment["path"] for fragment in second["fragments"] if fragment not in first["fragments"]]
        pairs = zip_longest(*([*(m.get("content") for m in p["assembled"]), p] for p in (first, second)))
        texts = next(pair for pair in pairs if pair[0] != pair[1])
        what = "prompt fragment" if changed else "the assembled prompt"
        yield Divergence("prompt", what, None, ", ".join(changed), *short_diff(*texts))


def _of_a_step(
    old: Step | None, new: Step | None, first: Trace, second: Trace, request_differs: bool
) -> Divergence | None:
    step = new or old
    assert step
    index, tool = step.index, step.tool
    if old is None or new is None or (old.kind, old.tool) != (new.kind, new.tool):
        return Divergence(
            "step", f"step {index}'s tool", index, "", *(s.tool if s else "" for s in (old, new))
        )
    # A model call is given the prompt and settings, whose difference has been named already.
    if old.args != new.args and not (request_differs and step.kind == "model"):
        return Divergence("step", f"step {index}'s arguments", index, tool, *short_diff(old.args, new.args))
    if step.kind == "retrieval":
        before, after = ([d for d in trace["retrieval"] if d["step"] == index] for trace in (first, second))
        ids = [[str(document["doc_id"]) for document in each] for each in (before, after)]
        if ids[0] != ids[1]:
            what = "retrieval order" if sorted(ids[0]) == sorted(ids[1]) else "retrieval set"
            return Divergence(
                "retrieval", what, index, tool, *(", ".join(each)[:LONGEST_SHOWN] for each in ids)
            )
        edited = [
            n
            for n, (a, b) in enumerate(zip(before, after, strict=True))
            if a["content_hash"] != b["content_hash"]
        ]
        if edited:
            texts = (each.response[edited[0]] for each in (old, new))
            return Divergence("retrieval", "retrieved content", index, tool, *short_diff(*texts))
        if before:  # only the scores can differ
            return None
    if (old.response, old.error) != (new.response, new.error):
        responses = (each.error or each.response for each in (old, new))
        return Divergence("step", f"step {index}'s response", index, tool, *short_diff(*responses))
    return None


def shared_start(first: str, second: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def short_diff(*values: Any, longest: int = LONGEST_SHOWN) -> tuple[str, str]:
    """Give the stretch that differs, with a little on each side."""
    texts = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
    start = shared_start(*texts)
    shared_end = shared_start(*(text[start:][::-1] for text in texts))
    start = max(0, start - CONTEXT)

    def stretch(text: str) -> str:
        end = min(len(text) - shared_end + CONTEXT, start + longest)
        return f"{'...' * bool(start)}{text[start:end]}{'...' * (end < len(text))}"

    return stretch(texts[0]), stretch(texts[1])
