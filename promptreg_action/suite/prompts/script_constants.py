"""Works out the value of a constant in a JavaScript or TypeScript file, without running it."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.suite.documents import Mapping
from promptreg_action.suite.files import Files
from promptreg_action.suite.prompts.built import Signature
from promptreg_action.suite.prompts.constants import EVALUATION_ERRORS, Unknown, as_data, bounded, unreadable
from promptreg_action.suite.prompts.literals import script_tree

Node = Any  # tree-sitter's
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration")
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
_METHODS = {"trim": str.strip, "trimStart": str.lstrip, "trimEnd": str.rstrip}
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]+)\}|(.))", re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_SUFFIXES = ("", ".ts", ".tsx", ".js", ".mjs", ".jsx", "/index.ts", "/index.js")


class Script:
    """This evaluates the constants of one JavaScript or TypeScript file."""

    def __init__(
        self, files: Files, path: str, pinned: dict[str, Any], importers: Sequence[str] = ()
    ) -> None:
        self._files, self._path, self._pinned, self._chain = files, path, pinned, (*importers, path)
        try:
            root = script_tree(path, files.text(path).encode())
        except SyntaxError as error:
            raise UserError("invalid JavaScript or TypeScript", "Correct it.", Place(path)) from error
        self._declared = dict(pair for statement in root.named_children for pair in _declared_by(statement))
        self._imports = dict(pair for statement in root.named_children for pair in _imported_by(statement))
        self._changed = set(_changed_in(root))
        self._values: dict[str, Any] = {}

    def names(self) -> list[str]:
        return list(self._declared)

    def function(self, name: str | None) -> Signature | None:
        node = self._declared.get(name or "default")
        if node and node.type == "identifier":
            node = self._declared.get(_text(node))
        if not (node and node.type in _FUNCTIONS):
            return None
        listed = node.child_by_field_name("parameters")
        parameters = listed.named_children if listed else [node.child_by_field_name("parameter")]
        patterns = [(each.child_by_field_name("pattern") or each, each) for each in parameters]
        names = [_text(pattern) for pattern, each in patterns if each.type != "comment"]
        required = [
            _text(pattern)
            for pattern, each in patterns
            if each.type != "optional_parameter" and not each.child_by_field_name("value")
        ]
        is_object = len(names) == 1 and (names[0].startswith("{") or f"{names[0]}.vars" in _text(node))
        reads_vars = is_object and bool(re.search(r"\bvars\b", _text(node)))
        wanted = re.findall(r"[{,]\s*([\w$]+)", names[0]) if is_object and not reads_vars else names
        return Signature(
            name or "default",
            node.start_point[0] + 1,
            wanted,
            [each for each in wanted if is_object or each in required if f"{each} =" not in names[0]],
            "context" if reads_vars else "object" if is_object else "positions",
        )

    def constant(self, key: str | None) -> tuple[Any, Place]:
        name, *members = (key or "default").split(".")
        if name not in self._declared:
            problem = f"the file defines no '{name}'" if key else "a prompt in code needs a name: FILE:NAME"
            remedy = suggest(name, self._declared) if self._declared else "Define it at the top level."
            raise UserError(problem, remedy, Place(self._path))
        place = Place(self._path, self._declared[name].start_point[0] + 1)
        try:
            value = self._name(name)
            for member in members:
                value = value[member]
            return as_data(value), place
        except EVALUATION_ERRORS as error:
            raise unreadable(key or name, error, place) from error

    def _name(self, name: str) -> Any:
        if name in self._changed:
            raise Unknown(f"{name} is changed after it is declared")
        if name not in self._values:
            is_own = name in self._declared
            self._values[name] = self._evaluate(self._declared[name]) if is_own else self._imported(name)
        return self._values[name]

    def _imported(self, name: str) -> Any:
        module, original = self._imports.get(name, ("", ""))
        steps = self._path.split("/")[:-1]
        if module.startswith("."):
            stems = [join_inside("/".join(steps), module)]
        else:  # an alias such as @/ tends to mean a folder above, or its src
            above = ["/".join(steps[:depth]) for depth in range(len(steps), -1, -1)]
            roots = [(folder, sub) for folder in above for sub in ("", "src/") if module[:2] in ("@/", "~/")]
            stems = [join_inside(folder, sub + module[2:]) for folder, sub in roots]
        for path in (stem.removesuffix(".js") + end for stem in filter(None, stems) for end in _SUFFIXES):
            if path not in self._chain and path.endswith(("ts", "js", "sx")) and self._files.exists(path):
                return Script(self._files, path, self._pinned, self._chain)._name(original)
        raise Unknown(f"{name} is undefined, or comes from outside the repository")

    def _evaluate(self, node: Node) -> Any:
        parts, of = [each for each in node.named_children if each.type != "comment"], self._evaluate
        match node.type:
            case "string" | "template_string":
                return bounded(_whole_characters("".join(map(self._piece, parts))))
            case "number":
                return int(_text(node))
            case "identifier" | "shorthand_property_identifier":
                return self._name(_text(node))
            case kind if kind in _WRAPPERS:
                return of(parts[0])
            case "binary_expression" if _text(node.child_by_field_name("operator")) == "+":
                left, right = map(of, parts)
                if isinstance(left, str) or isinstance(right, str):
                    return bounded(_printed(left) + _printed(right))
            case "array":
                return bounded(list(map(of, parts)))
            case "object":
                pairs = (each.named_children or [each, each] for each in parts)
                mapping = Mapping((_text(key).strip("\"'"), of(value)) for key, value in pairs)
                mapping.line = node.start_point[0] + 1
                return bounded(mapping)
            case "member_expression":
                return of(parts[0])[_text(parts[1])]
            case "call_expression" if _text(parts[0]) == "dedent" and parts[1].type == "template_string":
                return textwrap.dedent(of(parts[1])).strip()
            case "call_expression" if parts[0].type == "member_expression":
                owner, method = parts[0].named_children
                if _text(method) == "join":
                    separator = next(map(of, parts[1].named_children), ",")
                    return bounded(separator.join(map(_printed, of(owner))))
                if _text(method) in _METHODS:
                    return _METHODS[_text(method)](of(owner))
        raise Unknown(f"it uses {_text(node)}")

    def _piece(self, node: Node) -> str:
        if node.type != "template_substitution":
            return _ESCAPE.sub(_unescaped, _text(node))
        try:
            return _printed(self._evaluate(inner := node.named_children[0]))
        except EVALUATION_ERRORS as error:
            if _text(inner) not in self._pinned:
                raise Unknown(str(error), _text(inner)) from error
            return str(self._pinned[_text(inner)])


def _text(node: Node) -> str:
    return str(node.text.decode())


def _printed(value: Any) -> str:
    if not isinstance(value, str | int):
        raise Unknown("it puts a list or an object into a text")
    return str(value)


def _unescaped(match: re.Match[str]) -> str:
    code = match[1] or match[2] or match[3]
    return chr(int(code, 16)) if code else _LETTERS.get(match[4], match[4])


def _whole_characters(text: str) -> str:
    """An emoji may be written as two escapes."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def _declared_by(statement: Node) -> Iterator[tuple[str, Node]]:
    field = statement.child_by_field_name
    if statement.type == "export_statement":
        if (inner := field("declaration") or field("value")) and any(
            each.type == "default" for each in statement.children
        ):
            yield "default", inner
        yield from _declared_by(inner) if inner else ()
    elif statement.type == "function_declaration":
        yield _text(field("name")), statement
    elif statement.type in ("lexical_declaration", "variable_declaration"):
        for each in statement.named_children:
            name, value = map(each.child_by_field_name, ("name", "value"))
            yield from [(_text(name), value)] if value and name.type == "identifier" else []
    elif statement.type == "expression_statement":
        left, right = map(statement.named_children[0].child_by_field_name, ("left", "right"))
        if left and (match := re.fullmatch(r"module\.exports|(?:module\.)?exports\.([\w$]+)", _text(left))):
            yield match[1] or "default", right


def _imported_by(statement: Node) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each local name, with its module and its name there."""
    if statement.type == "import_statement" and (source := statement.child_by_field_name("source")):
        module = _text(source)[1:-1]
        for node in _descendants(statement):
            if node.type == "import_specifier":
                names = list(map(_text, node.named_children))
                yield names[-1], (module, names[0])
            elif node.type == "identifier" and node.parent.type == "import_clause":
                yield _text(node), (module, "default")


def _changed_in(root: Node) -> Iterator[str]:
    for node in _descendants(root):
        is_assignment = node.type in ("assignment_expression", "augmented_assignment_expression")
        if is_assignment or node.type == "call_expression":
            target = _text(node.named_children[0])[:200]
            if is_assignment or target.endswith((".push", ".unshift", ".splice", ".pop", ".shift")):
                yield re.split(r"[.\[]", target)[0]


def _descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += node.named_children
