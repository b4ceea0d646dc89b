"""Sends a request with aiohttp, through the proxy and with the certificates that the environment names."""

import base64
import json
import os
import ssl
import urllib.request
from typing import Any
from urllib.parse import unquote, urlsplit

import aiohttp
from yarl import URL

from promptreg_action.protocols.aws import EVENT_STREAM, DamagedStream, events_as_text
from promptreg_action.protocols.http_errors import HttpError
from promptreg_action.providers.client import Client, HttpReply
from promptreg_action.providers.endpoints import Endpoint
from promptreg_action.records import Refusal

CONNECT_SECONDS = 4


class HttpClient(Client):
    """This client sends requests with aiohttp."""

    def __init__(self, provider: Endpoint, url: str, headers: dict[str, str]) -> None:
        super().__init__(provider)
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            remedy = (
                f"Check {self.settings.provider.upper()}_BASE_URL. It must start with http:// or https://."
            )
            raise Refusal(f"the model's address is not valid: {self.host}", remedy)
        login, _, host = parts.netloc.rpartition("@")
        basic = base64.b64encode(unquote(login).encode()).decode()
        self._login = {"authorization": f"Basic {basic}"} if login else {}
        self.url, self._proxy = parts._replace(netloc=host).geturl(), _proxy_for(parts.scheme, host)
        self._headers = {"content-type": "application/json", "user-agent": "promptreg", **headers}
        self._tls = _trusted_certificates() if parts.scheme == "https" else True
        self._session: aiohttp.ClientSession | None = None
        self._unreachable: tuple[type[Exception], ...] = (
            aiohttp.ClientConnectorError,
            aiohttp.ConnectionTimeoutError,
        )

    def _new_session(self) -> aiohttp.ClientSession:
        options: dict[str, Any] = {"limit": 0, "ssl": self._tls}
        proxy = self._proxy
        if proxy and proxy.startswith("socks"):
            import aiohttp_socks as socks

            scheme, _, address = proxy.partition("://")
            proxy, url = None, f"{scheme.rstrip('ah')}://{address}"
            connector: aiohttp.TCPConnector = socks.ProxyConnector.from_url(
                url, rdns=scheme != "socks4", **options
            )
            self._unreachable += socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError
        else:
            connector = aiohttp.TCPConnector(**options)
        timeout = aiohttp.ClientTimeout(self.settings.timeout, sock_connect=CONNECT_SECONDS)
        cookies = aiohttp.DummyCookieJar()
        return aiohttp.ClientSession(connector=connector, timeout=timeout, proxy=proxy, cookie_jar=cookies)

    async def exchange(self, body: dict[str, Any]) -> HttpReply | HttpError:
        return await self.send("POST", self.url, self._headers, json.dumps(body).encode())

    async def send(
        self,
        method: str,
        url: str | URL,
        headers: dict[str, str],
        data: bytes,
        *,
        allow_redirects: bool = True,
    ) -> HttpReply | HttpError:
        self._session = self._session or self._new_session()
        try:
            async with self._session.request(
                method, url, data=data or None, headers=headers | self._login, allow_redirects=allow_redirects
            ) as reply:
                content = await reply.read()
                is_binary = reply.content_type == EVENT_STREAM
                text = events_as_text(content) if is_binary else content.decode(errors="replace")
                return HttpReply(reply.status, text, reply.headers, content)
        except self._unreachable as error:
            return HttpError("retry", f"cannot reach {self.host}: {error}", unreachable=True)
        except (aiohttp.ClientError, ConnectionError, EOFError, DamagedStream) as error:
            return HttpError("retry", f"the connection to {self.host} failed: {error}")

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _proxy_for(scheme: str, host: str) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(host):
        return None
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    is_socks = parts.scheme in ("socks", "socks4", "socks4a", "socks5", "socks5h")
    port = parts.netloc.rpartition("@")[2].rpartition("]")[2].partition(":")[2]
    if (
        not (is_socks or parts.scheme in ("http", "https"))
        or not parts.hostname
        or not (port or "0").isdecimal()
    ):
        remedy = (
            "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY. They take http://, https:// or socks5:// addresses."
        )
        raise Refusal("the proxy's address is not valid", remedy)
    netloc = f"{parts.netloc}:1080" if is_socks and not port else parts.netloc
    return f"{'socks5' if parts.scheme == 'socks' else parts.scheme}://{netloc}"


def _trusted_certificates() -> ssl.SSLContext:
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if not (file or folder):
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        problem = f"the trusted certificates cannot be loaded: {error.strerror}"
        raise Refusal(problem, "Check SSL_CERT_FILE and SSL_CERT_DIR.") from error
