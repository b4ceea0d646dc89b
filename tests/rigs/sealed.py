"""Runs tests in a network namespace that has only loopback, for programs that might contact their makers."""

import fcntl
import os
import socket
import struct
import sys

from rigs import needs
from rigs.project import CHECKOUT, Project


def run_sealed(story, folder, env=None):
    as_oneself = ["--user", "--map-current-user", "--keep-caps"] if os.geteuid() else []
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        f"tests/sealed/{story}",
        f"--basetemp={folder}",
    ]
    result = Project(CHECKOUT).run(needs.program("unshare"), "--net", *as_oneself, *pytest, env=env)
    assert result.code == 0, result.out + result.err


def bring_up_loopback():
    set_flags, up = 0x8914, 1
    with open("/proc/self/net/route") as routes:
        assert routes.readlines()[1:] == [], "this must run in a network namespace of its own"
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
