"""Tells whether two versions of a program differ only inside their string literals."""

import ast
import re
from collections.abc import Iterator
from typing import Any

_PROGRAM = re.compile(r".*\.(py|[cm]?[jt]sx?)")
_LITERAL_TEXT = ("string_fragment", "escape_sequence", "comment")
# A prompt is often written as strings that are added up, or as a list of lines that is then joined.
_RUN_OF_STRINGS = re.compile(r'(?<=\0)"\0"(?:\0(?:\+|,,)\0"\0")*(?:\0,,)?')


def is_program(path: str) -> bool:
    """In a language that can be parsed here."""
    return bool(_PROGRAM.fullmatch(path))


def differ_only_in_strings(path: str, old: bytes, new: bytes) -> bool:
    try:
        return _structure(path, old) == _structure(path, new)
    except (SyntaxError, ValueError, RecursionError):
        return False


def _structure(path: str, source: bytes) -> str:
    if not path.endswith(".py"):
        return _RUN_OF_STRINGS.sub('"', "\0".join(_script_tokens(path, source)))
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            node.values = [part for part in node.values if not isinstance(part, ast.Constant)]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
    return ast.dump(tree)


def _script_tokens(path: str, source: bytes) -> Iterator[str]:
    import tree_sitter_typescript as grammars
    from tree_sitter import Language, Parser

    # Only TypeScript without JSX has casts in angle brackets. The other grammar reads JavaScript too.
    grammar = grammars.language_typescript() if path.endswith("ts") else grammars.language_tsx()
    root = Parser(Language(grammar)).parse(source).root_node
    if root.has_error:
        raise SyntaxError(path)
    return _tokens(root)


def _tokens(node: Any) -> Iterator[str]:
    if node.type == "import_statement" or not node.children:
        is_between_items = node.type == "," and node.parent.type == "array"
        yield ",," if is_between_items else '"' if node.type in ("'", "`") else node.text.decode()
        return
    for child in node.children:
        if child.type not in _LITERAL_TEXT:
            yield from _tokens(child)
