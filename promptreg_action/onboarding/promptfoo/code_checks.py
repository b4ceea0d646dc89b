"""Converts assertions and transforms that are code. The commonest one-liners become plain checks."""

import json
import re
import textwrap
from typing import Any

from promptreg_action.change.paths import relative_to
from promptreg_action.errors import Place
from promptreg_action.onboarding.promptfoo.source import CODE, NotConverted, PromptfooConfig
from promptreg_action.suite.prompts.nunjucks import FILE

Check = dict[str, Any]
_ONLY_THEIRS = re.compile(
    r"""\bcontext(?:\??\.|\[["']|\.get\(["'])(metadata|providerResponse|provider|prompt|test|logProbs|trace|config)\b"""
)
_TEXT = r"""'[^'\\]+'|"[^"\\]+\""""
_FIELD = re.compile(
    rf"JSON\.parse\(output\)((?:\.(?!length\b)\w+)+) ?=== ?({_TEXT}|-?\d+(?:\.\d+)?|true|false)"
)
_SIZE = re.compile(r"output(\.trim\(\))?(\.split\(/\\s\+/\))?\.length ?([<>]=?) ?(\d{1,9})")
_INCLUDES = re.compile(rf"output(\.toLowerCase\(\))?\.includes\(({_TEXT})\)")
_HEADER = '"""The assertions that promptfoo\'s config held as inline Python."""\n\nimport json\nimport math\n'


def plain_check(code: str) -> Check | None:
    code = code.strip().removesuffix(";")
    if match := _FIELD.fullmatch(code):
        value = match[2][1:-1] if match[2][0] in "'\"" else json.loads(match[2])
        return {"path": f"${match[1]}", "equals": value, "raw": True}
    if (match := _SIZE.fullmatch(code)) and (match[2] or not match[1]) and (match[3], match[4]) != ("<", "0"):
        bound = int(match[4]) + {"<": -1, ">": 1}.get(match[3], 0)
        return {"words" if match[2] else "length": {"max" if "<" in match[3] else "min": bound}, "raw": True}
    if (match := _INCLUDES.fullmatch(code)) and not (match[1] and match[2] != match[2].lower()):
        return {"any_of": [match[2][1:-1]], **({} if match[1] else {"case_sensitive": True}), "raw": True}
    return None


def with_transforms(check: Check, transforms: list[str]) -> Check:
    key = next(iter(check))
    is_lower = key in ("any_of", "all_of", "exactly", "starts_with") and str(check[key]).islower()
    if is_lower and transforms == ["output.toLowerCase()"]:
        return {name: value for name, value in check.items() if name != "case_sensitive"}
    return {**check, "transform": transforms if transforms[1:] else transforms[0]} if transforms else check


class CodeConverter:
    """This turns code assertions into checks, and collects the functions that need a file."""

    def __init__(self, source: PromptfooConfig, folder: str, home: str) -> None:
        """`folder` is that of the config to be written, and `home` that of the other new files."""
        self._source, self._folder, self._path = source, folder, f"{home}/checks.py"
        self._functions: dict[str, str] = {}  # the name of each, by its body

    @property
    def files(self) -> dict[str, str]:
        functions = (f"\n\ndef {name}(output, context):\n{body}\n" for body, name in self._functions.items())
        return {self._path: _HEADER + "".join(functions)} if self._functions else {}

    def check(self, language: str, code: str, place: Place) -> Check:
        if code.startswith(FILE):
            name = self._function(code, "get_assert", place)
            return {"python" if ".py:" in name else "javascript": name, "promptfoo": True}
        _require_only_vars(code)
        written = self._inline_python(code) if language == "python" else _inline_javascript(code)
        return {language: written, "promptfoo": True}

    def transform(self, code: Any, place: Place) -> str:
        if not isinstance(code, str) or code.startswith("package:"):
            raise NotConverted("its `transform` is neither an expression nor a file")
        if code.startswith(FILE):
            return self._function(code, "get_transform", place)
        _require_only_vars(code)
        return _inline_javascript(code)

    def _function(self, reference: str, in_python: str, place: Place) -> str:
        if not (match := CODE.search(reference)) or match[1] == "rb":
            raise NotConverted("its file is neither Python nor JavaScript")
        path = self._source.paths(reference.removesuffix(match[2] or ""), place)[0]
        _require_only_vars(self._source.files.text(path, place))
        return relative_to(self._folder, path) + (
            match[2] or f":{in_python if match[1] == 'py' else 'default'}"
        )

    def _inline_python(self, code: str) -> str:
        body = textwrap.indent(
            textwrap.dedent(code).strip() if "\n" in code.strip() else _returning(code), "    "
        )
        try:
            compile(f"def check():\n{body}", "", "exec")  # which does not run it
        except (SyntaxError, ValueError) as error:
            raise NotConverted(f"it is invalid Python: {error}") from error
        name = self._functions.setdefault(body, f"check_{len(self._functions) + 1}")
        return f"{relative_to(self._folder, self._path)}:{name}"


def _returning(line: str) -> str:
    return f"return {line.strip().removeprefix('return ')}"


def _inline_javascript(code: str) -> str:
    """promptfoo returns the last expression of a line such as `const n = output.length; n > 3`."""
    code = code.strip().replace("process.mainModule.require", "require")
    if "\n" in code or not re.match(r"(const|let|var)\s", code):
        return code
    masked = re.sub(r"""(["'`])(?:\\.|(?!\1).)*\1""", lambda match: "x" * len(match[0]), code.rstrip("; "))
    return f"{code[: (end := masked.rfind(';') + 1)]} {_returning(code[end:])}" if ";" in masked else code


def _require_only_vars(code: str) -> None:
    if match := _ONLY_THEIRS.search(code):
        raise NotConverted(f"its code uses context.{match[1]}, and gets only context.vars here")
