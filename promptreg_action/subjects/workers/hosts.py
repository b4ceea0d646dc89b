"""Starts our own workers, which load a function of the user's: one for Python, and one for Node."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from promptreg_action.providers.base import Answerer
from promptreg_action.sandbox.copies import STARTUP, Copy
from promptreg_action.sandbox.process import WorkerLost, WorkerProcess

LEAST_START_SECONDS = 120  # importing an application may take longer than any one answer
_HERE = Path(__file__).parent


def start_host(
    code: Answerer, copy: Copy, path: str | None, variables: Mapping[str, str], **order: object
) -> WorkerProcess:
    """`path` is the function's file, or None for JavaScript expressions. Raises Refusal."""
    name = code.settings.name
    if path and path.endswith(".py"):
        command = [python := copy.python(), str(_HERE / "python_host.py")]
        if python == sys.executable and "LD_LIBRARY_PATH" in os.environ:
            variables = {**variables, "LD_LIBRARY_PATH": os.environ["LD_LIBRARY_PATH"]}
    elif node := shutil.which("node", path=copy.environment.get("PATH")):
        command = [node, *_typescript_loader(copy, path), str(_HERE / "node_host.mjs")]
    else:
        raise code.refusal("JavaScript needs Node, and there is no `node` on PATH", "Install Node.js.")
    try:
        worker = copy.worker(command, variables)
        worker.send({"type": "load", "tree": str(copy.root), "startup": str(STARTUP), "path": path, **order})
        patience = max(code.settings.timeout, LEAST_START_SECONDS)
        problem = worker.wait_for(lambda message: message.get("type") == "ready", patience).get("error")
    except (OSError, WorkerLost) as error:
        problem = f"cannot start '{name}': {copy.tidy(str(error))}"
        raise code.refusal(problem, "Check that it runs from the config file's folder.") from error
    if not problem:
        return worker
    if problem.startswith("ModuleNotFoundError"):
        remedy = (
            f"It ran under {command[0]}. Install the module there, or set PROMPTREG_PYTHON to your "
            "project's interpreter. A module of your own must be known to git: `git add` it."
        )
    elif "ERR_UNKNOWN_FILE_EXTENSION" in problem:
        remedy = "For TypeScript, install tsx in the project: `npm install --save-dev tsx`."
    elif order.get("takes_request"):
        remedy = "Fix the code. The function takes the request, and may take `trace`."
    else:
        remedy = "Fix the code, and export the function. A file of your own must be known to git."
    raise code.refusal(f"cannot load {name}: {copy.tidy(problem)}", remedy)


def _typescript_loader(copy: Copy, path: str | None) -> list[str]:
    has_tsx = any((each / "node_modules" / "tsx").exists() for each in (copy.folder, *copy.folder.parents))
    return ["--import", "tsx"] if has_tsx and path and path.endswith(("ts", "tsx")) else []
