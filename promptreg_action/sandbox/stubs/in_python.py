"""Finds the functions in Python source, and writes the statement that replaces a stubbed one's body."""

import ast
import warnings
from collections.abc import Iterator
from itertools import accumulate

from promptreg_action.sandbox.stubs.functions import Edit, Function

MARKER = "promptreg_stub"
# Without promptreg's start-up hook, as under `setup`, it gives the suite's result as plain JSON.
_RESULT = f"getattr(__import__('sys'), '{MARKER}', lambda text, *_: __import__('json').loads(text))"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


def functions_in(source: bytes) -> list[Function]:
    """List the functions in the source. Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source.decode())
    line_starts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]
    return [_described(node, name, source, line_starts) for node, name in _definitions(tree, "")]


def _definitions(parent: ast.AST, prefix: str) -> Iterator[tuple[_Definition, str]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Definition) and not any(map(_is_overload, node.decorator_list)):
            yield node, prefix + node.name
        if not isinstance(node, ast.expr):
            is_a_scope = isinstance(node, _Definition | ast.ClassDef)
            yield from _definitions(node, f"{prefix}{vars(node)['name']}." if is_a_scope else prefix)


def _is_overload(decorator: ast.expr) -> bool:
    return ast.unparse(decorator).rpartition(".")[2] == "overload"


def _yields(node: ast.AST) -> bool:
    own = (each for each in ast.iter_child_nodes(node) if not isinstance(each, _Definition | ast.Lambda))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, own))


def _described(node: _Definition, name: str, source: bytes, line_starts: list[int]) -> Function:
    body = node.body[ast.get_docstring(node) is not None :]
    start = end = line_starts[node.body[-1].end_lineno or 0] + (node.body[-1].end_col_offset or 0)
    if body:
        start = line_starts[body[0].lineno] + body[0].col_offset
        for decorator in vars(body[0]).get("decorator_list", [])[:1]:
            start = source.rindex(b"@", 0, line_starts[decorator.lineno] + decorator.col_offset)

    def stub(stub_name: str, result: str) -> list[Edit]:
        is_generator = _yields(node)
        declared = ast.unparse(node.returns) if node.returns and not is_generator else None
        line_ends = "\n" * (len((source[start:end] + b".").splitlines()) - 1)
        call = f"{_RESULT}({result!a}, {stub_name!a}, {declared!a}{line_ends})"
        return [Edit(start, end, f"{'' if body else '; '}{'yield' if is_generator else 'return'} {call}")]

    arguments = (each for decorator in node.decorator_list for each in ast.walk(decorator))
    labels = [
        each.value for each in arguments if isinstance(each, ast.Constant) and isinstance(each.value, str)
    ]
    span = range(line_starts[node.lineno] + node.col_offset, end)
    return Function((name,), node.lineno, span, "".join(map(ast.dump, body)), stub, tuple(labels))
