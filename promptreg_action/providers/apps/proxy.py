"""The server on loopback that an application's SDK is pointed at."""

import json
import secrets
from collections.abc import Mapping

from aiohttp import web

from promptreg_action.providers.apps.session import Session
from promptreg_action.providers.apps.upstream import Incoming, Upstream
from promptreg_action.providers.client import in_the_background

LARGEST_REQUEST = 100 * 10**6
_OF_ONE_CONNECTION = {
    *("host", "connection", "keep-alive", "upgrade", "te", "expect", "proxy-authorization"),
    *("content-length", "content-encoding", "transfer-encoding", "accept-encoding", "server", "date"),
}
_BASE_URL_VARIABLES = {
    "openai/v1": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
}


class Line:
    """One instance's own address. It takes one case at a time, so its requests belong to that case."""

    def __init__(self, url: str) -> None:
        self.session: Session | None = None
        self.variables = {
            name: f"{url}/{path}" for path, names in _BASE_URL_VARIABLES.items() for name in names
        }


class Proxy:
    def __init__(self, upstreams: Mapping[str, Upstream]) -> None:
        self._upstreams = upstreams
        self._lines: dict[str, Line] = {}  # by a secret in the address, so that no other program is served
        self._port = in_the_background(self._listen()).result()

    async def _listen(self) -> int:
        application = web.Application(client_max_size=LARGEST_REQUEST)
        application.router.add_route("*", "/{secret}/{vendor:openai|anthropic}/{path:.*}", self._serve)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return int(self._runner.addresses[0][1])

    def new_line(self) -> Line:
        secret = secrets.token_hex(16)
        self._lines[secret] = Line(f"http://127.0.0.1:{self._port}/{secret}")
        return self._lines[secret]

    async def _serve(self, request: web.Request) -> web.Response:
        vendor, line = request.match_info["vendor"], self._lines.get(request.match_info["secret"])
        if line is None or ".." in request.match_info["path"].split("/"):
            raise web.HTTPNotFound
        if (session := line.session) is None:
            raise web.HTTPServiceUnavailable(text="promptreg: the case has ended")
        # Some clients expect /v1 in the base URL, and some add it.
        path = request.rel_url.raw_path.split("/", 3)[3].removeprefix("v1/").removeprefix("v1/")
        content = await request.read()
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            body = None
        call = Incoming(
            request.method,
            f"/v1/{path}" if vendor == "anthropic" else f"/{path}",
            request.rel_url.raw_query_string,
            _passed_on(request.headers),
            content,
            body if isinstance(body, dict) else {},
        )
        reply = await session.handle(self._upstreams[vendor], call)
        headers = _passed_on(reply.headers)
        headers.pop("location", None)  # the application would follow it past the proxy
        if reply.status >= 400 and self._upstreams[vendor].is_stateless(call):
            headers["x-should-retry"] = "false"  # the retries have been made
        return web.Response(status=reply.status, body=reply.content, headers=headers)

    async def _stop(self) -> None:
        for session in filter(None, (line.session for line in self._lines.values())):
            await session.end(0)
        await self._runner.cleanup()
        for upstream in self._upstreams.values():
            await upstream.disconnect()

    def close(self) -> None:
        in_the_background(self._stop()).result()


def _passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() not in _OF_ONE_CONNECTION}
