"""The model calls that an application makes for one case, and the trace that follows from them."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from promptreg_action.checks.json_values import NOT_JSON, parse
from promptreg_action.providers.apps.upstream import Incoming, Upstream
from promptreg_action.providers.apps.wire import (
    ToolCall,
    described,
    refers_to_stored_replies,
    results_in_request,
)
from promptreg_action.providers.base import ModelCalls
from promptreg_action.providers.client import HttpReply
from promptreg_action.records import Answer, NoAnswer, Step

_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_OUTPUT_TOOL = re.compile("final_result.*|json")  # how pydantic-ai and the AI SDK get a structured answer


class _Exchange(NamedTuple):
    call: Incoming
    asks_a_model: bool
    result: Answer | NoAnswer
    was_cached: bool


class Session:
    def __init__(self, calls: ModelCalls) -> None:
        self._calls = calls
        self._occurrences: Counter[str] = Counter()
        self._exchanges: list[asyncio.Task[tuple[_Exchange, HttpReply]]] = []

    async def handle(self, upstream: Upstream, call: Incoming) -> HttpReply:
        # A task of its own: if the application hangs up, the reply has still been paid for.
        self._exchanges.append(task := asyncio.ensure_future(self._exchange(upstream, call)))
        return (await asyncio.shield(task))[1]

    async def _exchange(self, upstream: Upstream, call: Incoming) -> tuple[_Exchange, HttpReply]:
        replies: list[HttpReply] = []
        request = None
        if upstream.is_stateless(call):
            self._occurrences[name := call.fingerprint] += 1
            request = upstream.as_request(call, self._occurrences[name])
        send = partial(upstream.send, call, replies)
        result, was_cached = await self._calls.result(upstream, request, send, is_paid=call.method == "POST")
        if isinstance(result, NoAnswer) and not (replies and replies[-1].status >= 400):
            error = {
                "type": "error",
                "error": {"type": "api_error", "message": f"promptreg: {result.reason}"},
            }
            replies = [_reply(502 if result.outage else 400, "application/json", json.dumps(error))]
        elif isinstance(result, Answer) and not replies:
            stored = (result.raw or result).steps[0].response
            replies = [_reply(stored["status"], stored["type"], stored["text"])]
        return _Exchange(call, upstream.asks_a_model(call), result, was_cached), replies[-1]

    async def end(self, seconds: float) -> None:
        """Waits for calls that the application made and did not wait for."""
        if self._exchanges:
            for late in (await asyncio.wait(self._exchanges, timeout=seconds))[1]:
                late.cancel()
                self._exchanges.remove(late)

    @property
    def _done(self) -> list[_Exchange]:
        return [task.result()[0] for task in self._exchanges]

    @property
    def error(self) -> NoAnswer | None:
        """The first failure that the application did not get past by sending the request again."""
        done = self._done
        for n, (call, _, result, _) in enumerate(done):
            if isinstance(result, NoAnswer):
                # After a rejection, it may try other settings.
                part = (lambda each: described(each.body)["messages"]) if result.rejection else _whole
                later = (each.call for each in done[n + 1 :] if isinstance(each.result, Answer))
                if part(call) not in map(part, later):
                    return replace(result, reason=f"the application's model call failed: {result.reason}")
        return None

    @property
    def has_lost_stored_replies(self) -> bool:
        """Whether the vendor seems to have forgotten a reply that came from our cache."""
        rejected = (e.call.body for e in self._done if isinstance(e.result, NoAnswer) and e.result.rejection)
        return any(each.was_cached for each in self._done) and any(map(refers_to_stored_replies, rejected))

    def answer(self, text: str, seconds: float) -> Answer:
        replies = [(each, each.result) for each in self._done if isinstance(each.result, Answer)]
        of_models = [reply for each, reply in replies if each.asks_a_model]
        counts = {name: [n for _, r in replies if (n := getattr(r, name)) is not None] for name in _TOKENS}
        last = of_models[-1].finish if of_models else "stop"
        return Answer(
            text,
            "stop" if last == "tool_calls" else last,
            seconds=seconds + sum(reply.seconds or 0 for each, reply in replies if each.was_cached),
            steps=list(self._steps()),
            model_version=of_models[0].model_version if of_models else None,
            created=min((reply.created for reply in of_models), default=0),  # as old as its oldest reply
            **{name: sum(numbers) for name, numbers in counts.items() if numbers},  # type: ignore[arg-type]
        )

    @property
    def was_refused(self) -> bool:
        results = [each.result for each in self._done if each.asks_a_model][-1:]
        return any(isinstance(each, Answer) and each.finish in ("refused", "too_long") for each in results)

    def _steps(self) -> Iterator[Step]:
        done = self._done
        for n, (call, asks_a_model, result, _) in enumerate(done):
            if not (isinstance(result, Answer) and result.steps):
                continue
            reply = result.raw or result
            response = {"text": reply.text, "tool_calls": reply.tool_calls} if asks_a_model else None
            name = str(call.body.get("model") or call.path)
            yield Step("model", name, described(call.body), response, proxy=True)
            for each in map(ToolCall._make, reply.steps[0].args):
                # Some servers give every call the same id. Its result is then the last in the next request.
                later = (dict(results_in_request(other.call.body)) for other in done[n + 1 :])
                text = next((results[each.id] for results in later if each.id in results), None)
                if text is not None or not _OUTPUT_TOOL.fullmatch(each.name):
                    value = text if text is None or parse(text) is NOT_JSON else parse(text)
                    yield Step("tool", each.name, each.arguments, value, proxy=True)


def _whole(call: Incoming) -> Any:
    return call.fingerprint


def _reply(status: int, content_type: str, text: str) -> HttpReply:
    return HttpReply(status, text, {"content-type": content_type}, text.encode())
