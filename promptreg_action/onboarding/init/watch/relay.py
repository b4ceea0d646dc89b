"""Stands at a server's usual address, hands everything on to where it was moved, and keeps a record."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.watch.traffic import Seen
from promptreg_action.providers.client import in_the_background
from promptreg_action.sandbox.ports import MovedPorts, accepts
from promptreg_action.subjects.application.visit import cookies_in

LARGEST_REQUEST = 10**9
LARGEST_RESPONSE_KEPT = 10**7
# Without accept-encoding, responses are not compressed, and so can be read.
_NOT_HANDED_ON = {"connection", "keep-alive", "transfer-encoding", "upgrade", "accept-encoding", "expect"}
_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class Relay:
    """The relay passes a front end's requests to the moved server, and records them."""

    def __init__(self, moved: MovedPorts) -> None:
        self.seen: list[Seen] = []
        self._moved, self._runners = moved, dict[int, web.AppRunner]()
        self._client: aiohttp.ClientSession | None = None

    def open_new_ports(self) -> list[int]:
        """Listen in the place of each server that has come up. Raises UserError if its port is taken."""
        ports = sorted(self._moved.listening().keys() - self._runners.keys())
        for port in ports:
            try:
                in_the_background(self._listen(port)).result()
            except OSError as error:
                problem = f"the application's port {port} is not free: {error.strerror}"
                raise UserError(problem, "Stop the program that has it, such as your dev server.") from error
        return ports

    async def _listen(self, port: int) -> None:
        self._client = self._client or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent", "Content-Type"),
        )
        application = web.Application(client_max_size=LARGEST_REQUEST)
        application.router.add_route("*", "/{path:.*}", partial(self._serve, port))
        # A browser sends the cookies of every application that has ever run on localhost.
        limits = {"max_field_size": 2**16, "max_line_size": 2**16}
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01, **limits)  # type: ignore[arg-type]
        await runner.setup()
        self._runners[port] = runner
        await web.TCPSite(runner, "127.0.0.1", port).start()
        with suppress(OSError):  # a machine may have no IPv6
            await web.TCPSite(runner, "::1", port).start()

    async def _serve(self, port: int, request: web.Request) -> web.StreamResponse:
        if not (address := next(filter(accepts, self._moved.addresses(port)), None)):
            raise web.HTTPBadGateway(text="The application is not listening.")
        url = URL(
            f"{URL.build(scheme='http', host=address[0], port=address[1])}{request.raw_path}", encoded=True
        )
        try:
            if request.headers.get("upgrade", "").lower() == "websocket":
                return await self._websocket(request, url)
            return await self._exchange(port, request, url)
        except (aiohttp.ClientError, OSError) as error:
            raise web.HTTPBadGateway(text=f"The application broke off: {error}") from error

    async def _exchange(self, port: int, request: web.Request, url: URL) -> web.StreamResponse:
        assert self._client
        headers, content = _handed_on(request.headers), await request.read()
        seen = Seen(
            port, request.method, request.raw_path, {k.lower(): v for k, v in headers.items()}, content
        )
        self.seen.append(seen)
        try:
            async with self._client.request(
                request.method, url, headers=headers, data=content or None, allow_redirects=False
            ) as reply:
                pairs = [each.partition(";")[0] for each in reply.headers.getall("set-cookie", [])]
                seen.status, seen.cookies_set = reply.status, cookies_in(pairs)
                response = web.StreamResponse(status=reply.status, headers=_handed_on(reply.headers))
                await response.prepare(request)
                async for piece in reply.content.iter_any():
                    seen.response += piece if len(seen.response) < LARGEST_RESPONSE_KEPT else b""
                    with suppress(ConnectionError):  # a client may leave once it has read enough
                        await response.write(piece)
                return response
        finally:
            seen.ended = time.monotonic()

    async def _websocket(self, request: web.Request, url: URL) -> web.StreamResponse:
        assert self._client
        headers = {
            k: v for k, v in _handed_on(request.headers).items() if not k.lower().startswith("sec-websocket")
        }
        offered = [
            each.strip() for each in request.headers.get("sec-websocket-protocol", "").split(",") if each
        ]
        async with self._client.ws_connect(url, headers=headers, protocols=offered, max_msg_size=0) as server:
            client = web.WebSocketResponse(protocols=filter(None, [server.protocol]), max_msg_size=0)
            await client.prepare(request)
            await asyncio.gather(_pass_messages(client, server), _pass_messages(server, client))
            return client

    def close(self) -> None:
        async def stop() -> None:
            await asyncio.gather(*(each.cleanup() for each in self._runners.values()))
            if self._client:
                await self._client.close()

        in_the_background(stop()).result()


async def _pass_messages(source: _Socket, target: _Socket) -> None:
    with suppress(ConnectionError):
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await target.send_str(message.data)
            elif message.type is aiohttp.WSMsgType.BINARY:
                await target.send_bytes(message.data)
    await target.close(code=source.close_code if source.close_code not in (None, 0, 1005, 1006) else 1000)


def _handed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _NOT_HANDED_ON)
