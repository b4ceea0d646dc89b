"""`promptreg trace`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.checks.json_values import show
from promptreg_action.cli import output, setup
from promptreg_action.cli.recorded import Recorded
from promptreg_action.comparison.lookup import recorded_answer
from promptreg_action.engine.traces.divergence import divergences
from promptreg_action.engine.traces.format import Trace, shape_problem
from promptreg_action.errors import Place, UserError
from promptreg_action.phrase import Phrase
from promptreg_action.report.traces import describe_divergence
from promptreg_action.suite.documents import parse_json, plain
from promptreg_action.suite.files import decode
from promptreg_action.text import clip

LINE_LENGTH = 300


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.runs) != (1 if arguments.action == "show" else 2):
        raise UserError(
            "`trace show` takes one run, and `trace diff` two", "For example: trace diff CASE@HEAD CASE"
        )
    traces = [_trace(name, arguments) for name in arguments.runs]
    if arguments.action == "show":
        output.write_lines(list(_shown(traces[0])), traces[0], arguments.format, schema=False)
        return 0
    parts = divergences(*traces)
    lines = [Phrase("They diverge at {}", describe_divergence(part)) for part in parts] or [
        Phrase("The two runs are identical.")
    ]
    output.write_lines(lines, {"divergences": [part._asdict() for part in parts]}, arguments.format)
    return 0


def _trace(name: str, arguments: argparse.Namespace) -> Trace:
    if name.endswith(".json"):
        return _from_file(name)
    repo = Repository(Path.cwd())
    with setup.open_store(repo, arguments) as store:
        runs = Recorded(repo, store, arguments)
        if re.fullmatch("[0-9a-f]{16}", name) and (trace := runs.cache.trace(name)):
            return trace
        case, _, revision = name.partition("@")
        plan, index = runs.case(case, revision or None)
        return dict(recorded_answer(plan, index, runs.cache, of_baseline=bool(revision)).trace)


def _from_file(path: str) -> Trace:
    try:
        trace = plain(parse_json(decode(Path(path).read_bytes(), path), path))
    except OSError as error:
        raise UserError(f"cannot read '{path}': {error.strerror}", "Check the path.") from error
    if problem := shape_problem(trace):
        raise UserError(problem, "Write one with `promptreg trace show CASE --format json`.", Place(path))
    return dict(trace)


def _shown(trace: Trace) -> Iterator[Phrase]:
    def short(value: object) -> str:
        return clip(show(value), LINE_LENGTH)

    model, prompt = trace["model"], trace["prompt"]
    yield Phrase("run      {}", trace["run_id"])
    yield Phrase("model    {} {} {}", model["name"], str(model["version"] or "-"), short(model["params"]))
    yield from (
        Phrase("fragment {} {}", each["path"], str(each["hash"])[:12]) for each in prompt["fragments"]
    )
    yield from (
        Phrase("message  {}: {}", each["role"], short(each.get("content"))) for each in prompt["assembled"]
    )
    for step in trace["steps"]:
        marks = "".join(f" ({mark})" for mark in ("frozen", "redacted") if step[mark])
        yield Phrase(
            f"step {step['index']:<3} {{}} {{}}{marks} {{}}", step["kind"], step["tool"], short(step["args"])
        )
        documents = [each for each in trace["retrieval"] if each["step"] == step["index"]]
        for each in documents:
            yield Phrase(
                "         {}. {}, score {}, {}",
                each["rank"],
                short(each["doc_id"]),
                short(each["score"]),
                each["content_hash"],
            )
        if not documents:
            yield Phrase("         -> {}", short(step["error"] or step["response"]))
    yield Phrase("output   {}", short(trace["output"]["tool_calls"] or trace["output"]["text"]))
