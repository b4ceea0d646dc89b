"""A fake model server that speaks OpenAI's two protocols and Anthropic's, streamed or not."""

import json

from rigs import toy_model
from rigs.http import LoopbackServer, Reply


def messages_of(call):
    system = call.body.get("system")
    return [*([{"role": "system", "content": system}] if system else []), *_turns(call)]


def _turns(call):
    return call.body.get("messages") or call.body["input"]


def query_of(call):
    return _turns(call)[-1]["content"]


def stream(events, *, named=True):
    names = (f"event: {event['type']}\n" if named else "" for event in events)
    text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
    return Reply(200, text + "data: [DONE]\n\n" * (not named), {"content-type": "text/event-stream"})


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def completion(call, text, *, cut_off=False, model="toy-1", tool=None):
    """`tool` is a name and its arguments."""
    path = call.path.partition("?")[0].rpartition("/")[2]
    write = {"messages": _message, "completions": _chat, "responses": _response}[path]
    body, events = write(text, cut_off, model, tool and (tool[0], json.dumps(tool[1])))
    return stream(events, named=path != "completions") if call.body.get("stream") else Reply(200, body)


def _chat(text, cut_off, model, tool):
    finish, usage = "length" if cut_off else "stop", {"prompt_tokens": 10, "completion_tokens": 2}
    message = {"role": "assistant", "content": text}
    deltas = [{"role": "assistant"}, *({"content": half} for half in halves(text))]
    if tool:
        call = {"index": 0, "id": "c", "type": "function"}
        message["tool_calls"] = [{**call, "function": {"name": tool[0], "arguments": tool[1]}}]
        deltas.append({"tool_calls": [{**call, "function": {"name": tool[0], "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": 0, "function": {"arguments": half}}]} for half in halves(tool[1])
        ]
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": model}
    events = [{**chunk, "choices": [{"index": 0, **choice}]} for choice in choices]
    body = {"model": model, "choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return body, [*events, {**chunk, "choices": [], "usage": usage}]


def _message(text, cut_off, model, tool):
    ending, usage = "max_tokens" if cut_off else "end_turn", {"input_tokens": 10, "output_tokens": 2}
    blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]
    pieces = [[], [{"type": "text_delta", "text": half} for half in halves(text)]]
    if tool:
        blocks.append({"type": "tool_use", "id": "c", "name": tool[0], "input": json.loads(tool[1])})
        pieces.append([{"type": "input_json_delta", "partial_json": half} for half in halves(tool[1])])
    start = {"model": model, "role": "assistant", "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, (block, deltas) in enumerate(zip(blocks, pieces, strict=True)):
        empty = {key: type(value)() if key in ("text", "input") else value for key, value in block.items()}
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": ending}, "usage": {"output_tokens": 2}})
    body = {"model": model, "content": blocks, "stop_reason": ending, "usage": usage}
    return body, [*events, {"type": "message_stop"}]


def _response(text, cut_off, model, tool):
    said = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [said]}
    output = [{"type": "reasoning", "id": "r", "summary": []}, *[message] * bool(text or not tool)]
    if tool:
        call = {"type": "function_call", "id": "f", "call_id": "c", "status": "completed"}
        output.append({**call, "name": tool[0], "arguments": tool[1]})
    status, usage = "incomplete" if cut_off else "completed", {"input_tokens": 10, "output_tokens": 2}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    body = {"id": "resp", "object": "response", "created_at": 1, "model": model, "status": status}
    body |= {"output": output, "usage": {**usage, **details, "total_tokens": 12}}
    events = [{"type": "response.created", "response": {**body, "status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        place, pieces = {"output_index": index, "content_index": 0}, halves(text) if item is message else ()
        events.append({"type": "response.output_item.added", "item": item, **place})
        events += [
            {"type": "response.output_text.delta", "item_id": "m", "delta": p, **place} for p in pieces
        ]
        events.append({"type": "response.output_item.done", "item": item, **place})
    return body, [*events, {"type": f"response.{status}", "response": body}]


class FakeModel(LoopbackServer):
    """Answers as the toy model does, unless `intercept` returns text or a Reply for the call."""

    def intercept(self, call):
        return None

    def respond(self, call):
        reply = self.intercept(call)
        if isinstance(reply, Reply):
            return reply
        return completion(call, toy_model.route(messages_of(call)) if reply is None else reply)
