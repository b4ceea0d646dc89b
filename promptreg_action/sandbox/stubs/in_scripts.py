"""Finds the functions in JavaScript or TypeScript, and writes the early return of a stubbed one.

The body stays, and the return is conditional, so that a type checker sees the function as it was.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg_action.sandbox.stubs.functions import Edit, Function
from promptreg_action.suite.prompts.literals import script_tree

MARKER = "promptregStub"
# Without promptreg's start-up hook, JSON.parse gives the suite's result and ignores the stub's name.
_RESULT = f'(Reflect.get(globalThis, "{MARKER}") ?? JSON.parse)'
_ALWAYS = 'JSON.parse("true")'
_FUNCTIONS = {
    *("function_declaration", "function_expression", "arrow_function", "method_definition"),
    *("generator_function_declaration", "generator_function"),
}
# The field that holds the name, for each kind of node that names what is inside it.
_NAMING = {
    **dict.fromkeys((*_FUNCTIONS, "variable_declarator", "public_field_definition"), "name"),
    **dict.fromkeys(("class", "class_declaration", "abstract_class_declaration"), "name"),
    "pair": "key",
    "assignment_expression": "left",
}
_WRAPPERS = {"parenthesized_expression", "as_expression", "satisfies_expression"}
_TOOL_BODIES = {"execute", "func", "run", "handler", "function"}  # as frameworks call a tool's function
Node = Any  # tree-sitter's


def functions_in(path: str, source: bytes) -> list[Function]:
    """List the functions in the source. Raises SyntaxError."""
    found, is_typed = [], path.endswith(("ts", "tsx"))
    pending: list[tuple[Node, tuple[str, ...]]] = [(script_tree(path, source), ())]
    while pending:
        node, scope = pending.pop()
        if (own := _name_given_by(node)) and (own,) != scope[-1:] * (node.type == "function_expression"):
            scope = (*scope, own)
        if node.type in _FUNCTIONS and (names := _names(node, scope)):
            found.append(_described(node, names, is_typed))
        pending += ((child, scope) for child in reversed(node.named_children))
    return found


def _text(node: Node) -> str:
    return str(node.text.decode()) if node else ""


def _name_given_by(node: Node) -> str | None:
    if node.type == "export_statement" and node.child_by_field_name("value"):
        return "default"
    written = _text(node.child_by_field_name(_NAMING[node.type])) if node.type in _NAMING else ""
    name = re.sub(r"^(module\.)?exports\.|^this\.|\.prototype\b", "", written.strip("\"'"))
    return name if re.fullmatch(r"[\w$#.-]+", name) else None


def _names(node: Node, scope: tuple[str, ...]) -> tuple[str, ...]:
    """A tool's function is also known by the tool's variable, and by the name that the model is given."""
    holder = node.parent
    while holder.type in _WRAPPERS:
        holder = holder.parent
    whole = ".".join(scope)
    if holder.type == "arguments" and not _name_given_by(node):  # as in tool(fn, {name: "refund"})
        labels = [label for each in holder.named_children for label in _labels_in(each)]
        is_assigned = _name_given_by(holder.parent.parent)
        is_a_tool = "tool" in _text(holder.parent.named_children[0])[-40:].lower()
        return tuple(dict.fromkeys([*[whole] * bool(is_assigned), *labels * is_a_tool]))
    if not (_name_given_by(node) or _name_given_by(holder)) or _is_accessor(node):
        return ()
    if (
        scope[-1] not in _TOOL_BODIES
        or (members := holder.parent if holder.type == "pair" else holder).type != "object"
    ):
        return (whole,)
    return tuple(dict.fromkeys(filter(None, [".".join(scope[:-1]), *_labels_in(members), whole])))


def _is_accessor(node: Node) -> bool:
    is_constructor = _name_given_by(node) == "constructor"
    return node.type == "method_definition" and (
        is_constructor or any(c.type == "set" for c in node.children)
    )


def _labels_in(node: Node) -> Iterator[str]:
    if node.type == "string" and re.fullmatch(r"[\w-]+", label := _text(node)[1:-1]):
        yield label
    for pair in node.named_children if node.type == "object" else ():
        if pair.type == "pair" and _name_given_by(pair) in ("name", "id"):
            yield from _labels_in(pair.child_by_field_name("value"))


def _tokens(node: Node) -> Iterator[str]:
    pending = [node]
    while pending:
        if not (node := pending.pop()).children and node.type != "comment":
            yield _text(node)
        pending += reversed(node.children)


def _described(node: Node, names: tuple[str, ...], is_typed: bool) -> Function:
    body = node.child_by_field_name("body")

    def stub(stub_name: str, result: str) -> list[Edit]:
        value = f"{_RESULT}({json.dumps(result)}, {json.dumps(stub_name)})"
        if re.match(r":\s*Promise\b", _text(node.child_by_field_name("return_type"))):
            value = f"Promise.resolve({value})"
        cast = " as never" * is_typed
        if body.type != "statement_block":
            opening = f"({_ALWAYS} ? ({value}{cast}) : ("
            return [Edit(body.start_byte, body.start_byte, opening), Edit(body.end_byte, body.end_byte, "))")]
        at = body.start_byte + 1
        for statement in (each for each in body.named_children if each.type != "comment"):
            if statement.type != "expression_statement" or statement.named_children[0].type != "string":
                break
            at = statement.end_byte  # a directive, such as "use server", must stay first
        is_generator = any(child.type == "*" for child in node.children)
        ending = f"yield {value}{cast}; return undefined{cast}" if is_generator else f"return {value}{cast}"
        return [Edit(at, at, f"{';' * (at > body.start_byte + 1)} if ({_ALWAYS}) {{ {ending}; }} ")]

    span = range(node.start_byte, node.end_byte)
    return Function(names, node.start_point[0] + 1, span, " ".join(_tokens(body)), stub)
