"""Starts our own workers, which load a function of the user's: one for Python, and one for Node."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from promptreg_action.providers.base import Provider
from promptreg_action.providers.process import WorkerLost, WorkerProcess
from promptreg_action.providers.sandbox import Sandbox

LEAST_START_SECONDS = 120  # importing an application may take longer than any one answer
_HERE = Path(__file__).parent


def start_host(
    provider: Provider, sandbox: Sandbox, path: str | None, variables: Mapping[str, str], **order: object
) -> WorkerProcess:
    """`path` is the function's file, or None for JavaScript expressions. Raises Refusal."""
    name = provider.settings.name
    if path and path.endswith(".py"):
        command = [python := sandbox.python(), str(_HERE / "python_host.py")]
        if python == sys.executable and "LD_LIBRARY_PATH" in os.environ:
            variables = {**variables, "LD_LIBRARY_PATH": os.environ["LD_LIBRARY_PATH"]}
    elif node := shutil.which("node", path=sandbox.environment.get("PATH")):
        command = [node, *_typescript_loader(sandbox, path), str(_HERE / "node_host.mjs")]
    else:
        raise provider.refusal("JavaScript needs Node, and there is no `node` on PATH", "Install Node.js.")
    try:
        worker = sandbox.worker(command, variables)
        worker.send({"type": "load", "tree": str(sandbox.tree), "path": path, **order})
        patience = max(provider.settings.timeout, LEAST_START_SECONDS)
        problem = worker.wait_for(lambda message: message.get("type") == "ready", patience).get("error")
    except (OSError, WorkerLost) as error:
        problem = f"cannot start '{name}': {sandbox.tidy(str(error))}"
        raise provider.refusal(problem, "Check that it runs from the config file's folder.") from error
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
    raise provider.refusal(f"cannot load {name}: {sandbox.tidy(problem)}", remedy)


def _typescript_loader(sandbox: Sandbox, path: str | None) -> list[str]:
    has_tsx = any(
        (each / "node_modules" / "tsx").exists() for each in (sandbox.folder, *sandbox.folder.parents)
    )
    return ["--import", "tsx"] if has_tsx and path and path.endswith(("ts", "tsx")) else []
