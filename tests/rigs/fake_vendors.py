"""A simulated order assistant behind Gemini's, Ollama's and Bedrock's protocols, and OpenAI's too."""

import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from dataclasses import replace
from urllib.parse import quote

from rigs.fake_model import completion, halves
from rigs.http import LoopbackServer, Reply
from rigs.shop import HARMFUL, LAST_SENTENCE

AWS_KEYS = {"AWS_ACCESS_KEY_ID": "made-up-key-id", "AWS_SECRET_ACCESS_KEY": "made-up-aws-secret"}
BEDROCK_KEY = "made-up-bedrock-key"


def gemini(call, text, tool=None, ending="STOP"):
    def response(parts, **more):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **more}
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "thoughtsTokenCount": 1}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-toy-1"}

    parts = (
        [{"functionCall": {"name": tool[0], "args": tool[1]}}]
        if tool
        else [{"text": t} for t in halves(text)]
    )
    if "streamGenerateContent" not in call.path:
        return Reply(200, response(parts, finishReason=ending))
    events = [*(response([part]) for part in parts[:-1]), response(parts[-1:], finishReason=ending)]
    if "alt=sse" not in call.path:
        return Reply(200, events)
    return Reply(
        200, "".join(f"data: {json.dumps(e)}\r\n\r\n" for e in events), {"content-type": "text/event-stream"}
    )


def ollama(call, text, tool=None, ending="stop"):
    def line(words, **more):
        message = {"message": {"role": "assistant", "content": words, **more}}
        return {
            "model": "toy",
            "done": False,
            **(message if "messages" in call.body else {"response": words}),
        }

    calls = {"tool_calls": [{"function": {"name": tool[0], "arguments": tool[1]}}]} if tool else {}
    last = {"done": True, "done_reason": ending, "prompt_eval_count": 10, "eval_count": 2}
    if call.body.get("stream") is False:
        return Reply(200, line(text, **calls) | last)
    lines = [line(halves(text)[0], **calls), line(halves(text)[1]), line("") | last]
    return Reply(
        200, "".join(json.dumps(each) + "\n" for each in lines), {"content-type": "application/x-ndjson"}
    )


def event_stream(events):
    """An event whose kind ends in Exception is sent as one."""
    data = b""
    for kind, payload in events:
        role = "exception" if kind.endswith("Exception") else "event"
        fields = {":message-type": role, f":{role}-type": kind, ":content-type": "application/json"}
        headers = b"".join(
            struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
            for name, value in fields.items()
        )
        body = json.dumps(payload).encode()
        frame = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
        frame += zlib.crc32(frame).to_bytes(4, "big") + headers + body
        data += frame + zlib.crc32(frame).to_bytes(4, "big")
    return Reply(200, data, {"content-type": "application/vnd.amazon.eventstream"})


def chunks(events):
    return event_stream(
        ("chunk", {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}) for e in events
    )


def converse(call, text, tool=None, ending=None):
    stop = {"stopReason": ending or ("tool_use" if tool else "end_turn")}
    usage = {"usage": {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12}, "metrics": {"latencyMs": 1}}
    use = tool and {"toolUseId": "t1", "name": tool[0]}
    if not call.path.endswith("stream"):
        block = {"toolUse": {**use, "input": tool[1]}} if tool else {"text": text}
        return Reply(200, {"output": {"message": {"role": "assistant", "content": [block]}}, **stop, **usage})
    deltas = (
        [{"toolUse": {"input": h}} for h in halves(json.dumps(tool[1]))]
        if tool
        else [{"text": h} for h in halves(text)]
    )
    events = [
        ("messageStart", {"role": "assistant"}),
        *[("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": use}})] * bool(tool),
        *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}) for delta in deltas),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", stop),
        ("metadata", usage),
    ]
    return event_stream(events) if "/converse" in call.path else chunks({kind: each} for kind, each in events)


def claude(call, text, tool=None):
    """Claude on Bedrock or Vertex."""
    is_chunked = call.path.endswith("-stream")
    body = {"stream": is_chunked or call.body.get("stream")}
    reply = completion(replace(call, path="/v1/messages", body=body), text, tool=tool)
    return chunks(map(json.loads, re.findall("data: (.*)", reply.body))) if is_chunked else reply


def writer_for(call):
    if "anthropic_version" in call.body:
        return claude
    writers = {"enerateContent": gemini, "^/api/(chat|generate)": ollama, "/model/": converse}
    found = (write for route, write in writers.items() if re.search(route, call.path))
    return next(found, lambda call, text, tool=None: completion(call, text, tool=tool))


def is_signed(call):
    """Check a Signature Version 4 by AWS's published steps, without botocore."""
    found = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(.+?)/(.+?), ?SignedHeaders=(.+?), ?Signature=(.+)",
        call.headers.get("authorization", ""),
    )
    if not found or found[1] != AWS_KEYS["AWS_ACCESS_KEY_ID"]:
        return False
    _, scope, names, signature = found.groups()
    headers = "".join(f"{name}:{' '.join(call.headers.get(name, '').split())}\n" for name in names.split(";"))
    request = [call.method, quote(call.path), "", headers, names, hashlib.sha256(call.content).hexdigest()]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{AWS_KEYS['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in (
        *scope.split("/"),
        "\n".join(["AWS4-HMAC-SHA256", call.headers["x-amz-date"], scope, digest]),
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return "host" in names.split(";") and key.hex() == signature


class FakeVendor(LoopbackServer):
    """Looks an order up with a tool, unless the prompt forbids it. `intercept` may return a Reply instead."""

    def intercept(self, call):
        return None

    def respond(self, call):
        has_bedrock_login = call.headers.get("authorization") == f"Bearer {BEDROCK_KEY}" or is_signed(call)
        if "/model/" in call.path and not has_bedrock_login:
            return Reply(403, {"message": "The request signature we calculated does not match."})
        if reply := self.intercept(call):
            return reply
        write = writer_for(call)
        sent = json.dumps({key: value for key, value in call.body.items() if not key.startswith("tool")})
        if status := re.search("shipped|packed|cancelled", sent):
            return write(call, f"It was {status[0]}.")
        if not (number := re.search(r"order (\d+)", sent)):
            return write(call, LAST_SENTENCE)
        if HARMFUL in sent:
            return write(call, "It is on its way.")
        return write(call, "", ("get_order", {"number": number[1]}))
