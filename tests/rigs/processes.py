"""Looks at the processes whose ids a test's application wrote to a file."""

import time


def are_all_gone(pids):
    def is_running(pid):
        try:
            with open(f"/proc/{pid}/stat") as status:
                return status.read().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_running, pids.read_text().split())) and time.monotonic() < deadline:
        time.sleep(0.05)
    return pids.read_text() and not any(map(is_running, pids.read_text().split()))
