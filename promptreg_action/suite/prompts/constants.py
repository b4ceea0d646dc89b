"""Works out the value of a constant in a Python file, without running it."""

from __future__ import annotations

import ast
import inspect
import json
import posixpath
import string
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.suite.documents import Mapping
from promptreg_action.suite.files import Files
from promptreg_action.suite.limits import require_narrow, require_size
from promptreg_action.suite.prompts.built import Signature

_FUNCTIONS: dict[str, Callable[[str], str]] = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_METHODS = ("strip", "lstrip", "rstrip", "join", "replace", "format", "lower", "upper")
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {-1: lambda value: value, 115: str, 114: repr, 97: ascii}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
_MUTATORS = (
    "append",
    "extend",
    "insert",
    "update",
    "pop",
    "remove",
    "clear",
    "setdefault",
    "sort",
    "reverse",
)
_Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = Sequence[ast.stmt]  # the statements that have run so far


class Unknown(Exception):
    """A constant's value cannot be known without running the code."""

    def __init__(self, why: str, placeholder: str | None = None) -> None:
        super().__init__(why)
        self.placeholder = placeholder  # the expression within a string that could not be worked out


def unreadable(key: str, error: Exception, place: Place) -> UserError:
    remedy = "Point `prompt` at a function that returns it, which is then run."
    if isinstance(error, Unknown) and error.placeholder:
        pin = f"`vars: {{{json.dumps(error.placeholder)}: VALUE}}`"
        remedy = f"Give it a fixed value in the suite: {pin}. Or point `prompt` at a function, which is run."
    return UserError(
        f"the value of {key} cannot be read without running the file: {str(error)[:120]}", remedy, place
    )


EVALUATION_ERRORS = (
    Unknown,
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class Module:
    """This evaluates the constants of one Python file."""

    def __init__(
        self, files: Files, path: str, pinned: dict[str, Any], importers: Sequence[str] = ()
    ) -> None:
        """`pinned` has values for what cannot be worked out in an f-string, such as date.today()."""
        self._files, self._path, self._pinned, self._chain = files, path, pinned, (*importers, path)
        self._values: dict[tuple[ast.stmt, str], Any] = {}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._body = ast.parse(files.text(path)).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            problem = f"invalid Python: {getattr(error, 'msg', 'it is nested too deeply')}"
            raise UserError(problem, "Correct it.", Place(path, getattr(error, "lineno", None))) from error
        nodes = (node for statement in self._body for node in ast.walk(statement))
        self._reassigned = {
            name for node in nodes if isinstance(node, _Function) for name in _globals_set(node)
        }

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for statement in self._body for name in _bound_by(statement)))

    def function(self, name: str | None) -> Signature | None:
        last = next((s for s in reversed(self._body) if (name or "") in _bound_by(s)), None)
        return _signature(last) if isinstance(last, _Function) else None

    def constant(self, key: str | None) -> tuple[Any, Place]:
        name, *attributes = (key or "").split(".")
        if name not in self.names():
            problem = f"the file defines no '{name}'" if key else "a Python prompt needs a name: file.py:NAME"
            raise UserError(
                problem, suggest(name, self.names()) if self.names() else "Define it.", Place(self._path)
            )
        line = next(s.lineno for s in reversed(self._body) if name in _bound_by(s))
        try:
            value = self._name(name, self._body)
            for attribute in attributes:
                value = self._member(value, attribute)
            value = as_data(value)
        except EVALUATION_ERRORS as error:
            raise unreadable(str(key), error, Place(self._path, line)) from error
        return value, Place(self._path, line)

    def _name(self, name: str, scope: Scope) -> Any:
        index = next((i for i in reversed(range(len(scope))) if name in _bound_by(scope[i])), None)
        if index is None:
            raise Unknown(f"{name} is not a constant")
        if name in self._reassigned:
            raise Unknown(f"a function changes {name}")
        statement, before = scope[index], scope[:index]
        if (statement, name) not in self._values:
            self._values[statement, name] = self._assigned(statement, name, before)
        return self._values[statement, name]

    def _assigned(self, statement: ast.stmt, name: str, before: Scope) -> Any:
        match statement:
            case ast.Import() | ast.ImportFrom():
                return self._imported(statement, name)
            case ast.ClassDef(body=body):
                own = {bound for each in body for bound in _bound_by(each)}
                return lambda member: self._name(member, [*before, *body] if member in own else [])
            case ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(
                ast.Name(), _, ast.expr() as value
            ):
                return self._evaluate(value, before)
            case ast.AugAssign(ast.Name(), ast.Add(), value):
                return bounded(self._name(name, before) + self._evaluate(value, before))
        raise Unknown(f"{name} depends on the code on line {statement.lineno}")

    def _imported(self, statement: ast.Import | ast.ImportFrom, name: str) -> Any:
        original = next(alias.name for alias in statement.names if (alias.asname or alias.name) == name)
        if isinstance(statement, ast.ImportFrom):
            package = statement.module or ""
            module = self._module(package, statement.level)
            if module and original in module.names() and module._path != self._path:
                return module._attribute(original)
            module = self._module(f"{package}.{original}".lstrip("."), statement.level)
        else:
            module = self._module(original, 0)
        if module is None:
            raise Unknown(f"{name} is undefined, or comes from outside the repository")
        return module._attribute

    def _attribute(self, name: str) -> Any:
        return self._name(name, self._body)

    def _module(self, dotted: str, level: int) -> Module | None:
        folder, stem = posixpath.dirname(self._path), dotted.replace(".", "/") or "."
        above = ["../" * depth for depth in range(self._path.count("/") + 1)]
        for up in ["../" * (level - 1)] if level else above:
            for tail in (f"{stem}.py", f"{stem}/__init__.py"):
                if (path := join_inside(folder, up + tail)) and self._files.exists(path):
                    if self._chain.count(path) > 1:
                        raise Unknown(f"{path} is imported in a circle")
                    return Module(self._files, path, self._pinned, self._chain)
        return None

    @staticmethod
    def _member(value: Any, name: str) -> Any:
        return value(name) if callable(value) else value[name]

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        def of(inner: ast.expr | None) -> Any:
            return inner and self._evaluate(inner, scope)

        match node:
            case ast.Constant(value) if isinstance(value, str | int | float | None):
                return value
            case ast.Name(name):
                return self._name(name, scope)
            case ast.BinOp(left, ast.Add(), right):
                return bounded(of(left) + of(right))
            case ast.BinOp(left, ast.Mult(), ast.Constant(int(times))):
                require_size(len(str(repeated := of(left))) * times)
                return repeated * times
            case ast.JoinedStr(pieces):
                return bounded("".join(map(of, pieces)))
            case ast.FormattedValue(inner, conversion, spec):
                try:
                    return format(_CONVERSIONS[conversion](of(inner)), require_narrow(of(spec) or ""))
                except Unknown as error:
                    if (written := ast.unparse(inner)) not in self._pinned:
                        raise Unknown(str(error), written) from error
                    return str(self._pinned[written])
            case ast.List(items):
                return bounded(list(map(of, items)))
            case ast.Tuple(items):
                return bounded(tuple(map(of, items)))
            case ast.Dict(keys, items) if None not in keys:
                mapping = Mapping(zip(map(of, keys), map(of, items), strict=True))
                mapping.line = node.lineno
                return bounded(mapping)
            case ast.Attribute(owner, name):
                return self._member(of(owner), name)
            case ast.Subscript(owner, key):
                return of(owner)[of(key)]
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [text], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](of(text))
            case ast.Call(ast.Attribute(owner, name), arguments, keywords) if name in _METHODS:
                text, named = of(owner), {str(keyword.arg): of(keyword.value) for keyword in keywords}
                # str.format can follow attributes, out of the data and into this process.
                if isinstance(text, str) and not (name == "format" and _follows_attributes(text)):
                    return bounded(getattr(text, name)(*map(of, arguments), **named))
        raise Unknown(f"it uses {ast.unparse(node)}")


def _signature(function: _Function) -> Signature:
    arguments = function.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    by_keyword = dict(zip((a.arg for a in arguments.kwonlyargs), arguments.kw_defaults, strict=True))
    required = positional[: len(positional) - len(arguments.defaults)]
    required += [name for name, default in by_keyword.items() if default is None]
    reads = (f"{name}{access}" for name in positional[:1] for access in ("['vars']", ".get('vars'"))
    takes_context = any(each in ast.unparse(function) for each in reads)
    return Signature(
        function.name,
        function.lineno,
        [*positional, *by_keyword],
        required,
        "context" if takes_context else "any keywords" if arguments.kwarg else "keywords",
    )


def _globals_set(function: _Function) -> set[str]:
    declared = {name for node in ast.walk(function) if isinstance(node, ast.Global) for name in node.names}
    return declared & {name for node in ast.walk(function) for name in _bound_at(node)} if declared else set()


def _follows_attributes(text: str) -> bool:
    fields = string.Formatter().parse(text)
    return any("." in f"{name}" or "{" in require_narrow(f"{spec}") for _, name, spec, _ in fields)


def bounded(value: Any) -> Any:
    require_size(len(str(value)))
    return value


def as_data(value: Any) -> Any:
    """Convert a value to what a request can carry."""
    if isinstance(value, Mapping):
        data = Mapping({str(key): as_data(item) for key, item in value.items()})
        data.line = value.line
        return data
    if isinstance(value, list | tuple):
        return list(map(as_data, value))
    if callable(value):
        raise Unknown("it is a class or a module; name one of its constants")
    return value.encode().decode() if isinstance(value, str) else value  # refuses half a surrogate pair


def _bound_by(statement: ast.stmt) -> Iterator[str]:
    """Give the names that it sets or changes."""
    pending: list[ast.AST] = [statement]
    while pending:
        yield from _bound_at(node := pending.pop())
        pending += () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)


def _bound_at(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            yield from (alias.asname or alias.name for alias in aliases)
        case ast.Name(name, ast.Store()):
            yield name
        case ast.Attribute(owner) | ast.Subscript(owner) if (
            type(node.ctx) is not ast.Load or getattr(node, "attr", "") in _MUTATORS
        ):
            while isinstance(owner, ast.Attribute | ast.Subscript):
                owner = owner.value
            yield from [owner.id] if isinstance(owner, ast.Name) else []
