"""What every provider offers."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.records import Answer, NoAnswer, Refusal, Request
from promptreg_action.suite.config import Origin
from promptreg_action.suite.model_settings import ModelSettings

HELPER_SECONDS = 30


class ModelCalls(Protocol):
    """Takes the model calls that an application makes for one case through the cache and the budget."""

    async def result(
        self,
        upstream: "Provider",
        request: Request | None,
        send: Callable[[], Awaitable[Answer | NoAnswer]],
        *,
        is_paid: bool,
    ) -> tuple[Answer | NoAnswer, bool]:
        """And whether it was cached. With no `request`, it cannot be."""

    def afresh(self) -> "ModelCalls": ...

    def at_start(self) -> "ModelCalls":
        """For calls that belong to no case."""


class Provider(ABC):
    default_concurrency = 8
    runs_repository_code = False  # then it also sees the case's variables
    runs_in_process = False
    is_a_model = True  # its calls count towards max_calls, and are never made offline
    calls_models = False  # it always runs, and it is its own model calls that are cached and counted

    def __init__(self, settings: ModelSettings, snapshot: Snapshot, origin: Origin) -> None:
        self.settings = settings
        self.snapshot = snapshot
        self.origin = origin
        self.concurrency = settings.concurrency or self.default_concurrency
        self.batch_size = 1

    def identity(self) -> list[object]:
        """All that shapes an answer, apart from the request and the files that code reads."""
        return [self.settings.provider, self.settings.name, sorted(self.settings.params.items())]

    @property
    def is_deterministic(self) -> bool:
        """A hosted model is not, even at temperature 0."""
        return False

    def model_address(self) -> object:
        """What names the model that answers, where the settings alone do."""
        return None

    def endpoint_key(self) -> object:
        """Providers with the same one share a limit on their calls at once."""
        return self.settings.provider

    def body(self, request: Request) -> dict[str, Any]:
        """The request as the provider gets it."""
        variables = {"vars": request.vars} if self.runs_repository_code else {}
        tools = {"tools": request.tools} if request.tools else {}
        return {"messages": request.messages, **tools, **variables, "params": self.settings.params}

    def secrets(self) -> list[str]:
        """Values that its settings name, which must be in nothing that is stored or shown."""
        return []

    def named_files(self) -> set[str]:
        """Repository files that may shape the answers, as far as can be told without running anything."""
        return set()

    def dependency_files(self) -> list[str]:
        """Those that name the packages that its code needs."""
        return []

    def files_read(self) -> frozenset[str]:
        """Repository files that the answers so far depend on."""
        return frozenset()

    @abstractmethod
    def prepare(self) -> None:
        """Raises Refusal if no call could succeed. Costs no call, and may be called again."""

    @abstractmethod
    def answer(self, requests: Sequence[Request]) -> Sequence[Answer | NoAnswer]:
        """Answers up to `batch_size` requests. Called from up to `concurrency` threads."""

    def close(self) -> None:  # noqa: B027
        """Frees what `prepare` took. The provider can be prepared again."""

    def refusal(self, problem: str, remedy: str, key: str = "name") -> Refusal:
        return Refusal(problem, remedy, self.origin.model_place(key))


def helper_settings(provider: str, name: str) -> ModelSettings:
    """For code that builds a prompt or checks an answer."""
    return ModelSettings.model_validate({"provider": provider, "name": name, "timeout": HELPER_SECONDS})
