"""A private repository over HTTP: git's own backend, and as much of the LFS API as a download takes."""

import base64
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def private_git_server(repository, token):
    """Gives the server's address and the header that signs in. The repository is at /shop.git."""
    login, environment = (
        "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode(),
        dict(os.environ),
    )

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            path, _, query = self.path.removeprefix("/shop.git").partition("?")
            if self.headers.get_all("authorization") != [login]:
                self.reply(401, "text/plain", b"")
            elif path.endswith("/objects/batch"):
                wanted = json.loads(content)["objects"]
                objects = [{**o, "actions": {"download": {"href": f"{url}/lfs/{o['oid']}"}}} for o in wanted]
                self.reply(200, "application/vnd.git-lfs+json", json.dumps({"objects": objects}).encode())
            elif path.startswith("/lfs/"):
                (file,) = repository.glob(f".git/lfs/objects/*/*/{path[5:]}")
                self.reply(200, "application/octet-stream", file.read_bytes())
            else:
                self.git(path, query, content)

        def git(self, path, query, content):
            variables = {
                "GIT_PROJECT_ROOT": str(repository),
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH_INFO": path,
                "REQUEST_METHOD": self.command,
                "QUERY_STRING": query,
                **{f"HTTP_{k.upper().replace('-', '_')}": value for k, value in self.headers.items()},
                "CONTENT_TYPE": self.headers.get("content-type", ""),
            }
            command = ["git", "-c", "uploadpack.allowFilter=true", "http-backend"]
            head, _, body = subprocess.check_output(
                command, input=content, env=environment | variables
            ).partition(b"\r\n\r\n")
            self.reply(200, head.decode().partition("Content-Type: ")[2].splitlines()[0], body)

        def reply(self, status, kind, body):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield url, f"Authorization: {login}"
        server.shutdown()
