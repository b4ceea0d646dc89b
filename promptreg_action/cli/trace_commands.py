"""`promptreg replay` and `promptreg trace`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from promptreg_action.analysis.replay import Explanation, Replay, Run
from promptreg_action.checks.json_values import show
from promptreg_action.cli import output
from promptreg_action.commands import traces
from promptreg_action.commands.workspace import Workspace
from promptreg_action.engine.traces.divergence import Divergence, divergences
from promptreg_action.engine.traces.format import Trace, steps_in
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.traces import describe_divergence
from promptreg_action.text import clip

LINE_LENGTH = 300
_CAUSES = {
    "prompt": "the prompt",
    "model": "the model's settings",
    "retrieval": "what is retrieved",
    "tools": "a tool's response",
    "clock": "the clock",
    "code": "the provider's code or files",
    "variance": "the model's own variance",
    "together": "the changed inputs together",
}


def replay(work: Workspace, arguments: Namespace) -> int:
    data: dict[str, object]
    with closing(traces.replay(work, arguments.case, arguments.revision)) as run:
        if arguments.explain:
            explanation = run.explain()
            trials = [
                {"factor": t.factor, "changed": t.changed, "samples": t.samples} for t in explanation.trials
            ]
            data = {"causes": explanation.causes, "trials": trials, "calls": run.calls}
            lines = list(_explained(run, explanation))
        else:
            again = run.run(arguments.thaw)
            parts = divergences(run.recorded.answer.trace(), new_trace := again.answer.trace())
            found = [part._asdict() for part in parts]
            data = {
                "identical": not parts,
                "outcome": again.outcome,
                "divergences": found,
                "trace": new_trace,
            }
            lines = (
                list(_replayed(again, arguments.thaw, parts)) if again.answer.steps or arguments.thaw else []
            )
            lines = lines or [
                Phrase("The run has no steps, so nothing was run. --thaw model sends it again.")
            ]
    return output.write_lines([_described("Recorded", run.recorded), *lines], data, arguments.format)


def trace(work: Workspace, arguments: Namespace) -> int:
    if len(arguments.runs) != (1 if arguments.action == "show" else 2):
        problem = "`trace show` takes one run, and `trace diff` two"
        raise UserError(problem, "For example: trace diff CASE@HEAD CASE")
    found = [traces.trace(work, name) for name in arguments.runs]
    if arguments.action == "show":
        return output.write_lines(_shown(found[0]), found[0], arguments.format, schema=False)
    parts = divergences(*found)
    return output.write_lines(
        _diverging(parts), {"divergences": [p._asdict() for p in parts]}, arguments.format
    )


def _diverging(parts: list[Divergence]) -> list[Phrase]:
    lines = [Phrase("They diverge at {}", describe_divergence(part)) for part in parts]
    return lines or [Phrase("The two runs are identical.")]


def _described(title: str, run: Run) -> Phrase:
    return Phrase(f"{title} ({run.outcome}): {{}}", run.answer.text or str(run.answer.tool_calls))


def _replayed(again: Run, thawed: list[str], parts: list[Divergence]) -> Iterator[Phrase]:
    yield _described("Replayed", again)
    live = [step.tool for step in again.answer.steps if not step.frozen]
    frozen = count(len(again.answer.steps) - len(live), "step")
    yield Phrase("{} frozen; live: {}.", frozen, listed(live or thawed or [Phrase("none")]))
    yield from _diverging(parts)


def _explained(replay: Replay, explanation: Explanation) -> Iterator[Phrase]:
    measure = "outcome" if explanation.by_outcome else "answer"
    for trial in explanation.trials:
        freed = "the model alone" if trial.factor == "variance" else _CAUSES[trial.factor]
        yield Phrase(
            f"  With {freed} set free, the {measure} changed in {{}} of {{}} runs.",
            trial.changed,
            trial.samples,
        )
    if explanation.unchanged:
        yield Phrase(f"  The same as when it was recorded: {', '.join(explanation.unchanged)}.")
    if not explanation.causes:
        yield Phrase("Nothing changes the answer: the recorded run still holds.")
    for trial in (trial for trial in explanation.trials if trial.factor in explanation.causes):
        yield Phrase(f"Cause: {_CAUSES[trial.factor]}.")
        for part in divergences(replay.recorded.answer.trace(), trial.example.answer.trace())[:1]:
            yield Phrase("  {}", describe_divergence(part))
        yield _described("  Now", trial.example)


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
    for step in steps_in(trace):
        marks = "".join(f" ({mark})" for mark in ("frozen", "redacted") if getattr(step, mark))
        yield Phrase(f"step {step.index:<3} {{}} {{}}{marks} {{}}", step.kind, step.tool, short(step.args))
        documents = [each for each in trace["retrieval"] if each["step"] == step.index]
        for each in documents:
            yield Phrase(
                "         {}. {}, score {}, {}",
                each["rank"],
                short(each["doc_id"]),
                short(each["score"]),
                each["content_hash"],
            )
        if not documents:
            yield Phrase("         -> {}", short(step.error or step.response))
    yield Phrase("output   {}", short(trace["output"]["tool_calls"] or trace["output"]["text"]))
