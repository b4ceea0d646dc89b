"""A chat with a login, threads, a WebSocket and a front end, on a fixed port. STYLE picks its API."""

import json
import os
import secrets
import sys
import uuid

import assistant
from aiohttp import web

STYLE = os.environ.get("STYLE", "threads")
PAGE = """<input id=password type=password><button id=login>Log in</button><button id=fresh>New chat</button>
<input id=text><button id=send>Send</button><p id=status></p><div id=chat></div>
<script>
let csrf, thread;
const post = (url, body) => fetch(url, {
  method: "POST", headers: {"content-type": "application/json", "x-csrf": csrf}, body: JSON.stringify(body),
}).then((reply) => reply.json());
const show = (words) => document.querySelector("#status").textContent = words;
new WebSocket(`ws://${location.host}/socket`).onmessage = (event) => show(event.data);
login.onclick = async () => {
  ({csrf} = await post("/login", {email: "pat@shop.example", password: password.value}));
  show("logged in");
};
fresh.onclick = () => { thread = null; chat.textContent = ""; };
send.onclick = async () => {
  thread ??= (await post("/threads", {})).id;
  const reply = await post(`/threads/${thread}/messages`, {page: "Help centre page", text: text.value});
  chat.append(Object.assign(document.createElement("p"), {textContent: reply.message.html}));
};
</script>"""
tokens, threads, routes = {}, {}, web.RouteTableDef()


@routes.get("/")
async def page(request):
    (response := web.Response(text=PAGE, content_type="text/html")).set_cookie("xsrf", secrets.token_hex(8))
    return response


@routes.get("/socket")
async def socket(request):
    await (connection := web.WebSocketResponse()).prepare(request)
    await connection.send_str("connected")
    await connection.receive()
    return connection


@routes.post("/login")
async def login(request):
    if (await request.json())["password"] != "hunter2!":
        raise web.HTTPUnauthorized
    tokens[cookie := secrets.token_hex(16)] = secrets.token_hex(16)
    (response := web.json_response({"csrf": tokens[cookie]})).set_cookie("sid", cookie, secure=True)
    return response


@routes.post("/threads")
async def new_thread(request):
    threads[name := str(uuid.uuid4())] = []
    return web.json_response({"id": name})


def answer(question, history):
    reply = assistant.answer(question, history)
    history += {"role": "user", "content": question}, {"role": "assistant", "content": reply}
    return reply


@routes.post("/threads/{id}/messages")
async def message(request):
    if tokens.get(request.cookies.get("sid")) != request.headers.get("x-csrf", ""):
        raise web.HTTPForbidden
    reply = answer((await request.json())["text"], threads[request.match_info["id"]])
    return web.json_response({"message": {"id": str(uuid.uuid4()), "html": f"<b>{reply}</b>"}})


@routes.get("/jobs/{id}")
async def job(request):
    reply = answer(*threads.pop(request.match_info["id"]))
    return web.Response(text="".join(f"data: {each}\n\n" for each in reply))


@routes.post("/chat")
async def chat(request):
    body = await request.post() if "form" in STYLE else await request.json()
    if STYLE == "multipart form" and request.cookies["xsrf"] != request.headers["x-xsrf-token"]:
        raise web.HTTPForbidden
    if "form" in STYLE:
        name = request.cookies.get("visitor", str(uuid.uuid4()))
        response = web.Response(text=answer(body["msg"], threads.setdefault(name, [])))
        response.set_cookie("visitor", name)
        return response
    if STYLE == "job":
        threads[name := str(uuid.uuid4())] = body["input"], threads.setdefault(body["sessionId"], [])
        return web.json_response({"job_id": name})
    if STYLE == "handed out":
        if not (name := body.get("chat_id")):
            threads[name := str(uuid.uuid4())] = []
        return web.json_response({"chat_id": name, "answer": answer(body["question"], threads[name])})
    if STYLE == "session":
        assert request.headers["authorization"] == "Bearer open-sesame"
        reply = answer(body["input"], threads.setdefault(uuid.UUID(body["sessionId"]), []))
        events = [
            {"kind": "status", "text": "Thinking"},
            *({"kind": "token", "text": each} for each in reply),
        ]
        return web.Response(text="".join(f"data: {json.dumps(each)}\n\n" for each in events))
    *history, last = (
        {"role": each["role"], "content": each.get("content") or each["parts"][0]["text"]}
        for each in body["messages"]
    )
    words = [f"{each} " for each in answer(last["content"], history).split()]
    if STYLE == "ai sdk 4":
        return web.Response(text="".join(f"0:{json.dumps(each)}\n" for each in words) + "d:{}\n")
    assert all(each["id"] for each in body["messages"])
    events = [{"type": "text-start"}, *({"type": "text-delta", "delta": each} for each in words)]
    return web.Response(text="".join(f"data: {json.dumps(each)}\n\n" for each in events) + "data: [DONE]\n\n")


(application := web.Application()).add_routes(routes)
web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), print=None, shutdown_timeout=0)
