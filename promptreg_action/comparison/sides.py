"""A side: the prompt, its includes, the model settings and any provider code, at one revision."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.cases import Case
from promptreg_action.comparison.builders import Builders
from promptreg_action.comparison.functions import Functions
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.dependencies import Dependencies
from promptreg_action.engine.responder import Question, Responder
from promptreg_action.errors import UserError, at
from promptreg_action.providers import PROVIDERS
from promptreg_action.providers.base import Provider
from promptreg_action.records import Request
from promptreg_action.suite.config import Origin
from promptreg_action.suite.conversations import read_tools
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden.loading import GoldenSet, load_golden
from promptreg_action.suite.golden.rows import split_sheet
from promptreg_action.suite.prompts.github_models import is_prompt_file
from promptreg_action.suite.prompts.hints import with_hints
from promptreg_action.suite.prompts.prompt import Prompt
from promptreg_action.suite.prompts.sources import sources_of
from promptreg_action.suite.settings import ModelSettings, Prices, SideSettings
from promptreg_action.values import listed


class Side:
    host: Side | None = None

    def __init__(
        self, snapshot: Snapshot, origin: Origin, settings: SideSettings, prompt_path: str | None = None
    ) -> None:
        """`prompt_path` stands in for the prompt's first file."""
        self.snapshot = snapshot
        self.origin = origin
        self.settings = settings
        self.files = Files(snapshot)  # of the prompt and its includes
        self._fragments: list[dict[str, Any]] = []
        self.case_files = Files(snapshot)
        first, *others = sources_of(settings.prompt, origin)
        self.prompt_path = prompt_path or first.path
        self._sources = [first._replace(path=self.prompt_path), *others]
        self.golden_patterns = [origin.path(pattern, "golden") for pattern in settings.golden] or [
            source.path for source in self._sources if is_prompt_file(source.path)
        ]
        self.golden_files = [split_sheet(pattern)[0] for pattern in self.golden_patterns]
        self.functions = Functions(snapshot, origin)
        self.builders = Builders(snapshot, origin)
        self.watch = [origin.path(pattern, "watch") for pattern in settings.watch]

    @cached_property
    def model(self) -> ModelSettings:
        """The config's settings, over those in the prompt's file."""
        try:
            return with_hints(self.settings.model, self.prompt.hints)
        except UserError:  # whoever needs the prompt will report it
            return self.settings.model

    @cached_property
    def provider(self) -> Provider:
        return PROVIDERS[self.model.provider](self.model, self.snapshot, self.origin)

    @cached_property
    def responder(self) -> Responder:
        return Responder(self.provider, self.watch)

    def watch_instead(self, patterns: list[str]) -> None:
        if self.host is None and set(patterns) != set(self.responder.watch):
            self.responder = Responder(self.provider, patterns)

    def answer_through(self, host: Side) -> None:
        """Gives up its own provider for good, so that only its prompt and cases have any effect."""
        self.host, self.provider, self.responder = host, host.provider, host.responder
        self.functions = host.functions

    def close(self) -> None:
        self.provider.close()
        self.functions.close()
        self.builders.close()

    @cached_property
    def prompt(self) -> Prompt:
        prompt = Prompt(self.files, self._sources, self.settings, self.origin, self.builders)
        model = self.settings.model
        if not (model.name or (prompt.hints.name and not PROVIDERS[model.provider].runs_repository_code)):
            remedy = "Add it. docs/configuration.md lists every key."
            raise UserError("'model' has no `name`", remedy, self.origin.place("model"))
        return prompt

    @cached_property
    def golden(self) -> GoldenSet:
        return load_golden(self.case_files, self.golden_patterns, self.settings, self.origin)

    def share_golden_with(self, loaded: Side) -> None:
        """Spares loading it again, where that would read the same settings and the same files."""
        config = loaded.origin.config_path
        read = Dependencies(frozenset([config, *loaded.case_files.opened]), frozenset(loaded.golden_files))
        own, theirs = ((s.origin.config_path, s.origin.name, s.golden_patterns) for s in (self, loaded))
        if own == theirs and read.state(self.snapshot) == read.state(loaded.snapshot):
            self.golden, self.case_files.opened = loaded.golden, set(loaded.case_files.opened)

    @cached_property
    def own_cases(self) -> list[Case]:
        """For an earlier revision, whose golden set need not load."""
        try:
            return self.golden.cases
        except UserError:
            return []

    @cached_property
    def function_names(self) -> set[str]:
        return {name for case in self.own_cases for name in case.functions}

    def function_files(self) -> set[str]:
        return self.functions.files((self.host or self).function_names)

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """Those that the model is offered. The config's may include a vendor's own, which have no schema."""
        written = listed(self.model.params.get("tools"))
        tools = []
        for tool in written:
            with suppress(UserError):
                tools += read_tools(tool, at(self.origin.place("model", "params"), "the suite"))
        return tools if written else self.prompt.tools

    def question(self, case: Case) -> Question:
        variables = {**self.settings.vars, **case.variables}
        return Question(
            Request(self.prompt.render(case), variables, self.prompt.tools, fragments=self.fragments)
        )

    def prompt_files(self) -> set[str]:
        """Complete once the side has rendered its cases."""
        return self.files.opened | self.builders.files()

    def fragments(self) -> list[dict[str, Any]]:
        if len(self._fragments) < len(paths := self.prompt_files()):
            self._fragments = [{"path": p, "hash": self.snapshot.fingerprint(p)} for p in sorted(paths)]
        return [fragment for fragment in self._fragments if fragment["hash"]]

    def code_files(self, cache: Cache) -> set[str]:
        """Every file that the provider is known or likely to read."""
        provider = self.provider
        return provider.named_files() | provider.files_read() | cache.files_known_to_be_read(self.responder)

    def answers_like(self, other: Side, cache: Cache) -> bool:
        """Whether the same request would meet the same model and the same code on both sides."""
        if self.responder.name != other.responder.name:
            return False
        paths = sorted(self.code_files(cache) | other.code_files(cache))
        return self.responder.fingerprints(paths) == other.responder.fingerprints(paths)

    def has_model_of(self, other: Side, cache: Cache) -> bool:
        address = self.provider.model_address()
        return address == other.provider.model_address() if address else self.answers_like(other, cache)

    def prices(self, later: Side) -> Prices | None:
        """A later revision's prices serve for the same model."""
        own, theirs = self.model, later.model
        return theirs.prices if theirs.prices and own.name == theirs.name else own.prices
