"""Decides what the user says next: a written turn, or what a model that plays the user writes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.checks.json_values import unwrap
from promptreg_action.checks.sources import transcript
from promptreg_action.engine.jobs import Job
from promptreg_action.records import Answer, NoAnswer, Request

# Recordings hold these words, so an edit to them costs users a new recording.
_INSTRUCTIONS = """You are a person who is chatting with an assistant. You are not the assistant.

Your goal: {goal}

You will be shown the chat so far. Write only your next message, briefly, as a real person would type it. \
Answer what the assistant has asked. Make up no facts that your goal does not give you. \
If your goal has been met, or clearly cannot be, write only the word DONE."""
_DONE = re.compile(r"(?i:\W*done\W*)|(?s:.*[.!\n]\W*DONE\W*)")
_OWN_LABEL = re.compile(r"(?i)^(user|you):\s*")


class End(NamedTuple):
    """The user has nothing more to say."""

    is_cut_short: bool = False


def next_message(case: Job, queries: Sequence[str], answers: Sequence[str]) -> str | Job | End:
    """Give the next written message, or the job that asks the simulated user for one."""
    scenario = case.scenario
    if not (scenario and (script := scenario.script)):
        return End()
    if len(queries) <= len(script.later):
        return script.later[len(queries) - 1]
    if not (script.goal and scenario.user):
        return End()
    shown = [each for each in scenario.history if each["role"] in ("user", "assistant") and each["content"]]
    for query, answer in zip(queries, answers, strict=True):
        shown += (
            {"role": "user", "content": query},
            {"role": "assistant", "content": unwrap(answer) or "(no reply)"},
        )
    chat = (
        f"The chat so far, in which you are the user:\n\n{transcript(shown)}\n\nYour next message, or DONE:"
    )
    texts = {"system": _INSTRUCTIONS.format(goal=script.goal), "user": chat}
    # The model may be another vendor's, which has no need of anyone's secrets.
    messages = [{"role": role, "content": case.redactor.text(text)} for role, text in texts.items()]
    request = Request(messages, {})
    return Job(
        scenario.user, lambda: request, case.redactor, case.sample, case.oldest, is_reusable=_is_usable
    )


def message_in(reply: Answer | NoAnswer, case: Job, turns_so_far: int) -> str | End | NoAnswer:
    """Read the simulated user's reply. It is asked after the last turn too, to see if it had finished."""
    if isinstance(reply, NoAnswer):
        return replace(reply, reason=f"the simulated user failed: {reply.reason}")
    if not _is_usable(reply):
        problem = {"length": "was cut off by the token limit", "stop": "is empty"}.get(
            reply.finish, "was refused"
        )
        return NoAnswer(f"the simulated user failed: its message {problem}")
    if _DONE.fullmatch(text := _text_of(reply)):
        return End()
    assert case.scenario and case.scenario.script
    return End(is_cut_short=True) if turns_so_far >= case.scenario.script.max_turns else text


def _text_of(reply: Answer) -> str:
    return _OWN_LABEL.sub("", unwrap((reply.raw or reply).text).strip())


def _is_usable(reply: Answer) -> bool:
    return reply.finish == "stop" and bool(_text_of(reply))
