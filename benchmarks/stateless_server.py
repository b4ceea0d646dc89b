"""A server application with no state. It sends prompt.txt and the message to its model, and keeps a log."""

import http.client
import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

URL = urlsplit(os.environ["OPENAI_BASE_URL"])
MODEL = http.client.HTTPConnection(URL.netloc)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        query = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        content = Path("prompt.txt").read_text().replace("{{ query }}", query)
        body = json.dumps({"model": "0ms", "messages": [{"role": "user", "content": content}]}).encode()
        MODEL.request("POST", f"{URL.path}/chat/completions", body, {"content-type": "application/json"})
        answer = json.load(MODEL.getresponse())["choices"][0]["message"]["content"]
        with open("server.log", "a") as log:
            log.write(f"{query}\n")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer.encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
