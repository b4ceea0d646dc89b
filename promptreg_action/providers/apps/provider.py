"""The provider behind `app`."""

from __future__ import annotations

import json
import os
import posixpath
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from promptreg_action.change.scope import INCOMPLETE
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.replies import Unchecked
from promptreg_action.providers.apps.instances import Command, Function, Instance, Server
from promptreg_action.providers.apps.outputs import answer_in
from promptreg_action.providers.apps.proxy import Line, Proxy
from promptreg_action.providers.apps.session import Session
from promptreg_action.providers.apps.upstream import Upstream
from promptreg_action.providers.base import ModelCalls
from promptreg_action.providers.client import in_the_background
from promptreg_action.providers.dotenv_files import dotenv_files
from promptreg_action.providers.own_code import CodeProvider
from promptreg_action.records import Answer, MissingKey, NoAnswer, Refusal, Request
from promptreg_action.suite.app_settings import AppSettings
from promptreg_action.suite.app_templates import app_input
from promptreg_action.suite.config import Origin
from promptreg_action.suite.files import Files
from promptreg_action.suite.model_settings import VARIABLE
from promptreg_action.text import clip

# The Agents SDK would upload a trace of every run to its vendor.
_QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}


class AppProvider(CodeProvider[Instance]):
    is_a_model = False
    calls_models = True

    def __init__(self, app: AppSettings, snapshot: Snapshot, origin: Origin) -> None:
        super().__init__(app.as_model(), snapshot, replace(origin, model_key="app"))
        self._app = app
        self._proxy: Proxy | None = None
        self._upstreams = {
            vendor: Upstream(vendor, url, self.settings, snapshot, self.origin)
            for vendor, url in app.upstreams.items()
        }

    def identity(self) -> list[object]:
        shaping = self._app.model_dump(include={"url", "body", "answer", "env"})
        return ["app", *super().identity(), shaping, [each.identity() for each in self._upstreams.values()]]

    def endpoint_key(self) -> object:
        return "app"

    def secrets(self) -> list[str]:
        own = [self._variable(name) for value in self._app.env.values() for name in VARIABLE.findall(value)]
        return [*own, *(secret for each in self._upstreams.values() for secret in each.secrets())]

    def _variable(self, name: str) -> str:
        sources = (os.environ, *dotenv_files(self.snapshot.repo, self.origin.folder))
        return next((source[name] for source in sources if source.get(name)), "")

    def body(self, request: Request) -> dict[str, Any]:
        given = app_input(self._app, request, "SESSION")
        if self._app.call:
            return {"call": self._app.call, **given.arguments}
        return (
            {"run": given.words, "stdin": given.stdin}
            if self._app.run
            else {"url": given.target, "body": given.body}
        )

    @cached_property
    def _named_files(self) -> set[str]:
        if self._app.call:
            path = self.origin.path(self._app.call.rpartition(":")[0], "app", "call")
            Files(self.snapshot).text(path, self.origin.place("app", "call"))
        words = [self._app.call] if self._app.call else [*self.words, *self._script_words()]
        modules = [word.partition(":")[0] for word in words]  # as in `uvicorn api:app` and `python -m api`
        named = self.files_named_in([*modules, *(f"{each.replace('.', '/')}.py" for each in modules)])
        return {INCOMPLETE, *(path for path in named if self.snapshot.exists(path) or self._is_on_disk(path))}

    def _is_on_disk(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return (self.snapshot.repo.root / path).is_file()
        return False

    def _script_words(self) -> list[str]:
        """For a command such as `npm start`."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            manifest = self.snapshot.read(posixpath.join(self.origin.folder, "package.json"))
            scripts = json.loads(manifest or b"")["scripts"]
            return [word for name in self.words if name in scripts for word in scripts[name].split()]
        return []

    def named_files(self) -> set[str]:
        return self._named_files

    def begin(self) -> None:
        self._files_read |= self.named_files()
        sandbox, environment = self.sandbox, self.sandbox.environment
        within = (
            each for each in (sandbox.folder, *sandbox.folder.parents) if each.is_relative_to(sandbox.tree)
        )
        programs = [folder / "node_modules" / ".bin" for folder in within]
        python = Path(sandbox.python()).parent
        is_virtualenv = (python.parent / "pyvenv.cfg").exists() or "PROMPTREG_PYTHON" in environment
        environment["PATH"] = sandbox.prepended("PATH", [*programs, *[python] * is_virtualenv])
        for name in ("NO_PROXY", "no_proxy"):
            others = environment.get(name) or environment.get(name.swapcase())
            environment[name] = others if others == "*" else ",".join(filter(None, (others, "127.0.0.1")))
        for upstream in self._upstreams.values():
            environment |= upstream.key_variables
        for missing in (
            n for text in self._app.env.values() for n in VARIABLE.findall(text) if not self._variable(n)
        ):
            problem = f"`env` uses the environment variable {missing}, which is not set"
            raise MissingKey(
                problem, "Export it, or put it in an ignored .env.", self.origin.model_place("env")
            )
        own = {
            name: VARIABLE.sub(lambda m: self._variable(m[1]), text) for name, text in self._app.env.items()
        }
        environment |= _QUIET | own
        self._proxy = Proxy(self._upstreams)

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        (request,) = requests
        result, session = self._run(request, request.model_calls)
        if session.has_lost_stored_replies:
            result, _ = self._run(request, request.model_calls.afresh())
        if isinstance(result, NoAnswer) and result.refusal:
            raise result.refusal
        return [result]

    def _run(self, request: Request, calls: ModelCalls) -> tuple[Answer | NoAnswer, Session]:
        instance = self.take(lambda: self._started(calls))
        with self._listening(instance.line, calls) as session:
            began = time.monotonic()
            output = instance.reply(app_input(self._app, request, secrets.token_hex(8)))
            seconds = time.monotonic() - began
        if instance.is_usable:
            self.give_back(instance)
        # A failed model call is the cause, whatever the application made of it.
        if error := session.error:
            return error, session
        if isinstance(output, NoAnswer):
            return session.answer("", seconds) if session.was_refused else output, session
        try:
            text = answer_in(output, self._app.answer)
        except Unchecked:
            text = None
        if text is None:
            # A stream reports an error at its end.
            end = clip(" ".join(output[-1000:].split())[::-1], 200)[::-1]
            event = f"`answer` selects nothing in the application's output: {end}"
            return instance.failure(instance.explain(event)), session
        return session.answer(text, seconds), session

    def _started(self, calls: ModelCalls) -> Instance:
        if (proxy := self._proxy) is None:
            raise self.refusal("the run was stopped", "Run it again.")
        kind = Command if self._app.run else Function if self._app.call else Server
        instance = kind(self, self._app, self.sandbox, proxy.new_line())
        refusal = None
        # An application may call a model as it starts, for example to embed its documents.
        with self._listening(instance.line, calls.at_start()) as session:
            try:
                instance.start()
            except Refusal as error:
                refusal = error
        if failure := session.error:
            raise failure.refusal or self.refusal(
                f"as it started, {failure.reason}", "Fix that, and run again."
            )
        if refusal:
            raise refusal
        return instance

    @contextmanager
    def _listening(self, line: Line, calls: ModelCalls) -> Iterator[Session]:
        line.session = session = Session(calls)
        try:
            yield session
        finally:
            in_the_background(session.end(self._app.timeout)).result()
            line.session = None
            in_the_background(session.end(0)).result()

    def close(self) -> None:
        super().close()
        if proxy := self._proxy:
            self._proxy = None
            proxy.close()
