"""Keys, time-outs and retries for the providers that speak HTTP."""

import json
import os
import random
import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from promptreg_action.api_keys import scrub
from promptreg_action.providers.base import Provider
from promptreg_action.providers.clients import Clients
from promptreg_action.providers.http_errors import HttpError, classify
from promptreg_action.providers.rate_limit import rate_limit_for
from promptreg_action.records import Answer, MissingKey, NoAnswer, OutOfCredit, Refusal, Request

LONGEST_WAIT = 120
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 8
TIMEOUTS_PER_REQUEST = 2
CONNECT_SECONDS = 4
TRIES_TO_REACH = 2  # a server that has not answered yet


class HostedProvider(Provider):
    sdk_name: str
    client_class: str
    path: str
    default_url: str
    _is_prepared = False

    @abstractmethod
    def read(self, response: Any) -> Answer:
        """May raise LookupError, TypeError or AttributeError on a response of another shape."""

    @property
    def endpoint(self) -> str:
        url = (
            self.settings.base_url or os.environ.get(f"{self.sdk_name.upper()}_BASE_URL") or self.default_url
        )
        return url.rstrip("/")

    def identity(self) -> list[object]:
        return [*super().identity(), self.endpoint]

    def model_address(self) -> object:
        return self.endpoint, self.settings.name

    def endpoint_key(self) -> object:
        return self.endpoint

    def prepare(self) -> None:
        if self._is_prepared:
            return
        self._key = self._find_key()
        self._closed = threading.Event()
        self._limit = rate_limit_for(
            self.model_address(), self.concurrency, self.settings.requests_per_minute
        )
        self._sdk = import_module(self.sdk_name)
        timeout = self._sdk.Timeout(self.settings.timeout, connect=CONNECT_SECONDS)
        # The SDKs would retry a spent quota, and never an error inside a 200, so retrying is done here.
        options = {"api_key": self._key or "none", "base_url": self.endpoint, "timeout": timeout}
        self._clients = Clients(self._sdk, self.client_class, max_retries=0, **options)
        self._url, self._is_prepared = self.endpoint + self.path, True

    @property
    def _key_variable(self) -> str:
        return self.settings.api_key_env or f"{self.sdk_name.upper()}_API_KEY"

    def _find_key(self) -> str:
        variable = self._key_variable
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise self.refusal(f"{variable} holds characters that no key has", "Set it again.", "api_key_env")
        if not key and (self.settings.api_key_env or self.endpoint == self.default_url):
            raise self._missing_key()
        return key

    def _missing_key(self) -> MissingKey:
        may_need_none = self.settings.base_url and self.settings.api_key_env
        return MissingKey(
            f"no API key: the environment variable {self._key_variable} is not set",
            f"Export {self._key_variable} where promptreg runs."
            + (" If your server needs no key, remove `api_key_env`." if may_need_none else ""),
            self.origin.place("model", "api_key_env"),
        )

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        return [self._ask(self.body(request)) for request in requests]

    def _ask(self, body: dict[str, Any]) -> Answer | NoAnswer:
        limit, stopped, errors = self._limit, self._closed, list[HttpError]()
        answered = limit.answered
        while True:
            with limit.turn(stopped) as began:
                if stopped.is_set():
                    return NoAnswer("the run was stopped")
                result = self._send(body)
                if isinstance(result, Answer):
                    limit.got_through()
                    return replace(result, seconds=time.monotonic() - began)
                wait = result.retry_after
                if wait is None:
                    wait = min(FIRST_BACKOFF * 2 ** len(errors), LONGEST_BACKOFF) * random.uniform(0.75, 1)
                if result.is_throttle and wait <= LONGEST_WAIT:
                    limit.throttled(began, result.retry_after or 0)
            # While others get through, a throttle only means that it is not this call's turn yet.
            if not (result.is_throttle and limit.answered > answered):
                errors.append(result)
            answered = limit.answered
            if ending := self._ending(result, errors, wait):
                return ending
            stopped.wait(wait)

    def _ending(self, error: HttpError, errors: list[HttpError], wait: float) -> Answer | NoAnswer | None:
        """None if the call is worth another try."""
        if error.action in ("refused", "too_long"):
            return Answer(error.message, error.action)
        if error.status == 401 and not self._key:
            raise self._missing_key()
        if error.action == "stop_run":
            kind, problem = OutOfCredit if error.status == 402 else Refusal, f"{self._host} refused the call"
            raise kind(f"{problem}: {error.message}", error.remedy, self.origin.place("model", "name"))
        if wait > LONGEST_WAIT:
            return NoAnswer(f"{error.message} (the server asks to wait {wait:.0f} s)", outage=True)
        is_spent = (
            error.action == "give_up"
            or len(errors) > self.settings.retries
            or sum(each.timed_out for each in errors) == TIMEOUTS_PER_REQUEST
            or (not self._limit.answered and sum(each.unreachable for each in errors) == TRIES_TO_REACH)
        )
        return NoAnswer(error.message, outage=True) if is_spent else None

    def _send(self, body: dict[str, Any]) -> Answer | HttpError:
        try:
            # The raw call passes on any parameter, including those that this SDK version does not know.
            with self._clients.borrowed() as client:
                text = client.post(self._url, cast_to=bytes, body=body).decode(errors="replace")
        except self._sdk.APIStatusError as error:
            return classify(error.status_code, self._scrub(error.response.text), error.response.headers)
        except self._sdk.APIConnectionError as error:
            unreachable = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
            if isinstance(error, self._sdk.APITimeoutError) and not unreachable:
                problem = f"{self._host} gave no answer in {self.settings.timeout:g} s"
                return HttpError("retry", problem, timed_out=True)
            problem = self._scrub(f"cannot reach {self._host}: {error.__cause__ or error}")
            return HttpError("retry", problem, unreachable=unreachable)
        try:
            return self.read(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            text = self._scrub(text)
            if '"error"' in text:
                return classify(200, text, {})
            return HttpError("retry", f"{self._host} sent a response that holds no answer: {text[:100]}")

    @property
    def _host(self) -> str:
        return urlsplit(self.endpoint).netloc.rpartition("@")[2]

    def _scrub(self, text: str) -> str:
        return scrub(text, [self._key])

    def close(self) -> None:
        if self._is_prepared:
            self._closed.set()
            self._clients.close()
            self._is_prepared = False
