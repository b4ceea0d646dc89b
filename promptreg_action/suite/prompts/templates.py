"""The template syntaxes. Values are inserted once and never rendered again."""

import re
import string
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.files import Files
from promptreg_action.suite.limits import require_narrow
from promptreg_action.suite.prompts.parts import Compiler, Template, Values

_NAME = r"[^\W\d]\w*(?:\.\w+|\[\w+\])*"
_SPEC = r"[<>^]?[+-]?\d*[,_]?(?:\.\d+)?[defgs%]?"


def compiler(syntax: str, files: Files, folders: list[str]) -> Compiler:
    if syntax == "nunjucks":
        from promptreg_action.suite.prompts.nunjucks import Nunjucks

        return Nunjucks(files, folders).compile_text
    if syntax == "jinja":
        from promptreg_action.suite.prompts.jinja import Jinja

        return Jinja(files, folders).compile_text
    return _compile_format if syntax == "format" else lambda text, _: lambda _: text


def _compile_format(text: str, start: Place) -> Template:
    if match := re.search(r"(?<!\{)\{\{\s*query\s*\}\}(?!\})", text):
        raise UserError(
            f"{match[0]} is not a placeholder under `template: format`",
            "Write {query}, or set `template: jinja`.",
            start.after(text[: match.start()]),
        )
    pieces = _format_pieces(text)

    def place_of(name: str) -> Place:
        match = re.search(rf"\{{{re.escape(name)}[!:}}]", text)
        return start.after(text[: match.start() if match else 0])

    def render(values: Values) -> str:
        rendered = []
        for literal, name, spec, conversion in pieces:
            rendered.append(literal)
            if name is None:
                continue
            first, *parts = re.findall(r"\w+", name)
            try:
                value: Any = values.take(first)
                for part in parts:
                    value = value[int(part) if isinstance(value, list) else part]
            except (LookupError, TypeError, ValueError) as error:
                raise values.undefined(name, place_of(name)) from error
            try:
                require_narrow(spec or "")
                rendered.append(format(string.Formatter().convert_field(value, conversion), spec or ""))
            except (OverflowError, TypeError, ValueError) as error:
                raise UserError(
                    f"'{name}' cannot be formatted in case '{values.case.name}': {error}",
                    "Correct the placeholder or the case.",
                    place_of(name),
                ) from error
        return "".join(rendered)

    return render


def _format_pieces(text: str) -> list[tuple[str, str | None, str | None, str | None]]:
    """Split the text as str.format does. A text with bare JSON in it keeps all its other braces."""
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
