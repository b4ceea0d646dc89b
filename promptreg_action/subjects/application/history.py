"""Compares each run of a case with the earlier runs of the same case on the same files."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from promptreg_action.digest import digest
from promptreg_action.engine.jobs import Job
from promptreg_action.engine.model_calls import Gateway
from promptreg_action.engine.scheduler import NOT_RECORDED
from promptreg_action.engine.traces.divergence import short_diff
from promptreg_action.engine.traces.volatility import unsteady_text
from promptreg_action.records import Answer, NoAnswer, Step
from promptreg_action.subjects.application.session import Exchange

RUNS_COMPARED_WITH_THE_LAST_CHECK = 10
MISSES_EXPLAINED = 3
_NOT_A_SAMPLE = NoAnswer("the application skipped the model calls that it made for this case before")


def input_of(job: Job) -> str:
    request = job.request()
    return digest([request.messages, request.vars, *(job.scenario.identity() if job.scenario else ())])


def model_steps(answer: Answer) -> list[Step]:
    """List the calls that a model answered in words, as opposed to embeddings and the like."""
    return [step for step in answer.proxied("model") if step.response is not None]


def skips_calls(earlier: Answer, later: Answer) -> bool:
    """Say whether the later run made none of the earlier one's calls, or not the one that gave the answer."""
    old, new = model_steps(earlier), model_steps(later)
    if not new:
        return bool(old)

    def give_the_answer(steps: list[Step]) -> bool:
        return any((text := step.response["text"].strip()) and text in later.text for step in steps)

    is_a_subset = len(new) < len(old) and all(any(step.args == each.args for each in old) for step in new)
    return is_a_subset and later.text == earlier.text and give_the_answer(old) and not give_the_answer(new)


class History:
    """This remembers how each case ran before."""

    def __init__(self) -> None:
        self.most_calls = 0  # in one run
        self.skipped: set[str] = set()  # the inputs of cases that skipped their calls
        self.unsteady: str | None = None  # text that it sent differently in the last check
        self.used_released_keys = False
        self._first: dict[str, Answer] = {}
        self._misses = 0

    def checked(self, job: Job, answer: Answer, last_check: Callable[[], Answer | None]) -> Answer | NoAnswer:
        """Return the answer, unless it is only a copy of an earlier sample."""
        self.most_calls = max(self.most_calls, len(answer.proxied("model")))
        if (first := self._first.setdefault(case := input_of(job), answer)) is not answer:
            if skips_calls(first, answer):
                self.skipped.add(case)
                return _NOT_A_SAMPLE
            return answer
        is_compared = len(self._first) <= RUNS_COMPARED_WITH_THE_LAST_CHECK or not model_steps(answer)
        if earlier := last_check() if is_compared else None:
            self.unsteady = self.unsteady or unsteady_text(earlier, answer)
            if earlier.text == answer.text and skips_calls(earlier, answer):
                self.skipped.add(case)
        return answer

    def note_exchanges(
        self, result: Answer | NoAnswer, query: str, exchanges: Sequence[Exchange], gateway: Gateway
    ) -> Answer | NoAnswer:
        """Return the result. If a recording lacks one of the first few requests, it says why."""
        self.used_released_keys |= any(each.was_found_by_released_key for each in exchanges)
        missed = (e for e in exchanges if isinstance(e.result, NoAnswer) and e.result.reason == NOT_RECORDED)
        if isinstance(result, Answer) or not (miss := next(missed, None)) or self._misses >= MISSES_EXPLAINED:
            return result
        self._misses += 1
        return replace(result, reason=result.reason + _why_not_recorded(miss, query, gateway))


def _why_not_recorded(miss: Exchange, query: str, gateway: Gateway) -> str:
    call = miss.call
    if not (call.is_stateless or call.describes_the_server):
        return f", since {call.method} {call.path} depends on what the server holds"
    sent = [message["content"] for message in call.described["messages"]]
    differences = []
    for name, *messages in gateway.recorded_requests(miss.upstream):
        is_of_this_case = any(query in each["content"] for each in messages)
        if is_of_this_case and name["content"].startswith(f"{call.path} ") and len(messages) == len(sent):
            pairs = zip((each["content"] for each in messages), sent, strict=True)
            differences.append([short_diff(*pair) for pair in pairs if pair[0] != pair[1]])
    if not differences:
        return ""
    if not (nearest := min(differences, key=lambda found: (len(found), len(str(found))))):
        return ", which has the same messages with other tools, settings or headers, or for another sample"
    return ", whose nearest request differs: {!r} -> {!r}".format(*nearest[0])
