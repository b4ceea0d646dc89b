"""`promptreg replay`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.cli import output, setup
from promptreg_action.cli.recorded import Recorded
from promptreg_action.comparison.lookup import recorded_answer
from promptreg_action.comparison.replay import Explanation, Replay, Run
from promptreg_action.engine.traces.divergence import divergences
from promptreg_action.engine.traces.format import steps_of
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.traces import describe_divergence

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


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    with setup.open_store(repo, arguments) as store:
        runs = Recorded(repo, store, arguments)
        plan, index = runs.case(arguments.case, arguments.revision)
        recorded = recorded_answer(plan, index, runs.cache, of_baseline=True)
        with closing(Replay(plan, index, recorded, runs.cache)) as replay:
            if arguments.explain:
                explanation = replay.explain()
                trials = [
                    {"factor": t.factor, "changed": t.changed, "samples": t.samples}
                    for t in explanation.trials
                ]
                data = {"causes": explanation.causes, "trials": trials, "calls": replay.calls}
                lines = list(_explained(replay, explanation))
            else:
                again = replay.run(arguments.thaw)
                parts = divergences(recorded.trace, again.answer.trace)
                data = {
                    "identical": not parts,
                    "outcome": again.outcome,
                    "divergences": [p._asdict() for p in parts],
                    "trace": again.answer.trace,
                }
                lines = list(_replayed(replay, again, arguments.thaw))
    output.write_lines([_described("Recorded", replay.recorded), *lines], data, arguments.format)
    return 0


def _described(title: str, run: Run) -> Phrase:
    return Phrase(f"{title} ({run.outcome}): {{}}", run.answer.text or str(run.answer.tool_calls))


def _replayed(replay: Replay, again: Run, thawed: list[str]) -> Iterator[Phrase]:
    steps = steps_of(again.answer)
    if again is replay.recorded:
        yield Phrase("The run has no steps, so nothing was run. --thaw model asks again.")
        return
    yield _described("Replayed", again)
    live = [step["tool"] for step in steps if not step["frozen"]]
    yield Phrase(
        "{} frozen; live: {}.",
        count(len(steps) - len(live), "step"),
        listed(live or thawed or [Phrase("none")]),
    )
    parts = divergences(replay.recorded.answer.trace, again.answer.trace)
    yield from (Phrase("They diverge at {}", describe_divergence(part)) for part in parts)
    if not parts:
        yield Phrase("The two runs are identical.")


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
        for part in divergences(replay.recorded.answer.trace, trial.example.answer.trace)[:1]:
            yield Phrase("  {}", describe_divergence(part))
        yield _described("  Now", trial.example)
