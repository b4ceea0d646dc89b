"""The keys of promptreg.yaml and their types."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from promptreg_action.suite.app_settings import STUB_NAME, AppSettings
from promptreg_action.suite.documents import as_text, plain
from promptreg_action.suite.model_settings import ModelSettings, Name, Names, Section, as_list
from promptreg_action.suite.provider_registry import HOSTED


def _sources(value: object) -> object:
    entries = value if isinstance(value, list) else [] if value is None else [value]
    for entry in entries:
        kind, written = (
            next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else ("user", entry)
        )
        if kind not in ("system", "developer", "user", "assistant", "command") or not as_text(written):
            raise ValueError("must be a file, {ROLE: FILE}, {command: ...}, or a list of them")
        if kind == "command":
            shlex.split(str(written))
    return entries


def _share(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("must be a share from 0 to 1, without quotes or %, such as 0.1 for 10%")
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError("must be a share from 0 to 1, such as 0.1 for 10%")
    return value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
_Source = str | dict[Literal["system", "developer", "user", "assistant", "command"], str]
Sources = Annotated[
    list[Name | dict[str, Name]],
    Field(min_length=1),
    BeforeValidator(_sources, json_schema_input_type=_Source | list[_Source]),
]


class JudgePromptFiles(Section):
    """These files replace the judge's built-in prompts."""

    judge: Name | None = None
    grounded_in: Name | None = None
    same_meaning_as: Name | None = None
    compare: Name | None = None
    recheck: Name | None = None


class JudgeSettings(ModelSettings):
    """These settings name the model that grades answers."""

    name: Name
    prompt_version: Literal[1] = 1  # the default never changes, so that an upgrade changes no grade
    prompts: JudgePromptFiles = Field(default_factory=JudgePromptFiles)


class UserSettings(ModelSettings):
    """These settings name the model that plays the user."""

    name: Name


class ToolSettings(Section):
    """These settings say where a prompt's tools come from."""

    mcp: Name


def _increase(value: object) -> object:
    if isinstance(value, bool | str):
        raise ValueError("must be a number, without quotes or %, such as 0.25 for 25% more")
    return value


_Increase = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_increase)]


class IncreaseSettings(Section):
    """Each limit is the share by which a change may raise a measure."""

    tokens: _Increase | None = None
    cost: _Increase | None = None
    latency: _Increase | None = None


PerturbationKind = Literal["apostrophes", "lower", "upper", "typo", "spaces"]


class PerturbationSettings(Section):
    """These settings say how perturbed copies of the cases are made."""

    kinds: Annotated[
        list[PerturbationKind],
        Field(min_length=1),
        BeforeValidator(as_list, json_schema_input_type=PerturbationKind | list[PerturbationKind]),
    ] = list(get_args(PerturbationKind))
    protect: Names = []


def _switched(value: object) -> object:
    return {} if value is True else None if value is False else value


class RedactSettings(Section):
    """These settings name further text that must not be stored or shown."""

    patterns: Names = []
    fields: Names = []

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"holds an invalid regex: {error}") from error
        return patterns


def _model_of(app: AppSettings | None) -> ModelSettings:
    return app.as_model() if app else ModelSettings.model_construct(provider="command")


class VariantSettings(Section):
    """These settings shape the answers and the cases. Each revision has its own."""

    prompt: Sources = []
    app: AppSettings | None = None
    golden: Names = []  # a .prompt.yml file brings its own
    columns: dict[str, Names] = {}
    query_as: Name | None = None
    vars: Annotated[dict[str, Any], BeforeValidator(plain)] = {}
    model: ModelSettings = Field(default_factory=lambda data: _model_of(data.get("app")))
    template: Literal["jinja", "format", "nunjucks", "none"] = "jinja"
    watch: Names = []
    ignore: Names = []
    checks: Any = None  # read with the cases' own, as is `calls_match`
    calls_match: Any = None
    judge: JudgeSettings | None = None
    simulated_user: UserSettings | None = None
    stubs: Annotated[dict[str, Any] | None, BeforeValidator(plain)] = None
    tools: ToolSettings | None = None
    no_worse: Name | None = None
    intent_field: Name = "intent"
    clarify_tool: Name | None = None
    execute: Name | None = None
    slices: Names = []
    noise: Annotated[
        PerturbationSettings | None,
        BeforeValidator(_switched, json_schema_input_type=PerturbationSettings | bool | None),
    ] = None
    redact: RedactSettings = Field(default_factory=RedactSettings)

    @model_validator(mode="after")
    def _has_something_to_test(self) -> VariantSettings:
        for key in ("prompt", "model"):
            if self.app and key in self.model_fields_set:
                raise ValueError(f"has both `app` and `{key}`: an application brings its own")
            if not (self.app or key in self.model_fields_set):
                raise PydanticCustomError("absent", key)
        if self.app and self.tools:
            raise ValueError("has both `app` and `tools`: an application brings its own")
        for name in self.stubs or ():
            if self.app and not STUB_NAME.fullmatch(name):
                raise ValueError(
                    f"has the stub '{name}'. In an application, a stub is named as path/to/file.py:function, "
                    "or the same for JavaScript or TypeScript"
                )
            if not self.app and STUB_NAME.fullmatch(name):
                raise ValueError(
                    f"has the stub '{name}'. Only an `app` has its functions stubbed: name a tool"
                )
        return self

    @property
    def code(self) -> tuple[object, ...]:
        """Give the settings that say how the repository's code is run."""
        return self.app, self.model.setup, self.tools

    def commands_borrowed_from(self, later: VariantSettings) -> list[str]:
        """List the commands that this revision takes from a later one, along with their scripts."""
        return [later.app.reset] if self.app and later.app and later.app.reset and not self.app.reset else []

    def with_limits_of(self, later: VariantSettings) -> VariantSettings:
        """A server's limits are today's, whichever revision calls it. So is a `setup` that it lacked."""
        if self.app and later.app:
            app = self.app.with_test_settings_of(later.app)
            return self.model_copy(update={"app": app, "model": app.as_model()})
        own, theirs = self.model, later.model
        if theirs.setup and not own.setup and own.provider == theirs.provider:
            return self.model_copy(update={"model": own.model_copy(update={"setup": theirs.setup})})
        if own.provider not in HOSTED or (own.provider, own.base_url) != (theirs.provider, theirs.base_url):
            return self
        limit = {
            "concurrency": theirs.concurrency,
            "requests_per_minute": theirs.requests_per_minute,
            "timeout": max(own.timeout, theirs.timeout),
            "retries": max(own.retries, theirs.retries),
        }
        return self.model_copy(update={"model": own.model_copy(update=limit)})


class SuiteSettings(VariantSettings):
    """These settings say what a suite tests, and by what policy."""

    strict_json: bool = False
    critical: Names | None = None
    threshold: Share = 0.1
    thresholds: dict[str, Share] = {}
    min_score: dict[str, Share] = {}
    min_broken: int = Field(1, ge=1, strict=True)
    max_increase: IncreaseSettings = Field(default_factory=IncreaseSettings)
    known_failures: Names = []
    repeat: int = Field(1, ge=1, le=100)
    confirm: bool = True
    block_on_warning: bool = False
    require_significance: bool = False
    block_untested: bool = False
    early_stopping: bool = False
    max_age_days: float = Field(30, gt=0)
    max_calls: int | None = Field(None, ge=0)
    freeze: bool = True
    unrecorded: Literal["live", "error"] = "live"
    training: Names = []
    held_out: Names = []
    blame_calls: int | None = Field(None, ge=0)
    blame_seconds: float = Field(10, gt=0, le=86400)


class CacheSettings(Section):
    """These settings limit the cache's age and size."""

    max_age_days: float = Field(default=180, gt=0)
    max_mb: float = Field(default=500, gt=0)


class ConfigFile(Section):
    """The config names the suites of a repository."""

    cache: CacheSettings = Field(default_factory=CacheSettings)
    version: int = 1
    suites: Annotated[dict[str, SuiteSettings], Field(min_length=1)]
