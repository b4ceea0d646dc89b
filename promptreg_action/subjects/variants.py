"""A variant is one version of what is tested: a snapshot, and the prompt and model that are read from it."""

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from promptreg_action.change.scope import Scope
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.cases import Case
from promptreg_action.engine.jobs import Messages, Responder, Scenario
from promptreg_action.engine.judge import Judge
from promptreg_action.errors import Place, UserError, at
from promptreg_action.providers.base import Answerer
from promptreg_action.records import Attachment, Request
from promptreg_action.subjects.base import Subject
from promptreg_action.subjects.registry import provider_class, subject_for
from promptreg_action.subjects.workers.builders import Builders
from promptreg_action.suite.attachments import attachments_in
from promptreg_action.suite.config import Origin
from promptreg_action.suite.conversations import read_tools
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden.loading import GoldenSet, load_golden, written_queries
from promptreg_action.suite.golden.rows import split_sheet
from promptreg_action.suite.model_settings import ModelSettings, Prices
from promptreg_action.suite.prompts.github_models import is_prompt_file
from promptreg_action.suite.prompts.hints import with_hints
from promptreg_action.suite.prompts.prompt import Prompt
from promptreg_action.suite.prompts.sources import Source, sources_of
from promptreg_action.suite.settings import VariantSettings
from promptreg_action.values import listed

_RENDERING = threading.Lock()  # a template keeps the case that it is rendering


class _Rendered:
    """Each request is needed several times. To bound the memory, only the first small ones are kept."""

    LARGEST = 4000

    def __init__(self) -> None:
        self.requests: dict[int, tuple[Case, Request]] = {}  # by the id of the case, which is kept alive here
        self._room = 16_000_000

    def keep(self, case: Case, request: Request) -> None:
        size = sum(len(str(message.get("content"))) for message in request.messages)
        if self._room > 0 and size <= self.LARGEST:
            self._room -= 1000 + size
            self.requests[id(case)] = case, request


@dataclass(frozen=True)
class Variant:
    """A variant is equal by content. Everything else is read from these fields when it is first needed."""

    snapshot: Snapshot
    origin: Origin = field(hash=False)
    settings: VariantSettings = field(hash=False)
    prompt_file: str | None = None  # stands in for the file of the prompt's part number `part`
    part: int = 0
    watched: tuple[str, ...] | None = None  # in place of the config's `watch`
    model_override: ModelSettings | None = field(default=None, hash=False)
    host: "Variant | None" = None  # answers and grades in its place, so that none of its own code runs
    withheld: frozenset[str] = frozenset()  # ignored paths that its copies lack, so that it makes its own
    shared_stubs: Mapping[str, Any] = field(default_factory=dict, hash=False)  # of both sides' configs

    @cached_property
    def sources(self) -> list[Source]:
        sources = sources_of(self.settings.prompt, self.origin)
        if self.prompt_file and sources:
            sources[self.part] = sources[self.part]._replace(path=self.prompt_file)
        return sources

    @property
    def prompt_path(self) -> str:
        return self.sources[self.part].path if self.sources else self.origin.config_path

    @cached_property
    def files(self) -> Files:
        """Give the reader of the prompt's files and its includes."""
        return Files(self.snapshot)

    @cached_property
    def builders(self) -> Builders:
        return Builders(self.snapshot, self.origin)

    @cached_property
    def prompt(self) -> Prompt:
        prompt = Prompt(self.files, self.sources, self.settings, self.origin, self.builders)
        model = self.settings.model
        if not (model.name or (prompt.hints.name and not provider_class(model).runs_repository_code)):
            remedy = "Add it. docs/configuration.md lists every key."
            raise UserError("'model' has no `name`", remedy, self.origin.place("model"))
        return prompt

    @cached_property
    def _rendered(self) -> "_Rendered":
        return _Rendered()

    def request(self, case: Case) -> Request:
        """Give all that the subject is told of a case."""
        return self.subject.request(self, case)

    @cached_property
    def stubs(self) -> Mapping[str, Any]:
        return {**(self.settings.stubs or {}), **self.shared_stubs}

    def with_stubs(self, stubs: Mapping[str, Any]) -> "Variant":
        """Give it the other side's stubs too, so that neither side runs a tool which one of them must not."""
        if {**self.stubs, **stubs} == self.stubs:
            return self
        return replace(
            self, shared_stubs={**self.stubs, **stubs}, host=self.host and self.host.with_stubs(stubs)
        )

    def guarded_like(self, today: "Variant") -> "Variant":
        """Give an old revision today's stubs. Raises UserError if one of those tools could still run."""
        guarded = self.with_stubs({**today.stubs, **self.stubs})
        guarded.check_stubs_against(today)
        return guarded

    def check_stubs_against(self, other: "Variant") -> None:
        """Raise UserError if it could run for real a function that the other has a stub for."""
        if self.stubs and other is not self:
            self.subject.check_stubs_against(self, other)

    def scenario(self, case: Case, user: Responder | None) -> Scenario | None:
        """Give what follows the case's first request, or None if a run of it is that one request."""
        if not ((stubs := self.subject.stubs_for(self, case)) or case.script):
            return None

        def render(history: Messages, query: str) -> Request:
            return self.subject.later_request(self, replace(case, history=tuple(history), query=query))

        user = user if case.script and case.script.goal else None
        return Scenario(case.script, stubs, user, case.history, case.query, render)

    def rendered(self, case: Case) -> Request:
        if known := self._rendered.requests.get(id(case)):
            return known[1]
        with _RENDERING:
            messages = self.prompt.render(case)
        variables = {**self.settings.vars, **case.variables}
        attachments = self._attachments(messages, case)
        request = Request(messages, variables, self.prompt.tools, attachments, fragments=self._fragments)
        self._rendered.keep(case, request)
        return request

    def _attachments(self, messages: list[dict[str, Any]], case: Case) -> tuple[Attachment, ...]:
        """A case's own come from the revision of its golden set, so that both sides get the same ones."""
        of_the_case, folders = {each.name for each in case.attachments}, [self.origin.folder]
        written = [
            self.settings.vars,
            *(m["content"] for m in messages if isinstance(m.get("content"), list)),
        ]
        own = attachments_in(written, self.files, folders, Place(self.prompt_path)) if any(written) else ()
        found = (*case.attachments, *(each for each in own if each.name not in of_the_case))
        if not found or self.answerer.runs_repository_code:
            return found
        sent = json.dumps(messages, ensure_ascii=False)
        found = tuple(each for each in found if json.dumps(each.name, ensure_ascii=False)[1:-1] in sent)
        for missing in (each for each in found if each.content is None):
            missing.data_url()  # raises the error that says where it was looked for
        return found

    def render_error(self, case: Case) -> UserError | None:
        try:
            self.request(case)
        except UserError as error:
            return error
        return None

    def prompt_files(self) -> set[str]:
        """List the prompt's files. This is complete once the cases have been rendered."""
        return self.files.opened | self.builders.files()

    def _fragments(self) -> list[dict[str, Any]]:
        return self._prompt_hashes

    @cached_property
    def _prompt_hashes(self) -> list[dict[str, Any]]:
        hashes = ((path, self.snapshot.fingerprint(path)) for path in sorted(self.prompt_files()))
        return [{"path": path, "hash": content} for path, content in hashes if content]

    @cached_property
    def model(self) -> ModelSettings:
        """Give the config's settings, over those in the prompt's file."""
        try:
            return self.model_override or with_hints(self.settings.model, self.prompt.hints)
        except UserError:  # whoever needs the prompt will report it
            return self.settings.model

    @cached_property
    def watch(self) -> tuple[str, ...]:
        written = tuple(self.origin.path(pattern, "watch") for pattern in self.settings.watch)
        return written if self.watched is None else self.watched

    @cached_property
    def subject(self) -> Subject:
        return self.host.subject if self.host else subject_for(self)

    @property
    def responder(self) -> Responder:
        return self.subject.responder

    @property
    def answerer(self) -> Answerer:
        return self.subject.responder.answerer

    @property
    def runs_code(self) -> bool:
        """Say whether the repository's code answers, or builds the prompt."""
        return self.answerer.runs_repository_code or bool(self.builders)

    @cached_property
    def scope(self) -> Scope:
        """Give the files that this code may read, apart from those that are known to be the suite's own."""
        return self._scope(self.answerer.dependency_files(), self.answerer.named_paths())

    def scopes(self) -> list[Scope]:
        """Give the scope, and the narrower one with which the second release stored its answers."""
        from promptreg_action.sandbox.packages import is_usual_manifest

        usual = [p for p in self.answerer.dependency_files() if is_usual_manifest(p, self.origin.folder)]
        return list(dict.fromkeys([self.scope, self._scope(usual, set())]))

    def _scope(self, manifests: list[str], named: set[str]) -> Scope:
        from promptreg_action.sandbox.scopes import scope_of

        origin, code = self.origin, self.answerer.named_files() | self.builders.named_files()
        own = [origin.config_path, *self.golden_files, *(source.path for source in self.sources)]
        return scope_of(self.snapshot, origin.folder, sorted(code), manifests, [*own, *self.ignored], named)

    @cached_property
    def ignored(self) -> list[str]:
        return [self.origin.path(pattern, "ignore") for pattern in self.settings.ignore]

    def withholding(self, paths: frozenset[str]) -> "Variant":
        if not self.answerer.runs_repository_code:
            return self
        return replace(self, withheld=self.withheld | paths, host=self.host and self.host.withholding(paths))

    @cached_property
    def judge(self) -> Judge | None:
        if self.host or not (settings := self.settings.judge):
            return self.host.judge if self.host else None
        origin = replace(self.origin, model_key="judge")
        return Judge(settings, provider_class(settings)(settings, self.snapshot, origin))

    @cached_property
    def user(self) -> Responder | None:
        """Give the model that plays the user."""
        if self.host or not (settings := self.settings.simulated_user):
            return self.host.user if self.host else None
        origin = replace(self.origin, model_key="simulated_user")
        return Responder(provider_class(settings)(settings, self.snapshot, origin))

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """List the tools that the model is offered, apart from a vendor's own, which have no schema."""
        written = listed(self.model.params.get("tools"))
        tools = []
        for tool in written:
            with suppress(UserError):
                tools += read_tools(tool, at(self.origin.place("model", "params"), "the suite"))
        return tools if written else self.prompt.tools

    def prices(self, later: "Variant") -> Prices | None:
        """A later revision's prices serve for the same model."""
        own, theirs = self.model, later.model
        return theirs.prices if theirs.prices and own.name == theirs.name else own.prices

    @cached_property
    def golden_patterns(self) -> list[str]:
        in_the_prompt = [source.path for source in self.sources if is_prompt_file(source.path)]
        return [self.origin.path(pattern, "golden") for pattern in self.settings.golden] or in_the_prompt

    @property
    def golden_files(self) -> list[str]:
        return [split_sheet(pattern)[0] for pattern in self.golden_patterns]

    @cached_property
    def case_files(self) -> Files:
        return Files(self.snapshot)

    @cached_property
    def golden(self) -> GoldenSet:
        return load_golden(self.case_files, self.golden_patterns, self.settings, self.origin)

    @cached_property
    def loadable_cases(self) -> list[Case]:
        """List the cases, or none if they do not load. An earlier revision's golden set may be broken."""
        try:
            return self.golden.cases
        except UserError:
            return []

    @cached_property
    def written_queries(self) -> set[str]:
        return written_queries(self.case_files, self.golden_patterns, self.settings, self.origin)

    @cached_property
    def function_names(self) -> set[str]:
        return {name for case in self.loadable_cases for name in case.functions}

    @property
    def code(self) -> set[str]:
        """Give the functions and expressions that its checks run."""
        return {each for case in self.loadable_cases for each in case.code}

    @cached_property
    def _functions(self) -> dict[str, Responder]:
        return self.host._functions if self.host else {}

    def function(self, name: str) -> Responder:
        """Give one of the user's check or execute functions, as this revision has it."""
        if name not in self._functions:
            from promptreg_action.subjects.workers.functions import function_provider

            owner = self.host or self
            self._functions[name] = Responder(function_provider(name, owner.snapshot, owner.origin))
        return self._functions[name]

    def close(self) -> None:
        """Stop its workers and forget its requests. Both are made again when they are needed."""
        vars(self).pop("_rendered", None)
        self.builders.close()
        for responder in (self.responder, *self._functions.values()):
            responder.answerer.close()
