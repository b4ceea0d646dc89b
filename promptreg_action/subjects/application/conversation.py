"""One run of a case on an application: what it is given in each turn, and what came of it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from promptreg_action.engine.jobs import Job
from promptreg_action.engine.model_calls import Gateway
from promptreg_action.records import Answer, NoAnswer, Request, conversation_of
from promptreg_action.subjects.application.exchanges import ending
from promptreg_action.subjects.application.masking import Mask
from promptreg_action.subjects.application.session import Exchange
from promptreg_action.subjects.simulated_user import End, message_in, next_message


def query_of(request: Request) -> str:
    return str(request.messages[-1]["content"])


class _Reply(NamedTuple):
    output: str | NoAnswer
    seconds: float
    exchanges: int  # how many model calls the run had begun by then


class Conversation:
    """A case with a single query is a conversation of one turn, whose answer has no `turns`."""

    def __init__(self, case: Job, gateway: Gateway) -> None:
        self.requests: list[Request] = []
        self._case, self._gateway = case, gateway
        self._has_turns = bool(case.scenario and case.scenario.script)
        self._replies: list[_Reply] = []
        self._end: End | NoAnswer = End()

    @property
    def turn(self) -> int | None:
        return len(self.requests) if self._has_turns else None

    def next_request(self, mask: Mask) -> Request | None:
        """Give the next turn's request, or None if the user is done or the application has failed."""
        if not self.requests:
            self.requests.append(self._case.request())
            return self.requests[0]
        outputs = [each.output for each in self._replies if isinstance(each.output, str)]
        if not self._case.scenario or len(outputs) < len(self._replies):
            return None
        queries = [mask.in_text(query_of(each)) for each in self.requests]
        message: str | Job | End | NoAnswer = next_message(
            self._case, queries, list(map(mask.in_text, outputs))
        )
        if isinstance(message, Job):
            message = message_in(self._gateway.answer_of_the_user(message), self._case, len(queries))
        if not isinstance(message, str):
            self._end = message
            return None
        history = [*self.requests[-1].messages, {"role": "assistant", "content": outputs[-1]}]
        self.requests.append(self._case.scenario.render(history, mask.with_the_session(message)))
        return self.requests[-1]

    def note(self, output: str | NoAnswer, seconds: float, exchanges_so_far: int) -> None:
        self._replies.append(_Reply(output, seconds, exchanges_so_far))

    def exchanges_by_turn(self, exchanges: Sequence[Exchange]) -> Iterator[tuple[str, Sequence[Exchange]]]:
        limits = [0, *(each.exchanges for each in self._replies[:-1]), len(exchanges)]
        slices = (exchanges[start:end] for start, end in pairwise(limits))
        return zip(map(query_of, self.requests), slices, strict=True)

    def result(self, exchanges: Sequence[Exchange], mask: Mask) -> Answer | NoAnswer:
        """Call it once the session has ended, since a model call may outlast its turn."""
        queries, answers = list[str](), list[Answer]()
        for (output, seconds, _), (query, own) in zip(
            self._replies, self.exchanges_by_turn(exchanges), strict=True
        ):
            answer = ending(own, mask.in_text(output) if isinstance(output, str) else output, seconds)
            if isinstance(answer, NoAnswer) or not self._has_turns:
                return answer
            queries.append(mask.in_text(query))
            answers.append(answer)
        if isinstance(self._end, NoAnswer):
            return self._end
        return conversation_of(queries, answers, {len(queries): "turns"} if self._end.is_cut_short else {})
