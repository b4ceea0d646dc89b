"""The environment that points an application at the proxy without changing which vendor it picks."""

import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from promptreg_action.change.repository import Repository
from promptreg_action.protocols.base import Protocol
from promptreg_action.protocols.bedrock import BEDROCK
from promptreg_action.protocols.openai import AZURE, OPENAI
from promptreg_action.protocols.registry import PROTOCOLS
from promptreg_action.subjects.application.routes import Routes
from promptreg_action.subjects.application.upstream import NO_KEY, Upstream
from promptreg_action.suite.app_settings import PROXY, AppSettings

_JAVASCRIPT = ("*.js", "*.mjs", "*.cjs", "*.jsx", "*.ts", "*.mts", "*.cts", "*.tsx")


def is_loopback(host: str | None) -> bool:
    return host in ("localhost", "::1", "0.0.0.0") or str(host).startswith("127.")


class Pointing:
    """This works out the variables that lead one application to the proxy."""

    def __init__(self, routes: Routes, app: AppSettings, repo: Repository, own: dict[str, str]) -> None:
        """`own` is the suite's `env`."""
        self._routes, self._app, self._repo, self._own = routes, app, repo, own
        self._user = routes.user

    def keys(self, replayed: Collection[str]) -> dict[str, str]:
        """Give the user's keys, and placeholders for missing ones. `replayed` names a recording's vendors."""
        found: dict[str, str] = {}
        for upstream in (each for each in reversed(self._routes.addressed) if each.key_names):
            if upstream.access.key or self._lacks_a_key(upstream.protocol, replayed):
                found[upstream.access.key_name] = upstream.access.key or NO_KEY
        for protocol in (each for each in PROTOCOLS if not each.is_always_routed):
            own = {name: value for name in protocol.key_names if (value := self._user(name))}
            is_keyless = protocol.name in replayed or is_loopback(
                urlsplit(self._app.upstreams.get(protocol.name, "")).hostname
            )
            found |= own or dict.fromkeys(protocol.placeholder_keys(self._user) if is_keyless else (), NO_KEY)
        return found

    def _lacks_a_key(self, protocol: Protocol, replayed: Collection[str]) -> bool:
        """An application may pick its vendor by the key that it finds, so another's must not be outdone."""
        in_use = [each for each in PROTOCOLS if each.name in replayed or self._is_configured(each)]
        # AWS keys say nothing about the model's vendor.
        keyed = (each for each in PROTOCOLS if each is not BEDROCK and any(map(self._user, each.key_names)))
        return protocol in in_use or not (any(keyed) or any(not each.is_always_routed for each in in_use))

    def _is_configured(self, protocol: Protocol) -> bool:
        is_named = protocol.name in self._app.upstreams or protocol.name in self._routes.by_key
        return is_named or any(map(self._user, protocol.variables))

    def variables(self, proxy: str, log: Path) -> dict[str, str]:
        """Give the variables for one instance. `proxy` is its address there, and the hooks write to `log`."""

        def address(upstream: Upstream) -> str:
            return f"{proxy}/{self._routes.addressed.index(upstream)}{upstream.protocol.address_ending}"

        found = {name: address(each) + self._ending(each, name) for each, name in self._pointed()}
        for name, value in self._own.items():
            if PROXY.search(value):
                found[name] = PROXY.sub(
                    lambda match: address(self._routes.by_key[match[1] or "openai"]), value
                )
        for_the_hooks = {
            "proxy": proxy,
            "pattern": "|".join(each.pattern for each in self._routes.reroutings),
            "in_node": self._in_node,
            "log": str(log),
        }
        return found | {"PROMPTREG_ROUTES": json.dumps(for_the_hooks)}

    def _pointed(self) -> list[tuple[Upstream, str]]:
        return [(each, name) for each in self._routes.addressed for name in each.variables]

    def _ending(self, upstream: Upstream, variable: str) -> str:
        """Azure's portal gives an address with a final slash, and code that adds a path may rely on it."""
        return "/" * (not upstream.protocol.is_always_routed and self._user(variable).endswith("/"))

    @cached_property
    def _in_node(self) -> dict[str, str | None]:
        """List the variables that Node's processes get another value of, or none."""
        found: dict[str, str | None] = {
            name: each.endpoint for each, name in self._pointed() if each.protocol.has_http2_client_in_node
        }
        # Node's AzureOpenAI prefers this variable, and would send its key there.
        name = OPENAI.variables[0]
        has_azure = self._is_configured(AZURE) or any(
            v.startswith("AZURE_OPENAI") for v in self._user.names()
        )
        is_only_ours = not (self._user(name) or name in self._own)
        if is_only_ours and (
            (has_azure and OPENAI.name not in self._app.upstreams) or self._has_azure_client()
        ):
            found[name] = None
        return found

    def _has_azure_client(self) -> bool:
        words = ("grep", "--untracked", "--files-with-matches", "--word-regexp", "AzureOpenAI", "--")
        return bool(self._repo.run(*words, *_JAVASCRIPT, success=(0, 1)))
