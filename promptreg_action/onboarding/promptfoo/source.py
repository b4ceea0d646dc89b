"""Reads the files of a promptfoo config, and keeps the list of what is not converted."""

import itertools
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from promptreg_action.change.paths import is_glob, join_inside
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import Mapping, parse_document
from promptreg_action.suite.files import Files
from promptreg_action.suite.limits import MOST_ALIASED_VALUES, MOST_NESTING
from promptreg_action.suite.prompts.nunjucks import FILE
from promptreg_action.text import clip

LONGEST_FILE_NAME = 255
DOCUMENTS = (".yaml", ".yml", ".json")
CODE = re.compile(r"\.(py|rb|[cm]?[jt]s)(:[\w.]+)?$")
_SHAPES = {dict: "hold `key: value` pairs", list: "be a list", str: "be text"}
Shape = TypeVar("Shape", dict[str, Any], list[Any], str)


class NotConverted(Exception):
    """Converting this part would change its meaning. The message says why."""


def slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", text.casefold()))[:48].rstrip("-")


def unused(name: str, taken: set[str]) -> str:
    """Find a free name, and add it to `taken`."""
    free, number = name, 1
    while free in taken:
        free = f"{name}-{(number := number + 1)}"
    taken.add(free)
    return free


def place_of(value: object, near: Place, key: str = "") -> Place:
    path, line = (value.path, value.line_of(key)) if isinstance(value, Located) else near
    return Place(path, line)


def field(owner: dict[str, Any], key: str, shape: type[Shape], near: Place) -> Shape:
    """Read a field of the given type. An absent one is empty."""
    value = owner.get(key)
    if value is not None and not isinstance(value, shape):
        raise UserError(f"`{key}` must {_SHAPES[shape]}", "Correct it.", place_of(owner, near, key))
    return shape() if value is None else value


class Located(Mapping):
    """This mapping knows its file, since a reference can bring a mapping into another."""

    path: str


class PromptfooConfig:
    """This reads a promptfoo config and the files that it names."""

    def __init__(self, files: Files, path: str) -> None:
        self.files, self.path, self.folder = files, path, posixpath.dirname(path)
        self.omissions: dict[tuple[Place, str], None] = {}
        self.referenced: set[str] = set()  # the config's own keys that a $ref points into
        self.differences: dict[str, None] = {}  # what is converted, and means something else here
        self._values, self._new_files = 0, dict[str, str]()

    def omit(self, place: Place, what: str, why: object) -> None:
        self.omissions[place, f"{what}: {why}"] = None

    def differs(self, *how: str) -> None:
        self.differences |= dict.fromkeys(how)

    @contextmanager
    def part(self, place: Place, what: str) -> Iterator[None]:
        """Whatever is wrong with it, the rest of the config is still converted."""
        try:
            yield
        except NotConverted as why:
            self.omit(place, what, why)
        except UserError as error:
            self.omit(error.place or place, what, f"{error.problem}. {error.remedy}")

    def new_file(self, stem: str, suffix: str, text: str) -> str:
        """Give the text a path that no other text has."""
        paths = (f"{stem}{f'_{number}' * (number > 1)}{suffix}" for number in itertools.count(1))
        return next(path for path in paths if self._new_files.setdefault(path, text) == text)

    def paths(self, written: str, place: Place, folder: str | None = None) -> list[str]:
        name = written.removeprefix(FILE)
        if "{{" in name or any(len(step.encode()) > LONGEST_FILE_NAME for step in name.split("/")):
            raise UserError(f"'{clip(name, 80)}' is no plain path", "Write the file's path out.", place)
        if (path := join_inside(self.folder if folder is None else folder, name)) is None:
            raise UserError(f"'{name}' is outside the repository", "Move it inside.", place)
        found = [path] if self.files.exists(path) else self._matches(path)
        if not found:
            missing = self.files.missing(path, place)
            raise UserError(missing.problem, missing.remedy.replace("the suite", "the entry"), place)
        return found

    def _matches(self, pattern: str) -> list[str]:
        if choices := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
            patterns = (pattern.replace(choices[0], choice, 1) for choice in choices[1].split(","))
            return sorted({path for each in patterns for path in self._matches(each)})
        return self.files.snapshot.match(pattern) if is_glob(pattern) or self.files.exists(pattern) else []

    def document(self, path: str, place: Place | None = None) -> Any:
        return self.resolved(parse_document(self.files.text(path, place), path), path)

    def resolved(self, document: Any, path: str) -> Any:
        """Replace each $ref by what it points at."""
        return self._resolved(document, document, path, 0)

    def _resolved(self, value: Any, root: Any, path: str, depth: int) -> Any:
        self._values += 1
        if depth > MOST_NESTING or self._values > 5 * MOST_ALIASED_VALUES:
            remedy = "Look for a `$ref` that leads back to itself, and write its value out."
            raise UserError("its `$ref`s form a loop, or expand too far", remedy, Place(path))
        if isinstance(value, list):
            return [self._resolved(item, root, path, depth + 1) for item in value]
        if not isinstance(value, Mapping):
            return value
        copy = Located({key: self._resolved(item, root, path, depth + 1) for key, item in value.items()})
        copy.path, copy.line, copy.key_lines = path, value.line, value.key_lines
        if not isinstance(reference := value.get("$ref"), str) or "://" in reference.removeprefix(FILE):
            return copy
        name, _, pointer = reference.partition("#")
        if name:
            path = self.paths(name, Place(path, value.line), posixpath.dirname(path))[0]
            root = parse_document(self.files.text(path), path)
        target, steps = root, [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
        try:
            for step in steps:
                target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            return copy  # as within a JSON Schema, which resolves its own
        self.referenced.update(steps[:1] if path == self.path else ())
        target = self._resolved(target, root, path, depth + 1)
        if isinstance(target, dict):
            target.update({key: item for key, item in copy.items() if key != "$ref"})
        return target

    def content(self, reference: str, place: Place) -> Any:
        """Read a document's value, or a text file's text."""
        if CODE.search(reference):
            raise NotConverted("its value comes from code")
        path, *others = self.paths(reference, place)
        if others or path.endswith(".csv"):
            raise NotConverted("its value comes from a table or from several files")
        text = self.files.text(path, place)
        return parse_document(text, path) if path.endswith(DOCUMENTS) else text

    def expanded(self, value: Any, place: Place) -> Any:
        """Replace each reference to a file by the file's content."""
        if isinstance(value, dict):
            return {key: self.expanded(item, place) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expanded(item, place) for item in value]
        return self.content(value, place) if isinstance(value, str) and value.startswith(FILE) else value
