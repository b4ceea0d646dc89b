"""What the engine needs to know about whatever produces an answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.records import Answer, NoAnswer, Refusal, Request
from promptreg_action.suite.config import Origin
from promptreg_action.suite.model_settings import ModelSettings

HELPER_SECONDS = 30


class Answerer:
    """An answerer's answers are stored. Its identity and files decide which stored ones still apply."""

    default_concurrency = 8
    runs_repository_code = False  # then it also sees the case's variables
    is_a_model = True  # its answers count towards max_calls, and are never requested offline
    is_recorded = True  # a recording holds its answers

    def __init__(self, settings: ModelSettings, snapshot: Snapshot, origin: Origin) -> None:
        self.settings = settings
        self.snapshot = snapshot
        self.origin = origin
        self.concurrency = settings.concurrency or self.default_concurrency

    def identity(self) -> list[object]:
        """List all that shapes an answer, apart from the request and the files that code reads."""
        return [self.settings.provider, self.settings.name, sorted(self.settings.params.items())]

    @property
    def is_deterministic(self) -> bool:
        """Say whether a request always gets the same answer.

        A hosted model's does not, even at temperature 0.
        """
        return False

    def model_address(self) -> object:
        """Name the model that answers, if the settings alone determine it."""
        return None

    def body(self, request: Request) -> dict[str, Any]:
        """Give the request in the form in which it is sent."""
        variables = {"vars": request.vars} if self.runs_repository_code else {}
        tools = {"tools": request.tools} if request.tools else {}
        return {"messages": request.messages, **tools, **variables, "params": self.settings.params}

    def secrets(self) -> list[str]:
        """List the values that the settings name and that must never be stored or shown."""
        return []

    def address_variable(self) -> str | None:
        """Name the environment variable that supplies the server's address, if the config does not."""
        return None

    def named_files(self) -> set[str]:
        """List the repository files that may shape the answers, as far as can be told without a run."""
        return set()

    def named_paths(self) -> set[str]:
        """List the repository's files and folders that the settings themselves name."""
        return set()

    def dependency_files(self) -> list[str]:
        """List the manifests and lock files that name the packages which its code needs."""
        return []

    def files_read(self) -> frozenset[str]:
        """List the repository files that the answers so far depend on."""
        return frozenset()

    def prepare(self) -> None:
        """Raise Refusal if no request could succeed. This costs no call, and may be called again."""

    def close(self) -> None:
        """Free what `prepare` took. It can be prepared again."""

    def refusal(self, problem: str, remedy: str, key: str = "name") -> Refusal:
        return Refusal(problem, remedy, self.origin.model_place(key))


class Provider(Answerer, ABC):
    """A provider is a way to reach a model. The scheduler sends it requests."""

    runs_in_process = False
    batch_size = 1

    def endpoint_key(self) -> object:
        """Providers with the same key share a limit on their calls at once."""
        return self.settings.provider

    @abstractmethod
    def answer(self, requests: Sequence[Request]) -> Sequence[Answer | NoAnswer]:
        """Answer up to `batch_size` requests. Up to `concurrency` threads call this."""


def helper_settings(provider: str, name: str) -> ModelSettings:
    """Make the settings for code that builds a prompt or checks an answer."""
    return ModelSettings.model_validate({"provider": provider, "name": name, "timeout": HELPER_SECONDS})
