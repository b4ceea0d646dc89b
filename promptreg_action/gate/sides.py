"""A side: the prompt, its includes, the model settings and any provider code, at one revision."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from promptreg_action.answers.cache import Cache
from promptreg_action.answers.providers import PROVIDERS
from promptreg_action.answers.records import Request
from promptreg_action.answers.responder import Question, Responder
from promptreg_action.errors import UserError
from promptreg_action.gate.functions import Functions
from promptreg_action.inputs.config import Origin
from promptreg_action.inputs.files import Files
from promptreg_action.inputs.golden import GoldenSet, load_golden
from promptreg_action.inputs.prompts import Prompt
from promptreg_action.inputs.settings import Prices, SideSettings
from promptreg_action.scoring.cases import Case
from promptreg_action.snapshots.snapshot import Snapshot


class Side:
    host: Side | None = None

    def __init__(
        self, snapshot: Snapshot, origin: Origin, settings: SideSettings, prompt_path: str | None = None
    ) -> None:
        self.snapshot = snapshot
        self.origin = origin
        self.settings = settings
        self.files = Files(snapshot)  # of the prompt and its includes
        self._fragments: list[dict[str, Any]] = []
        self.case_files = Files(snapshot)
        self.prompt_path = prompt_path or origin.path(settings.prompt, "prompt")
        self.golden_patterns = [origin.path(pattern, "golden") for pattern in settings.golden]
        self.provider = PROVIDERS[settings.model.provider](settings.model, snapshot, origin)
        self.functions = Functions(snapshot, origin)
        self.watch = [origin.path(pattern, "watch") for pattern in settings.watch]
        self.responder = Responder(self.provider, self.watch)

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

    @cached_property
    def prompt(self) -> Prompt:
        place = self.origin.place("prompt")
        return Prompt(self.files, self.prompt_path, self.settings.template, self.origin.folder, place)

    @cached_property
    def golden(self) -> GoldenSet:
        return load_golden(self.case_files, self.golden_patterns, self.settings, self.origin)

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

    def question(self, case: Case) -> Question:
        return Question(
            Request(self.prompt.render(case), case.variables, self.prompt.tools, fragments=self.fragments)
        )

    def fragments(self) -> list[dict[str, Any]]:
        if len(self._fragments) < len(self.files.opened):
            self._fragments = [
                {"path": p, "hash": self.snapshot.fingerprint(p)} for p in sorted(self.files.opened)
            ]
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
        own, theirs = self.settings.model, later.settings.model
        return theirs.prices if theirs.prices and own.name == theirs.name else own.prices
