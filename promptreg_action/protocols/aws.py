"""What AWS adds to HTTP: signed requests and binary event streams. Both take botocore."""

import base64
import json
import re
import struct
import zlib
from functools import cache
from importlib.util import find_spec
from typing import Any

from promptreg_action.protocols.base import Variable
from promptreg_action.protocols.streams import json_lines
from promptreg_action.records import MissingKey, Refusal

EVENT_STREAM = "application/vnd.amazon.eventstream"
_SCOPE = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
_OF_THE_OLD_SIGNATURE = ("authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256")
_STRING_HEADER = 7


class DamagedStream(Exception):
    """An AWS event stream cannot be decoded."""


def require_botocore() -> None:
    if not find_spec("botocore"):
        remedy = (
            "Install promptreg's `aws` extra. In .pre-commit-config.yaml, give the hook "
            "`additional_dependencies: ['.[aws]']`; give the Action `extras: aws`."
        )
        raise Refusal("the application calls Bedrock, and passing its requests on takes botocore", remedy)


def signed_again(
    method: str, url: str, headers: dict[str, str], content: bytes, variable: Variable
) -> dict[str, str]:
    """A signature covers the host and the path, so one that was made for the proxy is wrong for AWS."""
    if not (scope := _SCOPE.match(headers.get("authorization", ""))):
        return headers  # a Bedrock API key
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    key_id, region, service = scope.groups()
    kept = {name: value for name, value in headers.items() if name not in _OF_THE_OLD_SIGNATURE}
    request = AWSRequest(method, url, kept, content)
    SigV4Auth(_credentials(key_id, variable), service, region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}


def _credentials(key_id: str, variable: Variable) -> Any:
    """Find the application's own credentials. Temporary ones have another id in every session."""
    from botocore.credentials import Credentials
    from botocore.exceptions import BotoCoreError, ClientError

    if variable("AWS_ACCESS_KEY_ID") == key_id:
        return Credentials(key_id, variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN") or None)
    remedy = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, to those that it uses."
    try:
        found = _of_the_profile(variable("AWS_PROFILE") or None)
        credentials = found and found.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise MissingKey(f"the request to Bedrock cannot be signed again: {error}", remedy) from error
    if not credentials or (credentials.access_key != key_id and not credentials.token):
        problem = (
            "the request to Bedrock cannot be signed again: the application's credentials were not found"
        )
        raise MissingKey(problem, remedy)
    return credentials


@cache
def _of_the_profile(profile: str | None) -> Any:
    from botocore.session import Session

    return Session(profile=profile).get_credentials()


def events_as_text(content: bytes) -> str:
    """Write an event stream as JSON Lines, which can be searched for secrets and stored.

    Each line is `{kind: payload}`. Raises DamagedStream.
    """
    require_botocore()
    from botocore.eventstream import EventStreamBuffer, ParserError

    buffer = EventStreamBuffer()
    buffer.add_data(content)
    try:
        return "".join(json.dumps(_event(each.headers, each.payload)) + "\n" for each in buffer)
    except (ParserError, struct.error, LookupError, TypeError, ValueError) as error:
        raise DamagedStream(f"its event stream is damaged: {error}") from error


def _event(headers: dict[str, Any], written: bytes) -> dict[str, Any]:
    payload = json.loads(written or b"{}")
    if headers.get(":message-type") in ("exception", "error"):
        kind = headers.get(":exception-type") or headers.get(":error-code")
        return {"error": {"type": kind, "message": headers.get(":error-message"), **payload}}
    kind = headers[":event-type"]
    return {kind: json.loads(base64.b64decode(payload["bytes"])) if kind == "chunk" else payload}


def events_as_bytes(text: str) -> bytes:
    """Undo `events_as_text`."""
    return b"".join(_frame(kind, payload) for event in json_lines(text) for kind, payload in event.items())


def _frame(kind: str, payload: Any) -> bytes:
    if kind == "chunk":
        payload = {"bytes": base64.b64encode(json.dumps(payload).encode()).decode()}
    fields = {
        b":event-type": kind.encode(),
        b":content-type": b"application/json",
        b":message-type": b"event",
    }
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", _STRING_HEADER, len(value)) + value
        for name, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = _with_checksum(struct.pack(">II", 16 + len(headers) + len(body), len(headers)))
    return _with_checksum(prelude + headers + body)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
