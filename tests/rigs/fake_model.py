"""A fake model server that speaks OpenAI's and Anthropic's protocols."""

from rigs import toy_model
from rigs.http import LoopbackServer, Reply


def messages_of(call):
    system = call.body.get("system")
    return [*([{"role": "system", "content": system}] if system else []), *call.body["messages"]]


def query_of(call):
    return call.body["messages"][-1]["content"]


def completion(call, text, *, cut_off=False, model="toy-1"):
    if call.path == "/v1/messages":
        body = {
            "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}],
            "stop_reason": "max_tokens" if cut_off else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 2},
        }
    else:
        assert call.path == "/v1/chat/completions"
        body = {
            "choices": [{"message": {"content": text}, "finish_reason": "length" if cut_off else "stop"}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 2},
        }
    return Reply(200, {"model": model, **body})


class FakeModel(LoopbackServer):
    """Answers as the toy model does, unless `intercept` returns text or a Reply for the call."""

    def intercept(self, call):
        return None

    def respond(self, call):
        reply = self.intercept(call)
        if isinstance(reply, Reply):
            return reply
        return completion(call, toy_model.route(messages_of(call)) if reply is None else reply)
