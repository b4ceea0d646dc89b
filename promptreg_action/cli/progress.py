"""Shows, on stderr, how far a long run has got. A short run shows nothing."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from promptreg_action.text import visible

BAR_AFTER_SECONDS = 1
LINE_EVERY_SECONDS = 30


def progress(title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    # pre-commit and some CI runners give a program a terminal that nobody sees redrawn.
    is_watched = sys.stderr.isatty() and not os.environ.keys() & {"PRE_COMMIT", "CI"}
    return (_bar if is_watched else _lines)(visible(title), total)


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=total)
    delay = threading.Timer(BAR_AFTER_SECONDS, bar.start)
    delay.start()
    try:
        yield lambda more: bar.advance(task, more)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()


@contextmanager
def _lines(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Report progress line by line, since a log cannot redraw."""
    done, last = 0, time.monotonic()

    def advance(more: int) -> None:
        nonlocal done, last
        done += more
        if time.monotonic() - last > LINE_EVERY_SECONDS:
            last = time.monotonic()
            print(f"promptreg: {title}: {done} of {total}", file=sys.stderr, flush=True)

    yield advance
