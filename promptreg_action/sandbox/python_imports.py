"""Finds the repository files that Python code may use, without running it.

A worker reports what it really loads, but only after a call; this covers a fresh clone. It errs towards
too many files: a wrong guess runs a suite needlessly, and a miss would let a change through unmeasured.
"""

import ast
import posixpath
import warnings
from collections import defaultdict
from collections.abc import Iterator

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError


def files_named_by(snapshot: Snapshot, entry: str) -> set[str]:
    by_basename = defaultdict(list)
    for path in snapshot.entries:
        by_basename[path.rpartition("/")[2]].append(path)

    def ending_in(tail: str) -> list[str]:
        return [
            path for path in by_basename.get(posixpath.basename(tail), []) if f"/{path}".endswith(f"/{tail}")
        ]

    def modules(dotted: str, importer: str) -> Iterator[str]:
        name = dotted.lstrip(".")
        level = len(dotted) - len(name)
        parts = name.split(".")
        for length in range(1, len(parts) + 1):
            stem = "/".join(parts[:length])
            for tail in (f"{stem}.py", f"{stem}/__init__.py"):
                if level:
                    path = posixpath.normpath(posixpath.join(importer, *[".."] * level, tail))
                    yield from [path] if path in snapshot.entries else []
                else:
                    yield from (path for path in ending_in(tail) if importable(path[: -len(tail)], importer))

    def importable(folder: str, importer: str) -> bool:
        # `import json` does not mean some package's own json.py.
        return f"{folder}__init__.py" not in snapshot.entries or importer.startswith(folder)

    found, pending = {entry}, [entry]
    while pending:
        importer = pending.pop()
        for kind, name in _names_in(snapshot, importer):
            for path in modules(name, importer) if kind == "module" else ending_in(name):
                if path not in found:
                    found.add(path)
                    pending += [path] if path.endswith(".py") else []
    return found


def _names_in(snapshot: Snapshot, path: str) -> Iterator[tuple[str, str]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(snapshot.read(path) or b"")
    except (SyntaxError, ValueError, RecursionError, UserError):
        return  # the worker will say what is wrong with it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (("module", alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (("module", package + alias.name) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            first = node.args[0] if node.args else None
            if isinstance(first, ast.Constant) and isinstance(first.value, str):
                yield "module", first.value
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value:
            yield "file", node.value.rpartition("./")[2].lstrip("/")
