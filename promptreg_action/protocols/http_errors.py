"""Sorts a hosted model's error responses by what should happen next."""

import email.utils
import json
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

_NO_CREDIT = re.compile(
    "insufficient_quota|billing_not_active|billing_error|credit.balance|spend_limit_(exceeded|reached)"
    "|specified (workspace )?API usage limits",
    re.IGNORECASE,
)
# Some servers answer these with a 400, though no request could succeed.
_ABOUT_THE_SETTINGS = re.compile(
    "unsupported_value|(unsupported|unknown)_parameter|model_not_found|organization_on_hold"
    "|api.key|Provider NOT provided",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    "content_filter|content_policy|invalid_prompt|was flagged|content filtering", re.IGNORECASE
)
_TOO_LONG = re.compile(
    "context.length|context.size|context.window|prompt is too long|input token count|string_above_max_length",
    re.IGNORECASE,
)
_STATUS_OF = {  # for an error that comes inside a stream
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "context_length_exceeded"), 400),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded"), 429),
    "overloaded_error": 529,
}
_REMEDIES = {
    401: "Check the API key, and that `api_key_env` names its variable.",
    402: "Add credit or raise the spending limit of the account.",
    403: "Check that this key may use this model.",
    404: "Check the model's `name` and the `base_url`.",
    410: "The model or the endpoint is retired; choose another.",
}


@dataclass(frozen=True)
class HttpError:
    action: Literal["retry", "give_up", "refused", "too_long", "bad_request", "stop_run"]
    message: str
    status: int = 0
    retry_after: float | None = None
    remedy: str = ""
    timed_out: bool = False
    unreachable: bool = False
    body: str = ""

    @property
    def is_throttle(self) -> bool:
        return self.action == "retry" and self.status in (429, 529)  # the second is Anthropic's "overloaded"

    def is_about(self, params: Iterable[str]) -> bool:
        """Whether it seems to be about the model's settings, as opposed to one case's content."""
        names_one = any(re.search(rf"\b{re.escape(name)}\b", self.message) for name in params)
        return names_one or bool(_ABOUT_THE_SETTINGS.search(self.body))


def classify(status: int, body: str, headers: Mapping[str, str]) -> HttpError:
    detail = _error_object(body)
    if status == 200:  # an error inside a success carries its own status, if any
        code = detail.get("code")
        named = (_STATUS_OF.get(str(detail.get(key))) for key in ("code", "type"))
        status = code if isinstance(code, int) and 400 <= code < 600 else next(filter(None, named), 502)
    text = " ".join(str(detail.get("message") or body).split())[:400]
    message = f"HTTP {status}: {text}".removesuffix(": ")
    if status == 402 or _NO_CREDIT.search(body):
        return HttpError("stop_run", message, 402, remedy=_REMEDIES[402])
    if status in (400, 403, 422) and _FILTERED.search(body):
        return HttpError("refused", text or message, status)
    if status == 413 or (status in (400, 403, 422) and _TOO_LONG.search(body)):
        return HttpError("too_long", text or message, status)
    advice = headers.get("x-should-retry")
    if status in (408, 409, 425, 429) or status >= 500 or advice == "true":
        return HttpError(
            "give_up" if advice == "false" else "retry", message, status, _retry_after(headers, body)
        )
    remedy = _REMEDIES.get(status, "Check the model's `name` and `params` against what the server says.")
    return HttpError(
        "bad_request" if status in (400, 422) else "stop_run", message, status, remedy=remedy, body=body
    )


def _error_object(body: str) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(value, list) and value:  # Gemini
        value = value[0]
    if isinstance(value, dict) and isinstance(value.get("choices"), list) and value["choices"]:  # OpenRouter
        value = value["choices"][0]
    if isinstance(value, dict):
        value = value.get("error", value)
    return value if isinstance(value, dict) else {"message": value}


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for header, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(header, "")):
            return float(headers[header]) * seconds_per_unit
    if delay := re.search(r'retryDelay\\?"\s*:\s*\\?"(\d+(?:\.\d+)?)s', body):  # Gemini
        return float(delay[1])
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None
