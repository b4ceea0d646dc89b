"""Decides which server each of an application's requests goes to."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from promptreg_action.protocols.base import Protocol
from promptreg_action.protocols.registry import BY_NAME, PROTOCOLS
from promptreg_action.providers.base import Answerer
from promptreg_action.subjects.application.access import Variables
from promptreg_action.subjects.application.upstream import Upstream
from promptreg_action.suite.app_settings import PROXY, AppSettings


class OwnServer(Protocol):
    """This protocol is that of a host for which no vendor is known."""

    name = "upstream"


class Rerouting(NamedTuple):
    """This says where the requests go that the start-up hooks take from one address."""

    pattern: str  # matches the start of "host[:port]/path"
    protocol: Protocol | None  # None: that of the vendor whose host it is
    target: str | None  # None: the host itself
    prefix: str = ""  # the part of the path that `target` replaces


class Routes:
    """This maps an application's variables and hosts to their upstream servers."""

    def __init__(self, application: Answerer, app: AppSettings, user: Variables) -> None:
        self._application, self._app, self.user = application, app, user
        self._servers: dict[tuple[Protocol, str], Upstream] = {}
        # These have an address at the proxy, which variables are pointed at.
        self.addressed: list[Upstream] = []
        for protocol in BY_NAME.values():
            for variable in (name for name in protocol.variables if self._is_pointed(protocol, name)):
                url = app.upstreams.get(protocol.name) or (
                    None if protocol.is_always_routed else user(variable)
                )
                self._add(Upstream(protocol, url, application, user, variable))
        wanted = {match[1] or "openai" for value in app.env.values() for match in PROXY.finditer(value)}
        self.by_key = {key: self._for_env(key) for key in sorted(wanted)}
        self.reroutings = list(self._reroutings())

    def _is_pointed(self, protocol: Protocol, variable: str) -> bool:
        """Setting a variable could make the application pick another vendor, so most are only replaced."""
        if protocol.is_always_routed:
            return True
        if value := self.user(variable):  # without a scheme, the code may add a port to it
            return value.startswith(("http://", "https://"))
        return protocol.name in self._app.upstreams and variable == protocol.variables[0]

    def _add(self, upstream: Upstream) -> Upstream:
        key = upstream.protocol, upstream.identity()
        known = next((each for each in self.addressed if (each.protocol, each.identity()) == key), None)
        if known:
            known.variables += upstream.variables
        else:
            self.addressed.append(upstream)
        return known or upstream

    def _for_env(self, key: str) -> Upstream:
        if (protocol := BY_NAME.get(key)) is None:
            protocol, url = _protocol_at(key), self._app.hosts[key] or f"https://{key}"
        elif known := next((each for each in self.addressed if each.protocol is protocol), None):
            return known
        elif not (
            url := self._app.upstreams.get(key) or self.user(protocol.variables[0]) or protocol.default_url
        ):
            raise self._application.refusal(
                f"`env` has {{proxy:{key}}}, and {key} has no address of its own",
                f"Name the server under `upstream`, or set {protocol.variables[0]}.",
                "env",
            )
        return self._add(Upstream(protocol, url, self._application, self.user))

    def _reroutings(self) -> Iterator[Rerouting]:
        """Yield the reroutings in the order in which they are tried. The first that matches counts."""
        for host in sorted(self._app.hosts, key=len, reverse=True):
            name, port = re.escape(re.sub(":(80|443)$", "", host)), "" if ":" in host else r"(:\d+)?"
            yield Rerouting(f"{name}{port}/", None, self._app.hosts[host])
        for protocol in PROTOCOLS:
            target = self._app.upstreams.get(protocol.name)
            yield Rerouting(f"({protocol.hosts}){protocol.paths}", protocol, target)
            # The code may hold the user's own address too, or load it from a file over our variable.
            for written in () if protocol.is_always_routed else (target, *map(self.user, protocol.variables)):
                if written and (parts := urlsplit(protocol.address(written))).hostname:
                    host = re.sub(":(80|443)$", "", parts.netloc.rpartition("@")[2].lower())
                    prefix = parts.path.rstrip("/")
                    yield Rerouting(re.escape(host + prefix) + protocol.paths, protocol, target, prefix)

    def rerouted(self, scheme: str, host: str, path: str) -> tuple[Upstream, str] | None:
        """Find the server for a request that a hook rerouted, and the path to ask it for."""
        found = next((each for each in self.reroutings if re.match(each.pattern, host + path)), None)
        if found is None:
            return None
        origin = f"{scheme}://{host}"
        if protocol := found.protocol:
            url = found.target or origin + found.prefix + protocol.address_ending
            path = protocol.route(path.removeprefix(found.prefix)[1:])
        else:
            protocol, url = _protocol_at(host), found.target or origin
        if (protocol, url) not in self._servers:
            self._servers[protocol, url] = Upstream(protocol, url, self._application, self.user)
        return self._servers[protocol, url], path

    @property
    def upstreams(self) -> list[Upstream]:
        return [*self.addressed, *self._servers.values()]

    def identity(self) -> list[object]:
        """List what decides the servers. With only OpenAI and Anthropic, it is as in the second release."""
        return [*(each.identity() for each in self.addressed), *sorted(self._app.hosts.items())]

    def address_variable(self) -> str | None:
        """Name a variable that a recording depends on, since it supplies a server's address."""
        return next(filter(None, map(self._variable_of, self.addressed)), None)

    def _variable_of(self, upstream: Upstream) -> str | None:
        if upstream.protocol.is_always_routed:
            return upstream.address_variable()
        if upstream.protocol.name in self._app.upstreams or upstream.is_the_vendors_own:
            return None
        return next((name for name in upstream.variables if name not in self._app.env), None)


def _protocol_at(host: str) -> Protocol:
    return next((each for each in PROTOCOLS if re.fullmatch(each.hosts, host)), _OWN_SERVER)


_OWN_SERVER = OwnServer()
