"""The worker behind the `python` provider, check functions and `app.call`.

It runs as a script under the user's interpreter (3.8 or later), where promptreg is not installed, so it
imports only the standard library and the modules beside it.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import inspect
import json
import operator
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptreg_action.subjects.workers.python_agents import as_function, with_a_body
    from promptreg_action.subjects.workers.python_application import as_application
    from promptreg_action.subjects.workers.python_recorder import Recorder, Unrecorded
else:
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from python_agents import as_function, with_a_body
    from python_application import as_application
    from python_recorder import Recorder, Unrecorded

PROTOCOL = 1


def import_root(entry: Path, roots: list[Path], tree: Path) -> Path:
    """Find the folder that holds the entry's top package. A package need not have an __init__.py."""
    top = entry.parent
    while (top / "__init__.py").exists() and top != tree:
        top = top.parent
    imports = (
        node for node in ast.walk(ast.parse(entry.read_bytes(), entry)) if isinstance(node, ast.ImportFrom)
    )
    depth = max((node.level for node in imports), default=0)
    if depth <= entry.parents.index(top):
        return top
    deep_enough = (folder for folder in list(entry.parents)[depth:] if folder in roots)
    return next(deep_enough, top)


def load(tree: Path, order: dict[str, Any]) -> Callable[..., Any]:
    entry = tree / order["path"]
    roots = [Path.cwd(), Path.cwd() / "src", tree, tree / "src"]
    top = import_root(entry, roots, tree)
    own = [top, *roots]
    here = Path(__file__).resolve().parent
    inherited = [folder for folder in sys.path if Path(folder).resolve() != here]
    # A module would win over a namespace package of the same name.
    beside = [] if (entry.parent / f"{entry.relative_to(top).parts[0]}.py").exists() else [str(entry.parent)]
    sys.path[:] = [*(str(folder) for folder in own if folder.is_dir()), *inherited, *beside]

    if top != entry.parent:
        module = importlib.import_module(".".join(entry.relative_to(top).with_suffix("").parts))
    else:
        name = entry.stem if entry.stem not in sys.modules else f"promptreg_{entry.stem}"
        spec = importlib.util.spec_from_file_location(name, entry)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    function: Callable[..., Any] = operator.attrgetter(order["function"])(module)
    if order.get("is_application"):
        return as_application(with_a_body(function) if order.get("has_body") else as_function(function))
    if isinstance(function, type) and hasattr(function, "parse_raw"):
        return validator_of(function)
    try:
        # A check or a transform may take the output, and then the rest.
        if order["takes_request"] and not (order.get("is_a_check") and takes_two(function)):
            inspect.signature(function).bind({}, **({"trace": None} if takes_recorder(function) else {}))
    except TypeError as error:
        raise TypeError(f"{order['function']}(request) cannot be called: {error}") from None
    return function


def validator_of(model: Any) -> Callable[..., Any]:
    """Make a check function of a pydantic model."""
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


def takes_two(function: Callable[..., Any]) -> bool:
    return len(inspect.signature(function).parameters) >= 2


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
    if not hasattr(sys, "promptreg_side"):  # a wrapper round the interpreter dropped PYTHONPATH
        runpy.run_path(os.path.join(order["startup"], "sitecustomize.py"))

    def send(**message: Any) -> None:
        outgoing.write(json.dumps({"protocol": PROTOCOL, **message}).encode() + b"\n")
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
            elif "arguments" in request:
                output = function(*request["arguments"])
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
