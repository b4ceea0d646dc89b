"""The server on loopback that an application's model calls are pointed at or rerouted to."""

import json
import secrets

from aiohttp import web

from promptreg_action.protocols.headers import ignores_retry_advice, passed_on
from promptreg_action.providers.client import HttpReply, in_the_background
from promptreg_action.subjects.application.incoming import Incoming
from promptreg_action.subjects.application.routes import Routes
from promptreg_action.subjects.application.session import Session
from promptreg_action.subjects.application.upstream import Upstream

LARGEST_REQUEST = 100 * 10**6
FAILED_DEPENDENCY = 424


class Line:
    """A line is one instance's own address.

    It takes one case at a time, so its requests belong to that case.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        self.session: Session | None = None


class Proxy:
    """A variable leads to `/SECRET/NUMBER/path`, and a hook to `/SECRET/https/HOST/path`."""

    def __init__(self, routes: Routes, model: str | None = None) -> None:
        self._routes, self._model = routes, model
        self._numbered = {str(number): upstream for number, upstream in enumerate(routes.addressed)}
        self._lines: dict[str, Line] = {}  # by a secret in the address, so that no other program is served
        self._port = in_the_background(self._listen()).result()

    async def _listen(self) -> int:
        application = web.Application(client_max_size=LARGEST_REQUEST)
        application.router.add_route("*", "/{secret}/{path:.*}", self._serve)
        # A cancelled handler is how a session learns that the application has hung up.
        self._runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return int(self._runner.addresses[0][1])

    def new_line(self) -> Line:
        secret = secrets.token_hex(16)
        self._lines[secret] = Line(f"http://127.0.0.1:{self._port}/{secret}")
        return self._lines[secret]

    def _destination(self, written: str) -> tuple[Upstream, str, str | None] | None:
        """Give the server, the path to ask it for, and the address from which the request was rerouted."""
        first, _, rest = written.partition("/")
        if upstream := self._numbered.get(first):
            return upstream, upstream.protocol.route(rest), None
        host, _, path = rest.partition("/")
        found = first in ("http", "https") and self._routes.rerouted(first, host, f"/{path}")
        return (*found, f"{first}://{rest}") if found else None

    async def _serve(self, request: web.Request) -> web.Response:
        line = self._lines.get(request.match_info["secret"])
        destination = self._destination(request.rel_url.raw_path.split("/", 2)[2]) if line else None
        if line is None or destination is None or ".." in request.match_info["path"].split("/"):
            raise web.HTTPNotFound
        session, content = line.session, await request.read()
        if session is None or session.has_ended:  # perhaps while the body was arriving
            raise web.HTTPServiceUnavailable(
                text="promptreg: the case has ended", headers={"x-should-retry": "false"}
            )
        try:
            body = json.loads(session.mask.in_json(content.decode("utf-8-sig")))
        except (ValueError, RecursionError):
            body = None
        upstream, path, address = destination
        call = Incoming(
            upstream.protocol,
            request.method,
            path,
            request.rel_url.raw_query_string,
            passed_on(request.headers),
            content,
            body if isinstance(body, dict) else {},
            address,
            session.mask.in_text,
        )
        call = call.with_model(self._model) if self._model else call
        if (reply := await session.handle(upstream, call)) is None:
            if request.transport:  # the application sees what it would see without the proxy: no server
                request.transport.abort()
            return web.Response(status=502)
        return _response(reply, call, upstream)

    async def _stop(self) -> None:
        for session in filter(None, (line.session for line in self._lines.values())):
            await session.end(0)
        await self._runner.cleanup()
        for upstream in self._routes.upstreams:
            await upstream.disconnect()

    def close(self) -> None:
        in_the_background(self._stop()).result()


def _response(reply: HttpReply, call: Incoming, upstream: Upstream) -> web.Response:
    status, headers = reply.status, passed_on(reply.headers)
    headers.pop("location", None)  # the application would follow it past the proxy
    if status >= 400 and (call.is_stateless or call.asks_a_model):
        headers["x-should-retry"] = "false"  # the retries have been made
        is_temporary = status in (408, 409, 429) or status >= 500
        if is_temporary and upstream.settings.retries and ignores_retry_advice(call.headers):
            status = FAILED_DEPENDENCY
            headers.pop("x-amzn-errortype", None)  # botocore goes by this too
    return web.Response(status=status, body=reply.content, headers=headers)
