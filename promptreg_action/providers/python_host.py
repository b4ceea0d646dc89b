"""The worker behind the `python` provider.

It runs as a script under the user's interpreter (3.8 or later), where promptreg is not installed, so it
imports only the standard library and the recorder beside it.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptreg_action.providers.python_recorder import Recorder, Unrecorded
else:
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from python_recorder import Recorder, Unrecorded

PROTOCOL = 1


class SideFinder:
    """Sends every import that would read the checkout, as an editable install's does, to this side's copy."""

    def __init__(self, tree: Path, checkouts: list[str], linked: list[str]) -> None:
        self.tree = tree
        self.checkouts = sorted((Path(c).resolve() for c in checkouts), key=lambda c: -len(c.parts))
        self.linked = {Path(path) for path in linked}
        self.prefix = Path(sys.prefix).resolve()

    def relocate(self, location: str) -> str:
        if not os.path.isabs(location):
            return location
        path = Path(location).resolve()
        lineage = {path, *path.parents}
        if self.tree in lineage:
            return location
        for checkout in self.checkouts:
            if checkout in lineage:
                relative = path.relative_to(checkout)
                in_virtualenv = self.prefix in lineage and checkout in self.prefix.parents
                unversioned = in_virtualenv or not self.linked.isdisjoint({relative, *relative.parents})
                return location if unversioned else str(self.tree / relative)
        return location

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or [])
        if spec.has_location and spec.origin and (origin := self.relocate(spec.origin)) != spec.origin:
            if not os.path.exists(origin):
                raise ModuleNotFoundError(f"No module named {name!r} at this revision", name=name)
            return importlib.util.spec_from_file_location(name, origin)
        if (moved := [self.relocate(folder) for folder in folders]) != folders:
            spec.submodule_search_locations = moved
        return spec


class FileLog:
    """Notes each file of this side that the code opens, and each folder that it lists."""

    def __init__(self, tree: Path, linked: list[str]) -> None:
        self.inside = f"{tree}{os.sep}"
        self.unversioned = tuple(f"{tree / path}{os.sep}" for path in linked)
        self.seen: set[str] = set()
        self.fresh: list[str] = []

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        listing = event in ("os.listdir", "os.scandir")
        if not (listing or event in ("open", "sqlite3.connect")):
            return
        if not isinstance(arguments[0], (str, bytes, os.PathLike)):
            return
        if event == "open" and arguments[2] & os.O_WRONLY:
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if not (path + os.sep).startswith(self.inside) or (path + os.sep).startswith(self.unversioned):
            return
        if listing:
            # The import system lists folders too, and their other files are none of this code's concern.
            if path in sys.path or "importlib" in sys._getframe(1).f_code.co_filename:
                return
            path += "/"
        elif os.path.basename(os.path.dirname(path)) == "__pycache__":
            module = os.path.basename(path).split(".")[0]
            path = os.path.join(os.path.dirname(os.path.dirname(path)), f"{module}.py")
        if path not in self.seen:
            self.seen.add(path)
            self.fresh.append(path)

    def take(self) -> list[str]:
        taken, self.fresh = self.fresh, []
        return taken


def load(tree: Path, order: dict[str, Any]) -> Callable[..., Any]:
    finder = SideFinder(tree, order["checkouts"], order["linked"])
    entry = tree / order["path"]
    top = entry.parent
    while (top / "__init__.py").exists() and top != tree:
        top = top.parent
    own = [top, Path.cwd(), Path.cwd() / "src", tree, tree / "src"]
    here = Path(__file__).resolve().parent
    inherited = [finder.relocate(folder) for folder in sys.path if Path(folder).resolve() != here]
    sys.path[:] = [*(str(folder) for folder in own if folder.is_dir()), *inherited, str(entry.parent)]
    sys.meta_path.insert(0, finder)

    if top != entry.parent:
        module = importlib.import_module(".".join(entry.relative_to(top).with_suffix("").parts))
    else:
        name = entry.stem if entry.stem not in sys.modules else f"promptreg_{entry.stem}"
        spec = importlib.util.spec_from_file_location(name, entry)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    function: Callable[..., Any] = getattr(module, order["function"])
    if isinstance(function, type) and hasattr(function, "parse_raw"):
        return validator_of(function)
    try:
        if order["takes_request"]:
            inspect.signature(function).bind({}, **({"trace": None} if takes_recorder(function) else {}))
    except TypeError as error:
        raise TypeError(f"{order['function']}(request) cannot be called: {error}") from None
    return function


def validator_of(model: Any) -> Callable[..., Any]:
    """Makes a check function of a pydantic model."""
    validate = getattr(model, "model_validate_json", None) or model.parse_raw  # pydantic 2, or 1

    def check(argument: dict[str, Any]) -> tuple[bool, str]:
        try:
            validate(json.dumps(argument["json"]))
        except ValueError as error:
            if not hasattr(error, "errors"):
                raise
            first = error.errors()[0]
            return False, f"at {'.'.join(map(str, ['$', *first['loc']]))}, {first['msg']}"
        return True, ""

    return check


def takes_recorder(function: Callable[..., Any]) -> bool:
    return "trace" in list(inspect.signature(function).parameters)[1:]


def describe(error: BaseException, tree: Path) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(str(tree))]
    where = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def main() -> None:
    # The protocol keeps the real pipes to itself; what user code prints goes to stderr.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    order = json.loads(incoming.readline())
    tree = Path(order["tree"])
    log = FileLog(tree, order["linked"])
    sys.addaudithook(log)

    def send(**message: Any) -> None:
        outgoing.write(json.dumps({"protocol": PROTOCOL, "files": log.take(), **message}).encode() + b"\n")
        outgoing.flush()

    try:
        function = load(tree, order)
    except (Exception, SystemExit) as error:
        send(type="ready", error=describe(error, tree))
        return
    send(type="ready")

    loop, is_traced = None, takes_recorder(function)
    for line in incoming:
        request = json.loads(line)
        replay = request.get("replay", {})
        recorder = Recorder(replay.get("steps", []), replay.get("unrecorded", "live"))
        try:
            fields = {key: request[key] for key in ("messages", "tools", "vars", "params") if key in request}
            if "keywords" in request:
                output = function(**request["keywords"])
            else:
                output = function(
                    request.get("argument", fields), **({"trace": recorder} if is_traced else {})
                )
            if inspect.isawaitable(output):
                # One loop for all calls: async clients stay bound to the loop that first used them.
                loop = loop or importlib.import_module("asyncio").new_event_loop()
                output = loop.run_until_complete(output)
            json.dumps(output)
        except (Exception, SystemExit, Unrecorded) as error:
            send(id=request["id"], error=describe(error, tree))
        else:
            send(id=request["id"], output=output, steps=recorder.steps)


if __name__ == "__main__":
    main()
