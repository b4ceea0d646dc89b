"""Works out how a case ended, from the application's output and the model calls that it made."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptreg_action.checks.json_values import NOT_JSON, parse, show
from promptreg_action.protocols.base import ToolCall
from promptreg_action.records import Answer, Finish, NoAnswer, Step
from promptreg_action.subjects.application.session import Exchange
from promptreg_action.suite.passages import words_of

_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_OUTPUT_TOOL = re.compile("final_result.*|json")  # how pydantic-ai and the AI SDK get a structured answer
_APOLOGY = re.compile(
    r"(?i)sorry|apolog|can.?not|can.t|unable|not able|error|refus|try again|went wrong|policy"
)
_REFUSED = ("refused", "too_long")


def ending(exchanges: Sequence[Exchange], output: str | NoAnswer, seconds: float) -> Answer | NoAnswer:
    """A failed model call is the cause, whatever the application made of it, unless it is a side call.

    A side call, such as one for a chat's title, is one that the call which gave the answer did not wait for.
    """
    source = _source_of(output, exchanges) if isinstance(output, str) else None
    doubt = None
    for exchange, failure in failures(exchanges):
        if failure.refusal or source is None or exchange.ended < source.began:
            return failure
        if not failure.rejection:  # the server would reject it in production too
            doubt = doubt or failure.reason
    finish = _finish(exchanges, source, output if isinstance(output, str) else "")
    if isinstance(output, NoAnswer) and finish not in _REFUSED:
        return output
    replies = [(each, each.result) for each in exchanges if isinstance(each.result, Answer)]
    of_models = [reply for each, reply in replies if each.call.asks_a_model]
    counts = {name: [n for _, r in replies if (n := getattr(r, name)) is not None] for name in _TOKENS}
    if any(
        r.input_tokens is None and (r.text or r.tool_calls) and r.finish not in _REFUSED for r in of_models
    ):
        counts = {}  # a sum that leaves a call out would pass for the total
    spared = (r.seconds or 0 for each, r in replies if each.was_cached and not each.abandoned.is_set())
    return Answer(
        output if isinstance(output, str) else "",
        "stop" if finish == "tool_calls" else finish,
        seconds=seconds + sum(spared),
        steps=list(steps_of(exchanges)),
        doubt=doubt,
        model_version=of_models[0].model_version if of_models else None,
        created=min((reply.created for reply in of_models), default=0),  # as old as its oldest reply
        **{name: sum(numbers) for name, numbers in counts.items() if numbers},  # type: ignore[arg-type]
    )


def failures(exchanges: Sequence[Exchange]) -> Iterator[tuple[Exchange, NoAnswer]]:
    """List the failed calls that the application did not get past by sending the request again."""
    for n, exchange in enumerate(exchanges):
        if isinstance(result := exchange.result, NoAnswer) and (
            result.refusal or not exchange.call.is_a_probe
        ):
            call, later = exchange.call, (e.call for e in exchanges[n + 1 :] if isinstance(e.result, Answer))
            if result.rejection and _builds_on_a_reply(
                exchange
            ):  # it may send the whole conversation instead
                got_past = any(each.path == call.path for each in later)
            elif result.rejection:  # it may try other settings
                got_past = any(each.described["messages"] == call.described["messages"] for each in later)
            else:
                got_past = any(each.fingerprint == call.fingerprint for each in later)
            if not got_past:
                yield (
                    exchange,
                    replace(result, reason=f"the application's model call failed: {result.reason}"),
                )


def has_lost_stored_replies(exchanges: Sequence[Exchange]) -> bool:
    """Say whether the vendor seems to have forgotten a reply that came from our cache."""
    rejected = (e for e in exchanges if isinstance(e.result, NoAnswer) and e.result.rejection)
    return any(each.was_cached for each in exchanges) and any(map(_builds_on_a_reply, rejected))


def _builds_on_a_reply(exchange: Exchange) -> bool:
    return exchange.call.format.refers_to_stored_replies(exchange.call.body)


def _received(exchanges: Sequence[Exchange]) -> list[tuple[Exchange, Answer]]:
    """List the models' replies that reached the application."""
    return [
        (each, each.result.raw or each.result)
        for each in exchanges
        if each.call.asks_a_model and isinstance(each.result, Answer) and not each.abandoned.is_set()
    ]


def _tool_calls(reply: Answer) -> list[ToolCall]:
    return [ToolCall._make(each) for step in reply.steps for each in step.args]


def _source_of(output: str, exchanges: Sequence[Exchange]) -> Exchange | None:
    """Find the model's reply that holds most of the answer's words. Of equal ones, the first counts."""
    if len(exchanges) < 2 or not (words := set(words_of(output))):
        return None
    shares = {}
    for exchange, reply in _received(exchanges):
        if all(_OUTPUT_TOOL.fullmatch(call.name) for call in _tool_calls(reply)):
            written = words_of(" ".join([reply.text, *(show(call.arguments) for call in _tool_calls(reply))]))
            shares[exchange] = len(words.intersection(written)) / len(words)
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] >= 0.5 else None


def _finish(exchanges: Sequence[Exchange], source: Exchange | None, output: str) -> Finish:
    replies = _received(exchanges)
    if source:
        position = [each for each, _ in replies].index(source)
        while position + 1 < len(replies) and _is_continued(replies[position][1], replies[position + 1][0]):
            position += 1
        return replies[position][1].finish
    if not replies:
        return "stop"
    # The answer is the application's own wording. With other replies at hand, only an apology shows that
    # it was the last call that decided it.
    is_decisive = all(r.finish in _REFUSED or _tool_calls(r) for _, r in replies[:-1])
    return replies[-1][1].finish if is_decisive or not output or _APOLOGY.search(output) else "stop"


def _is_continued(reply: Answer, following: Exchange) -> bool:
    """Say whether the application sent a paused or cut-off reply back, for the model to go on."""
    said = (each["content"] for each in following.call.described["messages"] if each["role"] == "assistant")
    ending = reply.text.strip()[-20:]
    return reply.finish == "length" and (
        _builds_on_a_reply(following) or any(ending in text for text in said)
    )


def steps_of(exchanges: Sequence[Exchange]) -> Iterator[Step]:
    for n, exchange in enumerate(exchanges):
        call, result = exchange.call, exchange.result
        if not (isinstance(result, Answer) and result.steps) or call.describes_the_server:
            continue
        reply = result.raw or result
        response = {"text": reply.text, "tool_calls": reply.tool_calls} if call.asks_a_model else None
        yield Step("model", call.model, call.described, response, proxy=True)
        for each in _tool_calls(reply):
            # Some servers give every call the same id. Its result is then the last in the next request.
            later = (dict(other.call.format.results(other.call.body)) for other in exchanges[n + 1 :])
            text = next((results[each.id] for results in later if each.id in results), None)
            if text is not None or not _OUTPUT_TOOL.fullmatch(each.name):
                value = text if text is None or parse(text) is NOT_JSON else parse(text)
                yield Step("tool", each.name, each.arguments, value, proxy=True)
