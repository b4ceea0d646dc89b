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
    "content_filter|content_policy|invalid_prompt|was flagged|content filtering"
    r'|"code": ?"\w+_policy(_violation)?"',
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    "context.length|context.size|context.window|(prompt|input) is too long|input token count"
    "|string_above_max_length|too many input tokens",
    re.IGNORECASE,
)
# Google answers a wrong key with a 400, and AWS with a 403.
_WRONG_KEY = re.compile(
    "API_KEY_INVALID|API key (not valid|expired)|security token included in the request"
    "|signature we calculated|Invalid API Key format|API Key is valid"
)
_ABOUT_THE_OUTPUT = re.compile(
    "schema_enforcement_failed|tool_use_failed|json_validate_failed|output_parse_failed"
    "|invalid sequence as part of ToolUse"
)
_STATUS_OF = {  # for an error that comes inside a stream, or inside a reply with status 200
    "invalid_request_error|data_residency_mismatch|validationException|.*image.*": 400,
    "rate_limit_error|rate_limit_exceeded|throttlingException": 429,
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
    """This describes a failed request, and what should happen next."""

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

    @property
    def is_about_the_key(self) -> bool:
        return self.status == 401 or bool(_WRONG_KEY.search(self.body))

    @property
    def is_about_the_output(self) -> bool:
        """Say whether the server discarded the model's output, such as a call that is not valid JSON."""
        return bool(_ABOUT_THE_OUTPUT.search(self.body))

    def is_about(self, params: Iterable[str]) -> bool:
        """Say whether it seems to be about the model's settings, as opposed to one case's content."""
        names_one = any(re.search(rf"\b{re.escape(name)}\b", self.message) for name in params)
        return names_one or bool(_ABOUT_THE_SETTINGS.search(self.body))


def classify(status: int, body: str, headers: Mapping[str, str]) -> HttpError:
    detail, is_apart = _error_object(body)
    # The rest of the body may repeat the prompt or the answer, whose words must not count.
    said = json.dumps({**detail, "failed_generation": None}) if is_apart or status == 200 else body
    text = " ".join(str(detail.get("message") or body).split())[:400]
    message = f"HTTP {status}: {text}".removesuffix(": ")
    if status == 200:
        kind = detail.get("code") or detail.get("type")
        status, message = (
            _status_of(detail, said),
            f"the reply is an error{f' ({kind})' * bool(kind)}: {text}",
        )
    if status == 402 or _NO_CREDIT.search(said):
        return HttpError("stop_run", message, 402, remedy=_REMEDIES[402])
    if status in (400, 403) and _WRONG_KEY.search(said):
        return HttpError("stop_run", message, status, remedy=_REMEDIES[401], body=said)
    if status in (400, 403, 422) and _FILTERED.search(said):
        return HttpError("refused", text or message, status)
    if status == 413 or (status in (400, 403, 422) and _TOO_LONG.search(said)):
        return HttpError("too_long", text or message, status)
    advice = headers.get("x-should-retry")
    if status in (408, 409, 425, 429) or status >= 500 or advice == "true":
        return HttpError(
            "give_up" if advice == "false" else "retry", message, status, _retry_after(headers, body)
        )
    remedy = _REMEDIES.get(status, "Check the model's `name` and `params` against what the server says.")
    return HttpError(
        "bad_request" if status in (400, 422) else "stop_run", message, status, remedy=remedy, body=said
    )


def _status_of(detail: dict[str, Any], said: str) -> int:
    if isinstance(code := detail.get("code"), int) and 400 <= code < 600:
        return code
    if _FILTERED.search(said) or _TOO_LONG.search(said) or _ABOUT_THE_OUTPUT.search(said):
        return 400
    kinds = [str(detail.get(key)) for key in ("code", "type")]
    return next((n for kind in kinds for names, n in _STATUS_OF.items() if re.fullmatch(names, kind)), 502)


def _error_object(body: str) -> tuple[dict[str, Any], bool]:
    """Find the error in a body, and say whether it is an object of its own there."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}, False
    if isinstance(value, list) and value:  # Gemini
        value = value[0]
    if isinstance(value, dict) and isinstance(value.get("choices"), list) and value["choices"]:  # OpenRouter
        value = value["choices"][0]
    error = value.get("error", value) if isinstance(value, dict) else value
    return (error, error is not value) if isinstance(error, dict) else ({"message": error}, False)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for header, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(header, "")):
            return float(headers[header]) * seconds_per_unit
    if delay := re.search(r'retryDelay\\?"\s*:\s*\\?"(\d+(?:\.\d+)?)s', body):  # Gemini
        return float(delay[1])
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None
