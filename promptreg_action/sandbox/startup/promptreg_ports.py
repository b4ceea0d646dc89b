"""Moves a Python server from its usual port to a free one. It imports only the standard library."""

from __future__ import annotations

import json
import socket
from typing import Any

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "")


def start(log: str, redirects: bool) -> None:
    kind: Any = socket.socket
    bind, getsockname = kind.bind, kind.getsockname
    usual_of: dict[int, int] = {}

    def is_fixed(own: Any, address: Any) -> bool:
        is_tcp = own.family in (socket.AF_INET, socket.AF_INET6) and own.type == socket.SOCK_STREAM
        return bool(is_tcp and address[1] and address[0] in _LOOPBACK)

    def moved_bind(own: Any, address: Any) -> None:
        if not is_fixed(own, address):
            bind(own, address)
            return
        host = "127.0.0.1" if own.family == socket.AF_INET else "::1"
        bind(own, (host, 0))
        usual_of[port := getsockname(own)[1]] = address[1]
        with open(log, "a", encoding="ascii") as file:
            file.write(json.dumps([address[1], host, port]) + "\n")

    def usual_name(own: Any) -> Any:
        """The server prints this address, and may build links from it."""
        name = getsockname(own)
        return (name[0], usual_of.get(name[1], name[1]), *name[2:]) if isinstance(name, tuple) else name

    def redirected(connect: Any) -> Any:
        def to_the_moved_port(own: Any, address: Any) -> Any:
            if is_fixed(own, address):
                with open(log, encoding="ascii") as file:
                    places = [each[1:] for each in map(json.loads, file) if each[0] == address[1]]
                # In the other address family the attempt must fail, and not reach the user's own server.
                fitting = [p for p in places if (p[0] == "::1") == (own.family == socket.AF_INET6)]
                address = (
                    tuple(fitting[-1]) if fitting else (address[0], places[-1][1]) if places else address
                )
            return connect(own, address)

        return to_the_moved_port

    kind.bind, kind.getsockname = moved_bind, usual_name
    if redirects:
        kind.connect, kind.connect_ex = redirected(kind.connect), redirected(kind.connect_ex)
