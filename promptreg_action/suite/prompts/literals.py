"""Finds a program's string literals, and tells whether two versions differ only inside them."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

# Of the files that code reads, those that hold no program.
DATA_SUFFIXES = (
    *(".txt", ".md", ".mdx", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".xml"),
    *(".j2", ".jinja", ".jinja2", ".prompt", ".prompty", ".hbs", ".mustache", ".tmpl"),
)
_PROGRAM = re.compile(r".*\.(py|[cm]?[jt]sx?)")
_OPENING = re.compile(r"[a-zA-Z]{0,2}(\"{3}|'{3}|[\"'`])")
_LITERAL_TEXT = ("string_fragment", "escape_sequence", "comment")
# A prompt is often written as strings that are added up, or as a list of lines that is then joined.
_RUN_OF_STRINGS = re.compile(r'(?<=\0)"\0"(?:\0(?:\+|,,)\0"\0")*(?:\0,,)?')


def is_program(path: str) -> bool:
    """Say whether the file is code in a language that can be parsed here."""
    return bool(_PROGRAM.fullmatch(path))


def differ_only_in_strings(path: str, old: bytes, new: bytes) -> bool:
    try:
        return _structure(path, old) == _structure(path, new)
    except (SyntaxError, ValueError, RecursionError):
        return False


def string_spans(path: str, text: str) -> list[tuple[int, int]]:
    """Find where the inside of each string starts and ends. A program that cannot be parsed has none."""
    try:
        spans = list(_python_strings(text) if path.endswith(".py") else _script_strings(path, text))
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return []
    openings = ((_OPENING.match(text, start), end) for start, end in spans)
    return [(match.end(), end - len(match[1])) for match, end in openings if match]


def _python_strings(text: str) -> Iterator[tuple[int, int]]:
    line_starts, opened = [0, 0, *accumulate(map(len, io.StringIO(text)))], []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        # From Python 3.12 on, an f-string is several tokens.
        if (kind := tokenize.tok_name[token.type]) in ("STRING", "FSTRING_START"):
            opened.append(line_starts[token.start[0]] + token.start[1])
        if kind in ("STRING", "FSTRING_END"):
            start = opened.pop()
            yield from () if opened else [(start, line_starts[token.end[0]] + token.end[1])]


def _script_strings(path: str, text: str) -> Iterator[tuple[int, int]]:
    source = text.encode()
    pending, byte, character = [script_tree(path, source)], 0, 0
    while pending:
        if (node := pending.pop()).type in ("string", "template_string"):
            byte, character = node.start_byte, character + len(source[byte : node.start_byte].decode())
            yield character, character + len(node.text.decode())
        else:
            pending += reversed(node.children)


def _structure(path: str, source: bytes) -> str:
    if not path.endswith(".py"):
        return _RUN_OF_STRINGS.sub('"', "\0".join(_tokens(script_tree(path, source))))
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            node.values = [part for part in node.values if not isinstance(part, ast.Constant)]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
    return ast.dump(tree)


def script_tree(path: str, source: bytes) -> Any:
    import tree_sitter_typescript as grammars
    from tree_sitter import Language, Parser

    # Only TypeScript without JSX has casts in angle brackets. The other grammar reads JavaScript too.
    grammar = grammars.language_typescript() if path.endswith("ts") else grammars.language_tsx()
    root = Parser(Language(grammar)).parse(source).root_node
    if root.has_error:
        raise SyntaxError(path)
    return root


def _tokens(node: Any) -> Iterator[str]:
    if node.type == "import_statement" or not node.children:
        is_between_items = node.type == "," and node.parent.type == "array"
        yield ",," if is_between_items else '"' if node.type in ("'", "`") else node.text.decode()
        return
    for child in node.children:
        if child.type not in _LITERAL_TEXT:
            yield from _tokens(child)
