"""A simulated OpenAI server that costs next to nothing: it answers with the query's last word."""

from __future__ import annotations

import asyncio
import json
import re
import sys
from typing import Any


class Connection(asyncio.Protocol):
    served = 0

    def connection_made(self, transport: Any) -> None:
        self.transport, self.received = transport, b""

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: *(\d+)", head)
        if not gap or (length and len(body) < int(length[1])):
            return
        self.received = b""
        if head.startswith(b"GET"):
            self.send({"served": Connection.served})
            return
        Connection.served += 1
        request = json.loads(body)
        message = {"role": "assistant", "content": request["messages"][-1]["content"].split()[-1]}
        reply = {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 200, "completion_tokens": 1, "total_tokens": 201},
        }
        # The model's name is its latency in milliseconds.
        asyncio.get_running_loop().call_later(int(request["model"].strip("ms")) / 1000, self.send, reply)

    def send(self, reply: object) -> None:
        body = json.dumps(reply).encode()
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        self.transport.write(head.encode() + body)


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve())
