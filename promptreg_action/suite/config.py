"""Loads promptreg.yaml, and says where it is wrong."""

import posixpath
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from promptreg_action.change.paths import join_inside
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import Place, UserError, nearest, suggest
from promptreg_action.suite.app_settings import AppSettings
from promptreg_action.suite.documents import Mapping, line_at, parse_yaml, require_version
from promptreg_action.suite.files import Files
from promptreg_action.suite.model_settings import ModelSettings, Prices
from promptreg_action.suite.settings import (
    CacheSettings,
    ConfigFile,
    IncreaseSettings,
    JudgePromptFiles,
    JudgeSettings,
    PerturbationSettings,
    RedactSettings,
    SuiteSettings,
    VariantSettings,
)

FORMAT_VERSION = 1
_SEE_DOCS = "docs/configuration.md lists every key."
_INNER: dict[str, type[BaseModel]] = {
    "noise": PerturbationSettings,
    "redact": RedactSettings,
    "cache": CacheSettings,
    "judge": JudgeSettings,
    "app": AppSettings,
    "prompts": JudgePromptFiles,
    "max_increase": IncreaseSettings,
}
Section = TypeVar("Section", bound=BaseModel)


@dataclass(frozen=True)
class Origin:
    """An origin is where a suite is written. Its paths and error messages depend on that."""

    config_path: str
    name: str
    document: Mapping
    model_key: str = "model"  # or "judge": where a provider's settings are

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.config_path)

    def place(self, *keys: str) -> Place:
        return Place(self.config_path, line_at(self.document, ("suites", self.name, *keys)))

    def model_place(self, key: str) -> Place:
        return self.place(self.model_key, key)

    def path(self, written: str, *keys: str) -> str:
        if (path := join_inside(self.folder, written)) is None:
            raise UserError(
                f"'{written}' is outside the repository",
                "Use a path relative to the config file that stays inside the repository.",
                self.place(*keys),
            )
        return path


@dataclass(frozen=True)
class Suite:
    """A suite is one entry of the config, with its settings validated."""

    origin: Origin
    settings: SuiteSettings

    @property
    def name(self) -> str:
        return self.origin.name


def read_document(snapshot: Snapshot, path: str) -> Mapping:
    document = parse_yaml(Files(snapshot).text(path), path)
    if not isinstance(document, Mapping):
        raise UserError("the config must start with `suites:`", _SEE_DOCS, Place(path, 1))
    require_version(document, path, FORMAT_VERSION)
    return document


def load_suites(snapshot: Snapshot, path: str) -> dict[str, Suite]:
    document = read_document(snapshot, path)
    config = _validate(ConfigFile, document, document, path, ())
    return {name: Suite(Origin(path, name, document), suite) for name, suite in config.suites.items()}


def load_config(snapshot: Snapshot, path: str) -> ConfigFile:
    document = read_document(snapshot, path)
    return _validate(ConfigFile, document, document, path, ())


def suite_origins(snapshot: Snapshot, path: str) -> dict[str, Origin]:
    """Give the suites of a config that may not be valid as a whole."""
    document = read_document(snapshot, path)
    suites = document.get("suites")
    if not isinstance(suites, dict):
        raise UserError("the config has no `suites`", _SEE_DOCS, Place(path, 1))
    return {name: Origin(path, name, document) for name in suites}


def written_suite(origin: Origin) -> dict[str, Any]:
    written = origin.document["suites"][origin.name]
    return written if isinstance(written, dict) else {}


def variant_settings(origin: Origin) -> VariantSettings:
    """Read only what shapes the answers, so that an error in the old policy does not cost the baseline."""
    written = {
        key: value for key, value in written_suite(origin).items() if key in VariantSettings.model_fields
    }
    return _validate(VariantSettings, written, origin.document, origin.config_path, ("suites", origin.name))


def load_suite(origin: Origin) -> Suite:
    # As a config of its own, since building another validator takes longer than using this one.
    alone = {"suites": {origin.name: written_suite(origin)}}
    config = _validate(ConfigFile, alone, origin.document, origin.config_path, ())
    return Suite(origin, config.suites[origin.name])


def choose_suites(suites: dict[str, Suite], names: list[str]) -> list[Suite]:
    for name in names:
        if name not in suites:
            raise UserError(f"the config has no suite called '{name}'", suggest(name, suites))
    return [suite for name, suite in suites.items() if not names or name in names]


def _validate(
    section: type[Section], values: dict[str, Any], document: Mapping, path: str, prefix: tuple[str, ...]
) -> Section:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        keys = [key for key in (*prefix, *first["loc"]) if isinstance(key, str)]
        problem, remedy = _explain(first, keys)
        raise UserError(problem, remedy, Place(path, line_at(document, keys) or 1)) from None


def _explain(details: ErrorDetails, keys: list[str]) -> tuple[str, str]:
    key, kind = keys[-1], details["type"]
    if kind == "extra_forbidden":
        inner = _INNER.get(keys[-2]) if len(keys) in (2, 4, 5) else None
        return f"unknown key '{key}'", suggest(key, inner.model_fields) if inner else _right_key(
            key, len(keys)
        )
    if kind == "absent":
        return f"'{key}' has no `{details['msg']}`", f"Add it, or test an application with `app`. {_SEE_DOCS}"
    if kind == "missing":
        owner = f"'{keys[-2]}'" if len(keys) > 1 else "the config"
        return f"{owner} has no `{key}`", f"Add it. {_SEE_DOCS}"
    if kind == "literal_error":
        choices = str(details["ctx"]["expected"]).replace(" or ", ", ").replace("'", "").split(", ")
        return f"`{key}` cannot be '{details['input']}'", suggest(str(details["input"]), choices)
    if kind in ("too_short", "string_too_short") or details["input"] is None:
        return f"`{key}` is empty", f"Fill it in, or remove it if it is optional. {_SEE_DOCS}"
    if kind in ("model_type", "dict_type"):
        return f"`{key}` must hold `key: value` pairs", _SEE_DOCS
    rule = details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"`{key}` {rule}", f"Correct the value. {_SEE_DOCS}"


def _right_key(key: str, depth: int) -> str:
    sections: dict[int, tuple[type[BaseModel], str]] = {
        1: (ConfigFile, "at the top level"),
        3: (SuiteSettings, "directly under a suite's name"),
        4: (ModelSettings, "under `model`"),
        5: (Prices, "under `prices`"),
    }
    for section, where in sections.values():
        if key in section.model_fields:
            return f"It belongs {where}; check the indentation."
    valid = sections[depth][0].model_fields
    if depth == 4 and not nearest(key, valid):
        return f"Settings for the model itself go under `params`. {suggest(key, valid)}"
    return suggest(key, valid)
