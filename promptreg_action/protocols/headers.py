"""Sorts a request's headers into those that may change the reply and those that cannot."""

import re
from collections.abc import Mapping

# These were in the cache key before any other header was, and keep their place in it.
ALWAYS_KEYED = ("anthropic-version", "anthropic-beta", "openai-beta")
_OF_ONE_CONNECTION = {
    *("host", "connection", "keep-alive", "upgrade", "te", "expect", "proxy-authorization"),
    *("content-length", "content-encoding", "transfer-encoding", "accept-encoding", "server", "date"),
}
_CANNOT_CHANGE_THE_REPLY = {
    "any client": r"accept(-language|-charset|-encoding)?|content-(type|length)|connection|x-server-timeout"
    r"|origin|(http-)?referer|x-(openrouter-)?title"
    r"|sec-.*|x-forwarded-.*|proxy-connection|anthropic-dangerous-direct-browser-access",
    "authentication": r"(.*-)?(authorization|auth|cookie|token|secret|password|signature|credentials?)"
    r"|(.*-)?(api|access|subscription|secret|auth|client|app|functions|gateway)-?key(-id)?"
    r"|openai-(organization|project)|x-goog-user-project|cf-access-client-id|x-amz-(date|content-sha256)",
    "tracing": r"traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|newrelic|x-cloud-trace-context"
    r"|(.*-)?trace|(.*-)?(trace|span|request|correlation|session|invocation|call|run)-?(id|name)"
    r"|request-context|uberctx-.*|helicone-(property-.*|session-.*|user-id)",
    "retries": r"(x-)?idempotency-key|(.*-)?(retry|retries|attempt)(-count)?|amz-sdk-request",
    "the SDK": r"(.*-)?user-agent|x-stainless-.*|x-goog-api-client|x-fern-.*|x-ms-useragent"
    r"|(.*-)?(sdk|client|package|runtime|library)-(version|name|language)|x-portkey-runtime",
}
_IS_NEUTRAL = re.compile("|".join(_CANNOT_CHANGE_THE_REPLY.values()))


def passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    """Drop those that belong to one connection, unless an AWS signature covers them."""
    found = {name.lower(): value for name, value in headers.items()}
    signed = re.search("SignedHeaders=([^,]+)", found.get("authorization", ""))
    dropped = _OF_ONE_CONNECTION.difference(signed[1].split(";") if signed else ()) | {"host"}
    return {name: value for name, value in found.items() if name not in dropped}


def shaping(headers: Mapping[str, str]) -> dict[str, str]:
    """Pick the further headers that belong in the cache key. One that is not known may pick the model."""
    names = (name for name in sorted(headers) if name not in ALWAYS_KEYED)
    return {name: headers[name] for name in names if not _IS_NEUTRAL.fullmatch(name.replace("_", "-"))}


def patience(headers: Mapping[str, str]) -> float:
    """Give the seconds for which the client says that it will wait."""
    stated = headers.get("x-stainless-read-timeout") or headers.get("x-stainless-timeout") or ""
    return float(stated) if re.fullmatch(r"\d+(\.\d+)?", stated) and float(stated) else float("inf")


def ignores_retry_advice(headers: Mapping[str, str]) -> bool:
    """Say whether the client is known to go by the status alone, whatever `x-should-retry` says."""
    return bool(re.search("(?i)ai-sdk|botocore|aws-sdk|google-genai", headers.get("user-agent", "")))
