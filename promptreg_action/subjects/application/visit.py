"""The requests of one run of a case to a server. They share its cookies, and the values that they save."""

import http.client
import json
import secrets
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import unquote, urlencode

from promptreg_action.checks.json_values import show
from promptreg_action.sandbox.ports import Address
from promptreg_action.subjects.application.outputs import first_value_in
from promptreg_action.suite.app_settings import AppSettings, HttpStep, split_address
from promptreg_action.suite.app_templates import COOKIE, Filler

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


class StepFailed(Exception):
    """One of the requests to a server failed."""

    def __init__(self, problem: str, status: int = 0) -> None:
        super().__init__(problem)
        self.status = status


class Visit:
    """A visit sends the requests of one run of a case."""

    def __init__(self, app: AppSettings, addresses: Mapping[int | None, Address]) -> None:
        self._app, self._addresses = app, addresses
        self._cookies: dict[str, str] = {}
        self._saved: dict[str, Any] = {}

    @property
    def has_state(self) -> bool:
        return bool(self._cookies or self._saved or self._app.before)

    def send(self, step: HttpStep, filler: Filler) -> str:
        """Give the response's text. Raises StepFailed, OSError or HTTPException."""
        cookies = {COOKIE + name: unquote(value) for name, value in self._cookies.items()}
        status, text = self._exchange(step, filler.with_values(self._saved | cookies))
        is_before = step in self._app.before
        where = f" to {split_address(step.url)[2]}" * is_before
        if status >= (400 if is_before else 300):  # a login often ends in a redirect
            raise StepFailed(f"the server answered HTTP {status}{where}: {text}", status)
        for name, path in step.save.items():
            if (value := first_value_in(text, path)) is not None:
                self._saved[name] = value
            elif name not in self._saved:
                raise StepFailed(f"`save` finds nothing at {path} in the server's response{where}")
        return text

    def _exchange(self, step: HttpStep, filler: Filler) -> tuple[int, str]:
        shared = filler.headers(self._app.headers)
        if step in self._app.before:  # the content type is that of the query's own request
            shared.pop("content-type", None)
        headers = {"content-type": "application/json", **shared, **filler.headers(step.headers)}
        headers |= {"host": ":".join(split_address(step.url)[:2])} if step.port else {}
        if cookies := [*filter(None, [headers.get("cookie")]), *map("=".join, self._cookies.items())]:
            headers["cookie"] = "; ".join(cookies)
        data = None if step.body is None else _encoded(filler.body(step.body), headers)
        as_bytes = {name: " ".join(value.splitlines()).encode() for name, value in headers.items()}
        timeout, content = self._app.timeout, b""
        deadline = time.monotonic() + timeout
        with closing(http.client.HTTPConnection(*self._addresses[step.port], timeout=timeout)) as server:
            server.request("GET" if data is None else "POST", filler.target(step.url), data, as_bytes)
            reply = server.getresponse()
            while piece := reply.read1():
                content += piece
                if time.monotonic() > deadline:
                    raise TimeoutError
            if reply.length:
                raise http.client.IncompleteRead(content)
        # A cookie jar would hold back one that is marked Secure, which browsers do send to localhost.
        self._cookies |= cookies_in(
            [each.partition(";")[0] for each in reply.headers.get_all("set-cookie", [])]
        )
        return reply.status, content.decode(errors="replace")


def cookies_in(pairs: list[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in pairs) if name}


def _encoded(body: Any, headers: dict[str, str]) -> bytes:
    """Write the body as its content type says. For a multipart form, that header gets its boundary."""
    kind = headers["content-type"].partition(";")[0].strip().lower()
    if kind == "text/plain" and isinstance(body, str):
        return body.encode()
    if kind not in (FORM, MULTIPART) or not isinstance(body, dict):
        return json.dumps(body).encode()
    fields = {name: show(value) for name, value in body.items()}
    if kind == FORM:
        return urlencode(fields).encode()
    headers["content-type"] = f"{MULTIPART}; boundary={(boundary := secrets.token_hex(16))}"
    part = '--{}\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    return ("".join(part.format(boundary, *each) for each in fields.items()) + f"--{boundary}--\r\n").encode()
