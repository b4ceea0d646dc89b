"""Speaks to the job's runner: workflow commands, outputs and the job summary."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from promptreg_action.errors import Place
from promptreg_action.forges.job import ActionsJob
from promptreg_action.text import clip, visible

ANNOTATION_LENGTH = 4000


@contextmanager
def commands_stopped() -> Iterator[None]:
    """The runner would obey a line of an answer that looks like a command."""
    word = secrets.token_hex(16)
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        print(f"::{word}::", flush=True)


def annotate(level: str, title: str, message: str, place: Place | None = None) -> None:
    properties = {"file": place.path, "line": place.line} if place else {}
    listed = ",".join(
        f"{name}={_encode(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in {**properties, "title": title}.items()
        if value
    )
    print(f"::{level} {listed}::{_encode(clip(visible(message), ANNOTATION_LENGTH))}", flush=True)


def _encode(text: str) -> str:
    return visible(text).replace("%", "%25")


def set_outputs(job: ActionsJob, values: Mapping[str, object]) -> None:
    _append(job, "GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in values.items()))


def add_summary(job: ActionsJob, markdown: str) -> None:
    _append(job, "GITHUB_STEP_SUMMARY", markdown)


def _append(job: ActionsJob, variable: str, text: str) -> None:
    if path := job.variables.get(variable):
        with open(path, "a", encoding="utf-8", newline="\n") as file:
            file.write(text)
