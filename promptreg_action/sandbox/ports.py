"""Ports for servers. A start-up hook moves a server that has a fixed one, and notes where it went."""

import json
import socket
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]
_GIVEN_OUT: set[int] = set()


class MovedPorts:
    """This reads where the start-up hooks have moved a server's ports."""

    def __init__(self, log: Path) -> None:
        """Each line of the log has a usual port, and the host and port that stand in for it."""
        self._log = log
        self._found: dict[int, Address] = {}
        log.write_bytes(b"")

    def variables(self, *, redirects: bool) -> dict[str, str]:
        """With `redirects`, the application's own connections to a usual port are moved too."""
        return {"PROMPTREG_PORTS": json.dumps({"log": str(self._log), "redirects": redirects})}

    def add(self, usual: int, address: Address) -> None:
        with self._log.open("a", encoding="ascii") as log:
            log.write(json.dumps([usual, *address]) + "\n")

    def addresses(self, usual: int) -> list[Address]:
        """The latest comes first, since a server may restart, or only try a port out."""
        return [(host, moved) for port, host, moved in reversed(self._lines()) if port == usual]

    def listening(self) -> dict[int, Address]:
        """Give each usual port's first stand-in that has accepted a connection."""
        for usual in {line[0] for line in self._lines()} - self._found.keys():
            if address := next(filter(accepts, self.addresses(usual)), None):
                self._found[usual] = address
        return self._found

    def _lines(self) -> list[tuple[int, str, int]]:
        return list(map(json.loads, self._log.read_bytes().split(b"\n")[:-1]))


def accepts(address: Address) -> bool:
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False


def free_port() -> int:
    """A server takes a while to claim its port, and meanwhile the system may offer the same one again."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _GIVEN_OUT:
            _GIVEN_OUT.add(port)
            return port
