"""Keys, time-outs and retries for the providers that speak HTTP."""

from __future__ import annotations

import json
import os
import random
import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from promptreg_action.answers.providers.base import Provider
from promptreg_action.answers.providers.faults import Fault, classify
from promptreg_action.records import Answer, MissingKey, NoAnswer, Request
from promptreg_action.traces.keys import scrub

LONGEST_WAIT = 120
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 8
TIMEOUTS_PER_REQUEST = 2


class HostedProvider(Provider):
    sdk_name: str
    client_class: str
    path: str
    default_url: str
    _client: Any = None
    _resume_at = 0.0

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

    def prepare(self) -> None:
        if self._client is not None:
            return
        self._key = self._find_key()
        self._closed = threading.Event()
        self._sdk = import_module(self.sdk_name)
        # The SDKs would retry a spent quota, and never an error inside a 200, so retrying is done here.
        self._client = getattr(self._sdk, self.client_class)(
            api_key=self._key or "none", base_url=self.endpoint, timeout=self.settings.timeout, max_retries=0
        )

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
        attempt = timeouts = 0
        while not self._closed.wait(max(0, self._resume_at - time.monotonic())):
            result = self._send(body)
            if isinstance(result, Answer):
                return result
            if result.action == "fail_case":
                return Answer(result.message, "refused")
            if result.status == 401 and not self._key:
                raise self._missing_key()
            if result.action == "stop_run":
                raise self.refusal(f"{self._host} refused the call: {result.message}", result.remedy)
            timeouts += result.timed_out
            if (
                result.action == "give_up"
                or attempt == self.settings.retries
                or timeouts == TIMEOUTS_PER_REQUEST
            ):
                return NoAnswer(result.message, outage=True)
            wait = result.retry_after
            if wait is None:
                wait = min(FIRST_BACKOFF * 2**attempt, LONGEST_BACKOFF) * random.uniform(0.75, 1)
            elif wait > LONGEST_WAIT:
                return NoAnswer(f"{result.message} (the server asks to wait {wait:.0f} s)", outage=True)
            if result.status == 429:  # a throttle is meant for every thread
                self._resume_at = max(self._resume_at, time.monotonic() + wait)
            self._closed.wait(wait)
            attempt += 1
        return NoAnswer("the run was stopped")

    def _send(self, body: dict[str, Any]) -> Answer | Fault:
        try:
            # The raw call passes on any parameter, including those that this SDK version does not know.
            text = self._client.post(self.path, cast_to=bytes, body=body).decode(errors="replace")
        except self._sdk.APIStatusError as error:
            return classify(error.status_code, self._scrub(error.response.text), error.response.headers)
        except self._sdk.APITimeoutError:
            return Fault(
                "retry", f"{self._host} gave no answer in {self.settings.timeout:g} s", timed_out=True
            )
        except self._sdk.APIConnectionError as error:
            return Fault("retry", self._scrub(f"cannot reach {self._host}: {error.__cause__ or error}"))
        try:
            return self.read(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError):
            text = self._scrub(text)
            if '"error"' in text:
                return classify(200, text, {})
            return Fault("retry", f"{self._host} sent a response that holds no answer: {text[:100]}")

    @property
    def _host(self) -> str:
        return urlsplit(self.endpoint).netloc.rpartition("@")[2]

    def _scrub(self, text: str) -> str:
        return scrub(text, [self._key])

    def close(self) -> None:
        if self._client is not None:
            self._closed.set()
            self._client.close()
            self._client = None
