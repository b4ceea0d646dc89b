"""An HTTP server on loopback that hands each request to a function."""

import json
import os
import socket
import struct
import threading
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: object
    content: bytes = b""


@dataclass
class Reply:
    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    drips: bool = False  # a space now and then, and never the body


HANG_UP = Reply(0)
RESET = Reply(0)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_up(url, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(url, timeout=5):
            return
        time.sleep(0.1)
    raise RuntimeError(f"{process.args[0]} did not come up")


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.stopping = threading.Event()

    def respond(self, call):
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, self.path, headers, json.loads(content) if content else None, content)
        self.server.calls.append(call)
        reply = self.server.respond(call)
        if reply is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
        if reply is HANG_UP or reply is RESET:
            return
        written = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        data = written if isinstance(written, bytes) else written.encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"content-type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(10**6 if reply.drips else len(data)))
            self.end_headers()
            while reply.drips and not self.server.stopping.wait(0.02):
                self.wfile.write(b" ")
            self.wfile.write(data)

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        pass
