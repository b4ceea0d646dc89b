"""Finds builds and installed copies of a stubbed file, in which the real function would still run."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from promptreg_action.change.paths import folders_above, is_within
from promptreg_action.sandbox.environment import own_installed_files
from promptreg_action.sandbox.extras import Extras
from promptreg_action.sandbox.reads import looks_built
from promptreg_action.sandbox.stubs import in_python, in_scripts
from promptreg_action.sandbox.stubs.stubbed import Stub, Stubbed, parsed

_SCRIPTS = (".js", ".mjs", ".cjs")
_OUTPUT_FOLDER = re.compile(r"(?:.*?/)??(?:dist|build|out|\.next|\.output)(?=/|$)")


class Stale(NamedTuple):
    """This is a built file that still holds a stubbed function's real body."""

    stub: Stub
    path: str


def ignored_builds(stubbed: Stubbed, ignored: Extras) -> Iterator[Stale]:
    """List the checkout's builds that may hold a stubbed function. Minifying hides its name."""
    scripts = _scripts(ignored)
    for stub in _of_scripts(stubbed):
        above = folders_above(posixpath.dirname(stub.path))
        package = next((f for f in above if stubbed.snapshot.exists(posixpath.join(f, "package.json"))), "")
        for path in [*scripts, *ignored.too_large]:
            folder = _OUTPUT_FOLDER.match(path)
            is_of_its_package = folder and posixpath.dirname(folder[0]) == package
            is_near = is_within(path, package) or looks_built(path)
            if is_of_its_package or (
                path in scripts and is_near and _holds(_read(scripts[path]), stub, path)
            ):
                yield Stale(stub, folder[0] if folder else path)


def builds_without_stubs(stubbed: Stubbed, made: Extras) -> Iterator[Stale]:
    """List the committed builds, and those that `setup` left, which were not made from the stubbed source."""
    scripts, snapshot = _scripts(made), stubbed.snapshot
    own = {stub.path for stub, _ in stubbed.applied.values()}
    for stub in _of_scripts(stubbed):
        committed = (p for p in snapshot.entries if p.endswith(_SCRIPTS) and "node_modules/" not in p)
        suspects = [p for p in committed if _OUTPUT_FOLDER.match(p) or _stem(p) == _stem(stub.path)]
        for path in sorted({*suspects, *scripts} - own):
            content = _read(scripts[path]) if path in scripts else snapshot.read(path) or b""
            if in_scripts.MARKER.encode() not in content and _holds(content, stub, path):
                yield Stale(stub, path)


def installed_without_stubs(stubbed: Stubbed, python: str) -> Iterator[Stale]:
    """List the copies that `pip install .` made of a stubbed file."""
    installed: Mapping[str, Path] = own_installed_files(Path(python).parents[1])
    for stub, _ in stubbed.applied.values():
        for name, file in installed.items():
            if f"/{stub.path}".endswith(f"/{name}") and in_python.MARKER.encode() not in _read(file):
                yield Stale(stub, str(file))


def _of_scripts(stubbed: Stubbed) -> list[Stub]:
    return [stub for stub, _ in stubbed.applied.values() if not stub.path.endswith(".py")]


def _scripts(extras: Extras) -> dict[str, Path]:
    files = (each for each in extras.entries if each.kind == "file" and "node_modules/" not in each.path)
    return {each.path: each.source for each in files if each.path.endswith(_SCRIPTS)}


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _read(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes()
    return b""


def _holds(content: bytes, stub: Stub, path: str) -> bool:
    """Say whether a script defines the function, and is built.

    A source file may have one of the same name.
    """
    name = stub.function.lstrip(".")
    if not all(part.encode() in content for part in name.split(".")):
        return False
    is_built = looks_built(path) or stub.path.endswith(("ts", "tsx"))
    return is_built and any(each.answers_to(name) for each in parsed(path, content) or ())
