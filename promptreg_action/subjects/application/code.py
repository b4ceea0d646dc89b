"""One revision of an application's code: what identifies it, and the environment in which it runs."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from promptreg_action.change.ignored import is_dotenv
from promptreg_action.change.paths import is_within
from promptreg_action.change.scope import INCOMPLETE
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.providers.dotenv_files import dotenv_files
from promptreg_action.records import MissingKey, Refusal, Request
from promptreg_action.sandbox.clock import scripts_with_a_fixed_clock
from promptreg_action.sandbox.copies import Copy
from promptreg_action.sandbox.extras import is_under
from promptreg_action.sandbox.reads import looks_built
from promptreg_action.sandbox.stubs.builds import (
    Stale,
    builds_without_stubs,
    ignored_builds,
    installed_without_stubs,
)
from promptreg_action.sandbox.stubs.stubbed import Stubbed
from promptreg_action.subjects.application.access import Variables
from promptreg_action.subjects.application.pointing import Pointing
from promptreg_action.subjects.application.proxy import Line, Proxy
from promptreg_action.subjects.application.routes import Routes
from promptreg_action.subjects.own_code import OwnCode
from promptreg_action.suite.app_settings import PROXY, AppSettings
from promptreg_action.suite.app_templates import app_input, variables_in
from promptreg_action.suite.config import Origin
from promptreg_action.suite.files import Files
from promptreg_action.suite.model_settings import VARIABLE

# The Agents SDK would upload a trace of every run to its vendor.
_QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}


class ApplicationCode(OwnCode):
    """This is an application at one revision, as the engine knows it."""

    is_a_model = False  # it is its model calls that are counted
    is_recorded = False  # it always runs, so a recording holds only its model calls

    def __init__(
        self, app: AppSettings, origin: Origin, stubbed: Stubbed, withheld: Collection[str], model: str | None
    ) -> None:
        """`model` replaces the name of the model in each of its calls."""
        super().__init__(app.as_model(), stubbed.snapshot, replace(origin, model_key="app"))
        self.app, self.stubbed, self.withheld, self._model = app, stubbed, withheld, model
        self._old_builds: list[str] = []  # left out of its copies, since they lack the stubs
        self.on_close: list[Callable[[], None]] = []
        self.replayed_vendors: Collection[str] = ()  # under --offline, those whose replies are recorded
        self.has_moved_its_ports = False  # a start-up hook has given an instance ports of its own
        self._proxy: Proxy | None = None
        self._worth_keeping: tuple[frozenset[str], frozenset[str]] = frozenset(), frozenset()

    @cached_property
    def routes(self) -> Routes:
        own = {name: self._filled(text) for name, text in self.app.env.items() if not PROXY.search(text)}
        return Routes(self, self.app, Variables(self.snapshot.repo, self.folders, own))

    def identity(self) -> list[object]:
        shaping = self.app.model_dump(include={"url", "body", "answer", "env"})
        stubs = sorted((stub.name, json.dumps(stub.result)) for stub, _ in self.stubbed.applied.values())
        later_keys = self.app.model_dump(
            include={"clock", "before", "headers", "save"}, exclude_defaults=True
        )
        fixed = filter(None, [stubs, later_keys, self._model])
        return ["app", *super().identity(), shaping, self.routes.identity(), *fixed]

    def secrets(self) -> list[str]:
        own = [self._variable(name) for value in self.app.env.values() for name in VARIABLE.findall(value)]
        # The path of the checkout, as in ${PWD}, is no secret.
        own = [value for value in own if not os.path.isdir(value)]
        own += map(self._variable, variables_in(self.app))
        return [*own, *(secret for each in self.routes.addressed for secret in each.secrets())]

    def address_variable(self) -> str | None:
        return self.routes.address_variable()

    def settings_with_paths(self) -> list[str]:
        scripts = " ".join(self._script_words())
        values = (re.sub(r"^\$\{PWD\}", ".", value) for value in self.app.env.values())
        return [*super().settings_with_paths(), self.app.reset or "", scripts, *values]

    def _variable(self, name: str) -> str:
        sources = (os.environ, *dotenv_files(self.snapshot.repo, self.origin.folder))
        return next((source[name] for source in sources if source.get(name)), "")

    def _filled(self, text: str) -> str:
        return VARIABLE.sub(lambda match: self._variable(match[1]), text)

    def body(self, request: Request) -> dict[str, Any]:
        given = app_input(self.app, request, "SESSION", None, {})
        if self.app.url:
            return {"url": given.filler.target(self.app.url), "body": given.arguments["body"]}
        if self.app.call:
            return {"call": self.app.call, **given.arguments}
        return {"run": given.words, "stdin": given.stdin}

    @cached_property
    def _named_files(self) -> set[str]:
        if self.app.call:
            path = self.origin.path(self.app.call.rpartition(":")[0], "app", "call")
            Files(self.snapshot).text(path, self.origin.place("app", "call"))
        words = [self.app.call] if self.app.call else [*self.words, *self._script_words()]
        modules = [word.partition(":")[0] for word in words]  # as in `uvicorn api:app` and `python -m api`
        named = self.files_named_in([*modules, *(f"{each.replace('.', '/')}.py" for each in modules)])
        return {INCOMPLETE, *(path for path in named if self.snapshot.exists(path) or self._is_on_disk(path))}

    def _is_on_disk(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return (self.snapshot.repo.root / path).is_file()
        return False

    def _script_words(self) -> list[str]:
        """Give the words of the script behind a command such as `npm start`."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            manifest = self.snapshot.read(posixpath.join(self.origin.folder, "package.json"))
            scripts = json.loads(manifest or b"")["scripts"]
            return [word for name in self.words if name in scripts for word in scripts[name].split()]
        return []

    def named_files(self) -> set[str]:
        return self._named_files

    def files_read(self) -> frozenset[str]:
        """Leave out files that git lacks, such as a cache's. If one is committed, the scope changes."""
        if (paths := super().files_read()) is not self._worth_keeping[0]:
            kept = (
                p for p in paths if p in self.snapshot.entries or p.endswith((".py", "/")) or looks_built(p)
            )
            self._worth_keeping = paths, frozenset(kept) | self.named_files()
        return self._worth_keeping[1] if paths else paths

    @cached_property
    def variables(self) -> dict[str, str]:
        """Fill in the suite's `env`. Raises MissingKey."""
        self._required((name for text in self.app.env.values() for name in VARIABLE.findall(text)), "env")
        return {name: self._filled(text) for name, text in self.app.env.items()}

    @cached_property
    def request_variables(self) -> dict[str, str]:
        """Give the variables that a server's requests hold. Raises MissingKey."""
        return self._required(variables_in(self.app), "url")

    def _required(self, names: Iterable[str], key: str) -> dict[str, str]:
        found = {name: self._variable(name) for name in names}
        for missing in (name for name, value in found.items() if not value):
            user = "`env`" if key == "env" else "a request to the server"
            problem = f"{user} uses the environment variable {missing}, which is not set"
            raise MissingKey(
                problem, "Export it, or put it in an ignored .env.", self.origin.model_place(key)
            )
        return found

    @cached_property
    def pointing(self) -> Pointing:
        return Pointing(self.routes, self.app, self.snapshot.repo, self.variables)

    @cached_property
    def clock_files(self) -> list[str]:
        written = self.app.clock.files if self.app.clock else ()
        return [self.origin.path(each, "app", "clock", "files") for each in written]

    def files_to_run(self) -> Snapshot:
        try:
            files = self.snapshot.with_overlay(own) if (own := self.stubbed.files()) else self.snapshot
        except UserError as error:
            raise Refusal(error.problem, error.remedy, error.place) from error
        fixed = self.app.clock and scripts_with_a_fixed_clock(files, self.clock_files, self.app.clock.at)
        return files.with_overlay(fixed) if fixed else files

    def begin(self) -> None:
        self._files_read |= self.named_files()
        _ = self.request_variables  # before `setup` takes its time
        own = {name: value for name, value in self.variables.items() if not PROXY.search(value)}
        variables, setup = self.pointing.keys(self.replayed_vendors) | _QUIET | own, self.settings.setup
        ignored = list(ignored_builds(self.stubbed, self.sandbox.in_the_checkout(setup)))
        self._refuse_stale(
            each for each in ignored if any(is_within(p, each.path) for p in self.named_files())
        )
        old_builds = sorted({each.path for each in ignored})
        self.sandbox.prepare(setup, variables, self.secrets(), {*self.withheld, *old_builds})
        if self.stubbed.stubs:
            self._refuse_stale(builds_without_stubs(self.stubbed, self.sandbox.made))
            self._refuse_stale(installed_without_stubs(self.stubbed, self.sandbox.python()))
        self._old_builds, self._proxy = old_builds, Proxy(self.routes, self._model)

    def _refuse_stale(self, found: Iterable[Stale]) -> None:
        for stub, path in found:
            problem = f"the stub '{stub.name}' would not apply: {path} was made from the source without it"
            remedy = (
                "Install your project with `pip install -e`, or under `setup`."
                if stub.path.endswith(".py")
                else "Give the suite a `setup` command that builds it, such as `npm ci && npm run build`."
            )
            raise Refusal(problem, remedy, self.origin.place("stubs"))

    def refusal(self, problem: str, remedy: str, key: str = "name") -> Refusal:
        if self._old_builds:
            remedy += (
                f" Its copy lacks {self._old_builds[0]}, which was built without the stubs. "
                "If it needs that, build it under `setup`."
            )
        return super().refusal(problem, remedy, key)

    @property
    def ignored_files(self) -> set[str]:
        """Give the data and builds that its copies take from the checkout: no packages, and no `.env`."""
        entries = self.sandbox.ignored.entries
        paths = (each.path for each in entries if each.kind != "link" or each.path in self.too_large)
        return {path for path in paths if "node_modules" not in path and not is_dotenv(path)}

    def ignored_among(self, paths: Iterable[str]) -> set[str]:
        ignored, large = self.ignored_files, self.too_large
        return {p for p in paths if (p in ignored or is_under(p, large)) and p not in self.snapshot.entries}

    @property
    def too_large(self) -> list[str]:
        return self.sandbox.too_large

    def new_copy(self) -> Copy:
        copy = self.sandbox.new_copy()
        copy.prefer_the_projects_programs()
        environment = copy.environment
        if self.app.clock:
            files = [str(copy.root / path) for path in self.clock_files]
            environment["PROMPTREG_CLOCK"] = json.dumps({"at": self.app.clock.at, "files": files})
        for name in ("NO_PROXY", "no_proxy"):
            others = environment.get(name) or environment.get(name.swapcase())
            environment[name] = others if others == "*" else ",".join(filter(None, (others, "127.0.0.1")))
        return copy

    def new_line(self) -> Line:
        if (proxy := self._proxy) is None:
            raise self.refusal("the run was stopped", "Run it again.")
        return proxy.new_line()

    def close(self) -> None:
        for action in self.on_close:
            action()
        super().close()
        if proxy := self._proxy:
            self._proxy = None
            proxy.close()
