"""GitHub's REST API, which Gitea and Forgejo speak too."""

import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from email.message import Message
from http.client import HTTPException
from typing import Any

from promptreg_action.forges.job import ActionsJob
from promptreg_action.forges.runner import annotate

TRIES = 4
TIMEOUT_SECONDS = 15
FIRST_BACKOFF = 1.0
THROTTLE_SECONDS = 60.0  # GitHub's advice where it names no time
MOST_SECONDS_WAITED = 150
PAGE_SIZE = 100


class ApiError(Exception):
    """A request to the forge failed."""

    def __init__(self, problem: str, status: int = 0, wait: float | None = None) -> None:
        super().__init__(problem)
        self.status = status  # 0: no usable response came
        self.wait = wait

    @property
    def may_pass(self) -> bool:
        return self.wait is not None or self.status == 0 or self.status >= 500


class Api:
    """This client calls the forge with the job's token, and retries."""

    def __init__(self, job: ActionsJob) -> None:
        self._job = job
        self._waited = 0.0
        self.repository = f"{job.api_url}/repos/{job.repository}"

    def deliver(self, what: str, permission: str, operation: Callable[[], None]) -> None:
        """Whatever GitHub does, the job gets a warning at most."""
        try:
            return self._patiently(operation)
        except ApiError as error:
            problem = str(error)
            if error.status in (401, 403, 404) and not error.may_pass:
                problem += f". The token needs `{permission}: write`, which a fork's pull request never has"
        except (LookupError, TypeError, AttributeError) as error:
            problem = f"the server's response has an unexpected shape ({error!r})"
        return annotate("warning", f"promptreg could not post its {what}", f"{problem}. The verdict stands.")

    def _patiently(self, operation: Callable[[], None]) -> None:
        """Repeat the whole operation, not its last call: a write that seemed to fail may have landed."""
        for attempt in range(TRIES):
            try:
                return operation()
            except ApiError as error:
                wait = FIRST_BACKOFF * 2**attempt if error.wait is None else error.wait
                if not error.may_pass or attempt == TRIES - 1 or self._waited + wait > MOST_SECONDS_WAITED:
                    raise
                self._waited += wait
                time.sleep(wait)
        return None

    def call(self, method: str, url: str, body: object = None) -> Any:
        return self._send(method, url, body)[0]

    def look_up(self, method: str, url: str, body: object = None) -> Any:
        """Make a call. Returns None where this token or this server has no such thing."""
        try:
            return self.call(method, url, body)
        except ApiError as error:
            if error.may_pass:
                raise
            return None

    def items(self, url: str) -> Iterator[Any]:
        url, seen = f"{url}?per_page={PAGE_SIZE}", set()
        # Only to this server, since the token goes along.
        while url.startswith(f"{self._job.api_url}/") and url not in seen:
            seen.add(url)
            page, headers = self._send("GET", url, None)
            yield from page
            following = re.search(r'<([^>]*)>;\s*rel="next"', headers.get("link", ""))
            url = following[1] if following else ""

    def own_login(self) -> str:
        if user := self.look_up("GET", f"{self._job.api_url}/user"):
            return str(user["login"])
        # An App's token, which the job's own is, may ask only this way.
        graphql = f"{self._job.api_url.removesuffix('/v3')}/graphql"
        data = (self.look_up("POST", graphql, {"query": "{ viewer { login } }"}) or {}).get("data")
        return f"{data['viewer']['login'].removesuffix('[bot]') if data else 'github-actions'}[bot]"

    def _send(self, method: str, url: str, body: object) -> tuple[Any, Message]:
        if not self._job.token:
            raise ApiError("GITHUB_TOKEN is not set", 401)
        headers = {
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": "promptreg",
        }
        data = None if body is None else json.dumps(body).encode()
        try:
            request = urllib.request.Request(url, data, headers, method=method)
            request.add_unredirected_header("Authorization", f"Bearer {self._job.token}")
            try:
                response = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
            except urllib.error.HTTPError as refusal:
                with refusal:
                    text = self._scrub(refusal.read().decode(errors="replace"))
                wait = _throttle(refusal.code, refusal.headers, text)
                raise ApiError(f"HTTP {refusal.code}: {_message(text)}", refusal.code, wait) from None
            with response:
                return json.load(response), response.headers
        except (OSError, HTTPException, ValueError) as error:
            raise ApiError(self._scrub(f"no usable response from {self._job.api_url}: {error}")) from None

    def _scrub(self, text: str) -> str:
        return text.replace(self._job.token, "[token]")


def _message(body: str) -> str:
    try:
        return str(json.loads(body)["message"])[:200]
    except (ValueError, LookupError, TypeError):
        return " ".join(body.split())[:200]


def _throttle(status: int, headers: Message, body: str) -> float | None:
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return float(seconds)
    if status not in (403, 429):
        return None
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - time.time()) + 1
    return THROTTLE_SECONDS if status == 429 or "rate limit" in body.lower() else None
