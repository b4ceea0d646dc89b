"""Sends a Python application's requests for model hosts to the proxy, and notes what goes elsewhere.

Each HTTP library is patched when the application imports it. Like sitecustomize.py, this runs under the
user's interpreter (3.8 or later), and imports only the standard library.
"""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

_PORTS = {"http": 80, "https": 443}


class Router:
    """This decides which requests go to the proxy, and logs the others."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.proxy: str = settings["proxy"]
        self.address = ("127.0.0.1", urlsplit(self.proxy).port or 80)
        self._pattern, self._log = settings["pattern"], settings["log"]
        self._noted: set[str] = set()

    def note(self, line: str) -> None:
        if line not in self._noted and len(self._noted) < 100:
            self._noted.add(line)
            with contextlib.suppress(OSError), open(self._log, "a", encoding="utf-8") as log:
                log.write(line + "\n")

    def note_connection(self, address: Any) -> None:
        if isinstance(address, tuple) and address != self.address:
            self.note("connection")

    def rerouted(self, method: str, url: str) -> str | None:
        """Give the address at the proxy, or None for a request that is left alone."""
        parts = urlsplit(url)
        if parts.scheme not in _PORTS or url.startswith(self.proxy):
            return None
        host = re.sub(f":{_PORTS[parts.scheme]}$", "", parts.netloc.rpartition("@")[2].lower())
        path = parts.path or "/"
        if re.match(self._pattern, host + path):
            return f"{self.proxy}/{parts.scheme}/{host}{path}{'?' * bool(parts.query)}{parts.query}"
        if method.upper() == "POST":
            self.note(f"post {host}{path}")
        return None

    def rerouted_path(self, method: str, scheme: str, host: str, port: int | None, path: str) -> str | None:
        """Do the same for a library that has a connection to the host, or to a proxy of the user's."""
        host = f"[{host}]" if ":" in host and not host.startswith("[") else host
        url = f"{scheme}://{host}:{port or _PORTS[scheme]}{path}" if path.startswith("/") else path
        found = self.rerouted(method, url)
        return found and "/" + found.split("/", 3)[3]


def _replace(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement gets the original first. A version without that method is left alone."""
    if original := getattr(owner, name, None):

        @functools.wraps(original)
        def replaced(*arguments: Any, **options: Any) -> Any:
            return replacement(original, *arguments, **options)

        setattr(owner, name, replaced)


def _httpx(router: Router, module: Any) -> None:
    """This comes after authentication, so a signature is made for the real address."""

    @contextlib.contextmanager
    def moved(request: Any) -> Any:
        own = request.url
        if "upgrade" not in request.headers and (url := router.rerouted(request.method, str(own))):
            request.url = module.URL(url)
        try:
            yield
        finally:
            request.url = own

    def send(original: Any, client: Any, request: Any, *rest: Any, **options: Any) -> Any:
        with moved(request):
            return original(client, request, *rest, **options)

    async def send_later(original: Any, client: Any, request: Any, *rest: Any, **options: Any) -> Any:
        with moved(request):
            return await original(client, request, *rest, **options)

    def transport(original: Any, client: Any, url: Any) -> Any:
        """A proxy that the code names for its client could not reach ours."""
        return client._transport if str(url).startswith(router.proxy) else original(client, url)

    for client, sender in ((module.Client, send), (module.AsyncClient, send_later)):
        _replace(client, "_send_single_request", sender)
        _replace(client, "_transport_for_url", transport)


def _urllib3(router: Router, module: Any) -> None:
    """requests and botocore send through this."""
    ours = module.HTTPConnectionPool(*router.address, maxsize=64)

    def urlopen(original: Any, pool: Any, method: str, url: str, *rest: Any, **options: Any) -> Any:
        if path := router.rerouted_path(method, pool.scheme, pool.host, pool.port, url):
            options.setdefault("timeout", pool.timeout)
            pool, url = ours, path
        return original(pool, method, url, *rest, **options)

    _replace(module.HTTPConnectionPool, "urlopen", urlopen)


def _http_client(router: Router, module: Any) -> None:
    """urllib and httplib2 send through this."""

    def connect(connection: Any) -> None:
        connection.sock = module.socket.create_connection(router.address, connection.timeout)

    def putrequest(original: Any, connection: Any, method: str, url: str, *rest: Any, **options: Any) -> Any:
        scheme = "https" if connection.default_port == _PORTS["https"] else "http"
        tunnel = connection._tunnel_host, connection._tunnel_port
        host, port = tunnel if tunnel[0] else (connection.host, connection.port)
        path = router.rerouted_path(method, scheme, host, port, url)
        if bool(path) != ("connect" in vars(connection)):
            connection.close()
            if path:
                connection.connect = functools.partial(connect, connection)
            else:
                del connection.connect
        return original(connection, method, path or url, *rest, **options)

    _replace(module.HTTPConnection, "putrequest", putrequest)


def _aiohttp(router: Router, module: Any) -> None:
    def start(original: Any, request: Any, method: str, url: Any, **options: Any) -> None:
        is_upgrade = any(name.lower() == "upgrade" for name in options.get("headers") or ())
        if not is_upgrade and (moved := router.rerouted(method, str(url))):
            url, options["proxy"] = module.URL(moved, encoded=True), None
        original(request, method, url, **options)

    _replace(module.ClientRequest, "__init__", start)


def _botocore(router: Router, module: Any) -> None:
    """botocore sends a Bedrock API key only over TLS. That is not needed on the way to the proxy."""

    def add_auth(original: Any, signer: Any, request: Any) -> None:
        own = request.url
        request.url = own.replace("http", "https", 1) if own.startswith(router.proxy) else own
        try:
            original(signer, request)
        finally:
            request.url = own

    _replace(getattr(module, "BearerAuth", None), "add_auth", add_auth)


_PATCHES: dict[str, Callable[[Router, Any], None]] = {
    "httpx._client": _httpx,
    "httpx2._client": _httpx,
    "urllib3.connectionpool": _urllib3,
    "http.client": _http_client,
    "aiohttp.client_reqrep": _aiohttp,
    "botocore.auth": _botocore,
    "grpc": lambda router, _: router.note("connection"),  # its connections raise no audit event
}


class _PatchingLoader:
    def __init__(self, loader: Any, patch: Callable[[Any], None]) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        self._loader.exec_module(module)
        self._patch(module)


class Patcher:
    """This import hook patches each of the HTTP libraries once it is imported."""

    def __init__(self, router: Router) -> None:
        self._router = router

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _PATCHES:
            return None
        later = (
            each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec")
        )
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _PatchingLoader(spec.loader, functools.partial(_PATCHES[name], self._router))
        return spec


def start(settings: dict[str, Any]) -> Router:
    router = Router(settings)
    router.note("start")
    sys.meta_path.insert(0, Patcher(router))
    for name in _PATCHES.keys() & sys.modules.keys():  # a .pth file may have imported one
        _PATCHES[name](router, sys.modules[name])
    return router
