"""The three template syntaxes. Values are inserted once and never rendered again."""

from __future__ import annotations

import posixpath
import re
import string
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptreg_action.errors import Place, UserError, nearest
from promptreg_action.inputs.files import Files
from promptreg_action.snapshots.paths import join_inside

_NAME = r"[^\W\d]\w*(?:\.\w+|\[\w+\])*"
_SPEC = r"[<>^]?[+-]?\d*[,_]?(?:\.\d+)?[defgs%]?"


@dataclass
class Values:
    """A case's variables, and which of them the templates asked for."""

    case_name: str
    given: Mapping[str, Any]
    used: set[str] = field(default_factory=set)

    def undefined(self, name: str, place: Place) -> UserError:
        match = nearest(name, self.given)
        hint = f"Did you mean '{match}'? Otherwise add" if match else "Add"
        return UserError(
            f"the variable '{name}' is undefined in case '{self.case_name}'",
            f"{hint} it to the case's `vars`. This case has: {', '.join(self.given)}.",
            place,
        )


Template = Callable[[Values], str]
Compiler = Callable[[str, Place], Template]  # the place is that of the text's first line


def compiler(syntax: str, files: Files, folders: list[str]) -> Compiler:
    if syntax == "jinja":
        return _Jinja(files, folders).compile_text
    return _compile_format if syntax == "format" else lambda text, _: lambda _: text


def _line_of(offset: int, text: str, start: Place) -> Place:
    return Place(start.path, (start.line or 1) + text.count("\n", 0, offset))


def _compile_format(text: str, start: Place) -> Template:
    if match := re.search(r"(?<!\{)\{\{\s*query\s*\}\}(?!\})", text):
        raise UserError(
            f"{match[0]} is not a placeholder under `template: format`",
            "Write {query}, or set `template: jinja`.",
            _line_of(match.start(), text, start),
        )
    pieces = _format_pieces(text)

    def place_of(name: str) -> Place:
        match = re.search(rf"\{{{re.escape(name)}[!:}}]", text)
        return _line_of(match.start() if match else 0, text, start)

    def render(values: Values) -> str:
        rendered = []
        for literal, name, spec, conversion in pieces:
            rendered.append(literal)
            if name is None:
                continue
            value: Any = values.given
            parts = re.findall(r"\w+", name)
            values.used.add(parts[0])
            try:
                for part in parts:
                    value = value[int(part) if isinstance(value, list) else part]
            except (LookupError, TypeError, ValueError) as error:
                raise values.undefined(name, place_of(name)) from error
            try:
                rendered.append(format(string.Formatter().convert_field(value, conversion), spec or ""))
            except (TypeError, ValueError) as error:
                raise UserError(
                    f"'{name}' cannot be formatted in case '{values.case_name}': {error}",
                    "Correct the placeholder or the case.",
                    place_of(name),
                ) from error
        return "".join(rendered)

    return render


def _format_pieces(text: str) -> list[tuple[str, str | None, str | None, str | None]]:
    """As str.format reads it where it can; a text with bare JSON in it keeps all its other braces."""
    try:
        pieces = list(string.Formatter().parse(text))
        if all(
            name is None or (re.fullmatch(_NAME, name) and not (spec or "").startswith(" "))
            for _, name, spec, _ in pieces
        ):
            return pieces
    except ValueError:
        pass
    parts = [*re.split(rf"\{{({_NAME})(?:!([rsa]))?(?::(?!\}})({_SPEC}))?\}}", text), None, None, None]
    return list(zip(parts[::4], parts[1::4], parts[3::4], parts[2::4], strict=True))  # type: ignore[arg-type]


class _RecordingContext(Context):
    def resolve_or_missing(self, key: str) -> Any:
        self.environment.used.add(key)  # type: ignore[attr-defined]
        return super().resolve_or_missing(key)


class _Jinja(ImmutableSandboxedEnvironment):
    context_class = _RecordingContext

    def __init__(self, files: Files, folders: list[str]) -> None:
        super().__init__(
            undefined=jinja2.StrictUndefined,
            loader=jinja2.FunctionLoader(self._include),
            finalize=self._printable,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self.files = files
        self.folders = folders
        self.used: set[str] = set()

    def _printable(self, value: object) -> object:
        """For `range` or `order.items`, Jinja finds a function and would print its memory address."""
        if isinstance(value, jinja2.Undefined) or not callable(value):
            return value
        for name, built_in in self.globals.items():
            if value is built_in:
                raise jinja2.UndefinedError(f"'{name}' is undefined")
        name = getattr(value, "__name__", "name")
        raise TypeError(f"it prints a function; call it, or write ['{name}'] for a key of that name")

    def join_path(self, template: str, parent: str) -> str:
        for folder in (posixpath.dirname(parent), *self.folders):
            path = join_inside(folder, template)
            if path and self.files.exists(path):
                return path
        return f"\0{template}"

    def _include(self, path: str) -> tuple[str, str, None] | None:
        if path.startswith("\0"):
            return None
        text = self.files.text(path).removesuffix("\n")
        self._refuse_format_syntax(text, Place(path, 1))
        return text, path, None

    def _refuse_format_syntax(self, text: str, start: Place) -> None:
        in_raw = False
        for line, kind, value in self.lex(text, filename=start.path) if "{query}" in text else ():
            in_raw = kind == "raw_begin" or (in_raw and kind != "raw_end")
            if kind == "data" and not in_raw and "{query}" in value:
                raise UserError(
                    "{query} is not a placeholder in Jinja, so the model would never see the query there",
                    "Set `template: format` on the suite, or write {{ query }}.",
                    _line_of(value.index("{query}"), value, Place(start.path, (start.line or 1) + line - 1)),
                )

    def compile_text(self, text: str, start: Place) -> Template:
        try:
            self._refuse_format_syntax(text, start)
            code = self.compile(text, start.path, start.path)
        except (jinja2.TemplateSyntaxError, RecursionError) as error:
            raise self._explain(error, start, Values("", {})) from error
        template = self.template_class.from_code(self, code, self.make_globals(None))

        def render(values: Values) -> str:
            self.used = values.used
            try:
                return template.render(values.given)
            except UserError:
                raise
            except Exception as error:  # a template is a program, and can raise anything
                raise self._explain(error, start, values) from error

        return render

    def _explain(self, error: Exception, start: Place, values: Values) -> UserError:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        path, line = next(
            (frame for frame in reversed(frames) if frame[0] in self.files.opened), (start.path, 1)
        )
        if isinstance(error, jinja2.TemplateSyntaxError):
            path, line = error.filename or path, error.lineno
        place = Place(path, line + ((start.line or 1) - 1 if path == start.path else 0))
        if isinstance(error, jinja2.TemplateSyntaxError):
            return UserError(
                f"invalid Jinja: {error.message}",
                "Correct it, wrap literal text in {% raw %}, or set `template: format` or `none`.",
                place,
            )
        if isinstance(error, jinja2.TemplateNotFound):
            name = str(error.name).removeprefix("\0")
            beside = join_inside(posixpath.dirname(path), name)
            if beside is None:
                return UserError(f"the include '{name}' is outside the repository", "Move it inside.", place)
            return self.files.missing(beside, place)
        if isinstance(error, jinja2.UndefinedError) and (
            match := re.fullmatch("'(.*)' is undefined", str(error))
        ):
            return values.undefined(match[1], place)
        return UserError(
            f"the template fails on case '{values.case_name}': {error}",
            "Correct the template or the case.",
            place,
        )
