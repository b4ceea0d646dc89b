"""A program that clears up after promptreg, however that ends: even SIGKILL closes this one's input.

It takes a folder to remove. Each line of input is `+PID MARK` as a process starts, `-PID MARK` once it and
its children have ended, or `=PATH` for a further file to remove.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time

# A child may leave its process group, as browsers and tool servers do. It still inherits this variable.
MARK_VARIABLE = "PROMPTREG_PROCESS_MARK"


def new_mark() -> int:
    return 2**62 + int.from_bytes(os.urandom(7), "big")


def set_mark(process: int, mark: int) -> None:
    """Mark the children that get an empty environment too, through a limit that is too high to matter."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(process, resource.RLIMIT_RTTIME, (mark, resource.RLIM_INFINITY))


def marked(mark: int) -> set[int]:
    variable, found = f"{MARK_VARIABLE}={mark}".encode(), set()
    if sys.platform == "linux":
        import resource

        for process in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                if resource.prlimit(process, resource.RLIMIT_RTTIME)[0] == mark:
                    found.add(process)
                with open(f"/proc/{process}/environ", "rb") as environment:
                    found |= {process} if variable in environment.read() else set()
    else:
        with contextlib.suppress(OSError):
            listing = subprocess.run(["ps", "-axEww", "-o", "pid=,command="], capture_output=True).stdout
            found = {int(line.split()[0]) for line in listing.splitlines() if variable in line}
    return found


def end(process: int, mark: int) -> None:
    """Kill a process that leads a group of its own, and every process that descends from it."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process)], capture_output=True)
    else:
        with contextlib.suppress(OSError):
            os.killpg(process, signal.SIGKILL)
        killed = {process}
        while left := marked(mark) - killed:  # one may have started another meanwhile
            for each in left:
                with contextlib.suppress(OSError):
                    os.kill(each, signal.SIGKILL)
            killed |= left


def main(folder: str) -> None:
    running: set[str] = set()
    files = []
    for line in sys.stdin:
        if line[0] == "=":
            files.append(json.loads(line[1:]))
        else:
            (running.add if line[0] == "+" else running.discard)(line[1:])
    for process in running:
        end(*map(int, process.split()))
    for file in files:
        with contextlib.suppress(OSError):
            os.remove(file)
    for _ in range(10):  # git, or a dying worker, may still be writing there
        if os.path.exists(folder):
            shutil.rmtree(folder, ignore_errors=True)
            time.sleep(0.2)


if __name__ == "__main__":
    main(sys.argv[1])
