"""Plays a prompt's conversations and tool loops. Each model call is a job of its own, and is cached alone."""

import json
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from promptreg_action.checks.calls import calls_in
from promptreg_action.engine.jobs import Job, Scenario
from promptreg_action.engine.scheduler import finished
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer, Request, Step, added_up, conversation_of
from promptreg_action.subjects.simulated_user import End, message_in, next_message

MOST_STEPS = 10  # model calls in one turn
NOT_RUN = "This tool was not run."  # no API goes on after a call that has no result
Result = Answer | NoAnswer
_Messages = list[dict[str, Any]]


def play_all(cases: Sequence[Job], results: Callable[[list[Job]], Sequence[Result]]) -> list[Result]:
    """Advance every dialogue by one call at a time, so that their calls are sent together."""
    dialogues = {n: _Dialogue(case, case.scenario).play() for n, case in enumerate(cases) if case.scenario}
    waiting = {n: next(dialogues[n]) if n in dialogues else case for n, case in enumerate(cases)}
    ended: dict[int, Result] = {}
    while waiting:
        for n, result in zip(list(waiting), results(list(waiting.values())), strict=True):
            try:
                if n not in dialogues:
                    raise StopIteration(result)
                waiting[n] = dialogues[n].send(result)
            except StopIteration as end:
                ended[n] = end.value
                del waiting[n]
    return [ended[n] for n in range(len(cases))]


def most_calls(scenario: Scenario | None) -> int:
    """Estimate a run's calls from above, with one round of tool calls in each turn."""
    script = scenario and scenario.script
    turns = (script.max_turns if script.goal else 1 + len(script.later)) if script else 1
    return turns * (1 + bool(scenario and scenario.stubs) + bool(script and script.goal))


class _Dialogue:
    def __init__(self, case: Job, scenario: Scenario) -> None:
        self._case, self._scenario = case, scenario
        self._history = list(scenario.history)
        self._limits: dict[int, str] = {}
        taken = {call["id"] for message in self._history for call in message.get("tool_calls", ())}
        self._ids = (name for n in count(1) if (name := f"call{n:05}") not in taken)
        self._last: tuple[Job, Answer] | None = None

    def play(self) -> Generator[Job, Result, Result]:
        queries, answers, request = [self._scenario.query], list[Answer](), self._case.render()
        while True:
            if isinstance(answer := (yield from self._turn(request, queries)), NoAnswer):
                return answer
            answers.append(answer)
            texts = [each.text for each in answers]
            message: str | Job | End | NoAnswer
            message = End() if answer.finish == "too_long" else next_message(self._case, queries, texts)
            if isinstance(message, Job):
                message = message_in((yield message), self._case, len(queries))
            if isinstance(message, NoAnswer):
                return message
            if isinstance(message, End):
                self._limits |= {len(queries): "turns"} if message.is_cut_short else {}
                return self._whole(queries, answers)
            queries.append(message)
            try:
                request = self._scenario.render(list(self._history), message)
            except UserError as error:
                return NoAnswer(self._case.redactor.text(f"in turn {len(queries)}, {error}"))

    def _turn(self, request: Request, queries: list[str]) -> Generator[Job, Result, Result]:
        """Ask the model again for as long as it calls only tools that have a stub."""
        replies: list[Answer] = []
        said: _Messages = []
        while True:
            job = self._job(replace(request, messages=[*request.messages, *said]))
            if isinstance(result := (yield job), NoAnswer):
                return result
            self._last, reply = (job, result), result.raw or result
            calls, stubs = calls_in(reply.tool_calls, None), self._scenario.stubs
            steps = [
                Step("tool", call.name, call.arguments, stubs.get(call.name), proxy=True) for call in calls
            ]
            goes_on = calls and all(call.name in stubs and isinstance(call.arguments, dict) for call in calls)
            is_plain = not (goes_on or replies)
            replies.append(reply if is_plain else replace(reply, steps=[*reply.steps, *steps]))
            said += self._messages_for(reply, steps)
            if goes_on and len(replies) == MOST_STEPS:
                self._limits[len(queries)] = "steps"
            elif goes_on:
                continue
            self._history += {"role": "user", "content": queries[-1]}, *said
            return added_up(replies)

    def _job(self, request: Request) -> Job:
        # An answer that was stored without its secrets cannot be sent back to the model.
        return replace(self._case, render=lambda: request, scenario=None, check_hashes=lambda: ["a dialogue"])

    def _messages_for(self, reply: Answer, steps: list[Step]) -> _Messages:
        if not steps:
            return [{"role": "assistant", "content": reply.text if reply.text.strip() else "(no reply)"}]
        ids, stubs = [next(self._ids) for _ in steps], self._scenario.stubs
        calls = [
            {
                "id": name,
                "type": "function",
                "function": {"name": step.tool, "arguments": _as_arguments(step.args)},
            }
            for name, step in zip(ids, steps, strict=True)
        ]
        results = (
            {"role": "tool", "content": _as_text(stubs.get(step.tool, NOT_RUN)), "tool_call_id": name}
            for name, step in zip(ids, steps, strict=True)
        )
        return [{"role": "assistant", "content": reply.text or None, "tool_calls": calls}, *results]

    def _whole(self, queries: list[str], answers: list[Answer]) -> Answer:
        """The trace is that of the last request, which holds all the others."""
        assert self._last
        job, last = self._last
        if not (self._scenario.script or self._limits or answers[0].proxied("tool")):
            return last
        is_conversation = self._scenario.script or self._limits
        whole = conversation_of(queries, answers, self._limits) if is_conversation else answers[0]
        return replace(finished(replace(whole, outcomes={}), job), run_id=last.run_id)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_arguments(written: Any) -> str:
    return _as_text(written if isinstance(written, dict) else {})
