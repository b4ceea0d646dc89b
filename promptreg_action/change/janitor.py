"""A program that clears up after promptreg, however that ends: even SIGKILL closes this one's input.

It takes a folder. Each line of input is +PID or -PID, as a worker starts or has ended.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def end(process: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(process, signal.SIGTERM)
        else:
            os.killpg(process, signal.SIGKILL)


def main(folder: str) -> None:
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for process in running:
        end(process)
    for _ in range(10):  # git, or a dying worker, may still be writing there
        if os.path.exists(folder):
            shutil.rmtree(folder, ignore_errors=True)
            time.sleep(0.2)


if __name__ == "__main__":
    main(sys.argv[1])
