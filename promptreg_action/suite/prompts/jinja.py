"""Jinja templates, with includes from the side's own snapshot."""

import posixpath
import re
import traceback
from collections.abc import Mapping
from functools import cached_property
from random import Random
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.utils import missing

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.files import Files
from promptreg_action.suite.prompts.bounded import BoundedEnvironment
from promptreg_action.suite.prompts.parts import Template, Values

_WITH_CASE = "with case"


class _CaseContext(Context):
    def resolve_or_missing(self, key: str) -> Any:
        value = super().resolve_or_missing(key)
        environment: Any = self.environment
        hides_a_global = value is environment.globals.get(key) and key in environment.values.given
        # An import without context is rendered once for all cases, so it must not see the first one's values.
        if (value is not missing and not hides_a_global) or _WITH_CASE not in self.parent:
            return value
        try:
            return environment.values.take(key)
        except KeyError:
            return environment.defaults.get(key, missing)


class Jinja(BoundedEnvironment):
    """This renders Jinja templates with a case's variables, and explains their errors."""

    context_class = _CaseContext
    values: Values

    def __init__(self, files: Files, folders: list[str], defaults: Mapping[str, Any] | None = None) -> None:
        """With `defaults`, it is as lenient as the tools that have them: an undefined name is empty."""
        super().__init__(
            undefined=jinja2.StrictUndefined if defaults is None else jinja2.ChainableUndefined,
            loader=jinja2.FunctionLoader(self._include),
            finalize=self.printable,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        # The same choice for a case on both sides and in every run, so that its answers can be compared.
        self.filters["random"] = lambda items: self._random.choice(items) if items else self.undefined()
        self.files = files
        self.folders = folders
        self.defaults = defaults or {}
        self._is_strict = defaults is None
        self._in_single_braces: dict[str, Place] = {}

    @cached_property
    def _random(self) -> Random:
        return Random(self.values.case.query)

    def printable(self, value: object) -> object:
        """For `range` or `order.items`, Jinja finds a function and would print its memory address."""
        self.count_printed(value)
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
        self._note_single_braces(text, Place(path, 1))
        return text, path, None

    def _note_single_braces(self, text: str, start: Place) -> None:
        in_raw = False
        for line, kind, value in self.lex(text, filename=start.path) if self._is_strict else ():
            in_raw = kind == "raw_begin" or (in_raw and kind != "raw_end")
            for match in re.finditer(r"\{(\w+)\}", value) if kind == "data" and not in_raw else ():
                place = start.after("\n" * (line - 1) + value[: match.start()])
                self._in_single_braces.setdefault(match[1], place)

    def _refuse_format_syntax(self, values: Values) -> None:
        for name, place in self._in_single_braces.items():
            if name == "query" or (name in values.given and name not in values.used):
                raise UserError(
                    f"{{{name}}} is not a placeholder in Jinja, so the model would never see the {name}",
                    f"Set `template: format` on the suite, or write {{{{ {name} }}}}.",
                    place,
                )

    def compile_text(self, text: str, start: Place) -> Template:
        try:
            self._note_single_braces(text, start)
            code = self.compile(text, start.path, start.path)
        except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError, MemoryError) as error:
            raise self._explain(error, start, None) from error
        template = self.template_class.from_code(self, code, dict(self.globals))

        def render(values: Values) -> str:
            self.values = values
            vars(self).pop("_random", None)
            try:
                text = self.rendered(template, {_WITH_CASE: True})
            except UserError:
                raise
            except Exception as error:  # a template is a program, and can raise anything
                raise self._explain(error, start, values) from error
            self._refuse_format_syntax(values)
            return text

        return render

    def _explain(self, error: Exception, start: Place, values: Values | None) -> UserError:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        path, line = next(
            (frame for frame in reversed(frames) if frame[0] in self.files.opened), (start.path, 1)
        )
        if isinstance(error, jinja2.TemplateSyntaxError):
            path, line = error.filename or path, error.lineno
        place = Place(path, line + ((start.line or 1) - 1 if path == start.path else 0))
        if isinstance(error, jinja2.TemplateSyntaxError) or values is None:
            return UserError(
                f"invalid Jinja: {getattr(error, 'message', 'it is nested too deeply')}",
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
            f"the template fails on case '{values.case.name}': {error}",
            "Correct the template or the case.",
            place,
        )
