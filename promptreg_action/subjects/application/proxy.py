"""The server on loopback that an application's SDK is pointed at."""

import json
import secrets
from collections.abc import Sequence

from aiohttp import web

from promptreg_action.protocols.headers import passed_on
from promptreg_action.providers.client import in_the_background
from promptreg_action.subjects.application.session import Session
from promptreg_action.subjects.application.upstream import Incoming, Upstream

LARGEST_REQUEST = 100 * 10**6


class Line:
    """One instance's own address. It takes one case at a time, so its requests belong to that case."""

    def __init__(self, url: str, upstreams: Sequence[Upstream]) -> None:
        self.session: Session | None = None
        self.variables = {
            name: f"{url}/{number}{upstream.vendor.address_ending}"
            for number, upstream in enumerate(upstreams)
            for name in upstream.variables
        }


class Proxy:
    def __init__(self, upstreams: Sequence[Upstream]) -> None:
        self._upstreams = {str(number): upstream for number, upstream in enumerate(upstreams)}
        self._lines: dict[str, Line] = {}  # by a secret in the address, so that no other program is served
        self._port = in_the_background(self._listen()).result()

    async def _listen(self) -> int:
        application = web.Application(client_max_size=LARGEST_REQUEST)
        application.router.add_route("*", "/{secret}/{upstream}/{path:.*}", self._serve)
        # A cancelled handler is how a session learns that the application has hung up.
        self._runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return int(self._runner.addresses[0][1])

    def new_line(self) -> Line:
        secret = secrets.token_hex(16)
        self._lines[secret] = Line(f"http://127.0.0.1:{self._port}/{secret}", list(self._upstreams.values()))
        return self._lines[secret]

    async def _serve(self, request: web.Request) -> web.Response:
        upstream = self._upstreams.get(request.match_info["upstream"])
        line = self._lines.get(request.match_info["secret"])
        if line is None or upstream is None or ".." in request.match_info["path"].split("/"):
            raise web.HTTPNotFound
        session, content = line.session, await request.read()
        if session is None or session.has_ended:  # perhaps while the body was arriving
            raise web.HTTPServiceUnavailable(
                text="promptreg: the case has ended", headers={"x-should-retry": "false"}
            )
        # Some clients expect /v1 in the base URL, and some add it.
        path = request.rel_url.raw_path.split("/", 3)[3].removeprefix("v1/").removeprefix("v1/")
        try:
            body = json.loads(session.mask.in_json(content.decode("utf-8-sig")))
        except (ValueError, RecursionError):
            body = None
        call = Incoming(
            request.method,
            upstream.vendor.route_start + path,
            request.rel_url.raw_query_string,
            passed_on(request.headers),
            content,
            body if isinstance(body, dict) else {},
        )
        reply = await session.handle(upstream, call)
        headers = passed_on(reply.headers)
        headers.pop("location", None)  # the application would follow it past the proxy
        if reply.status >= 400 and upstream.is_stateless(call):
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
