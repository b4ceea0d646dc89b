"""Finds the ways into an application, and what would keep it from running here."""

import ast
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from promptreg_action.change.paths import relative_to
from promptreg_action.onboarding.init.candidates import QUERY_NAME, source_files, text_of
from promptreg_action.onboarding.init.servers import FoundApp, find_servers, python_tree
from promptreg_action.protocols.registry import PROTOCOLS
from promptreg_action.suite.files import Files

_CALLS_A_MODEL = (
    r"(completions|responses|messages)\.(create|parse|stream)\(|Runner\.run|\.run_sync\(|\.a?invoke\("
)
_SCRIPT_CALLS = rf"{_CALLS_A_MODEL}|(generate|stream)(Text|Object)\("
_SCRIPT_FUNCTION = re.compile(
    r"export (?:async )?(?:function (\w+)|const (\w+) = (?:async )?)\s*\((\w+)(?:: string)?\)(.*?)^\}",
    re.S | re.M,
)
_MANIFESTS = re.compile(r"(^|/)(requirements\.txt|pyproject\.toml|package\.json|Pipfile)$")
_SERVICES = {
    "PostgreSQL": r"psycopg|asyncpg|pgvector|postgres|\"pg\"|@prisma/client|@neondatabase",
    "MySQL": "mysql",
    "MongoDB": "mongo",
    "Redis": "redis",
    "Supabase": "supabase",
    "a hosted vector store": "pinecone|weaviate|qdrant|milvus|elasticsearch|azure-search|astra",
    "a login": "next-auth|@clerk/|flask-login",
}
# These use gRPC, HTTP/2 or a format of their own. docs/routing.md lists them.
_UNROUTED_CLIENTS = r"google\.generativeai|@aws-sdk/client-bedrock-runtime|@ai-sdk/gateway"
_FIXED_ADDRESS = r"""base_?(url|URL)["']? ?[=:] ?["']https?://([^/"']+)"""
_VENDOR = re.compile("(?i)openai|anthropic|gemini|genai|ollama|ai-sdk")
_RUNS_ON_IMPORT = re.compile(r"(?m)^(import (streamlit|gradio|chainlit)|while |\w+ = input\()")


def find_applications(files: Files, folder: str) -> list[FoundApp]:
    """Find the ways into an application, servers first. `folder` is the config's."""
    found = find_servers(files, folder) or list(_functions(files, folder))
    return [each._replace(obstacles=(*_obstacles(files, each.address), *each.obstacles)) for each in found]


def _functions(files: Files, folder: str) -> Iterator[FoundApp]:
    for path in source_files(files, _SCRIPT_CALLS, "*.py", "*.ts", "*.js", "*.mjs"):
        if re.search(r"(^|/)tools?[./]", path):  # which the model calls, and not the user
            continue
        text = text_of(files, path)
        names = _python_functions(files, path) if path.endswith(".py") else _script_functions(text)
        obstacles = ("its file starts a user interface when it is imported",) * bool(
            _RUNS_ON_IMPORT.search(text)
        )
        for name in names:
            yield FoundApp(f"{path}:{name}", {"call": f"{relative_to(folder, path)}:{name}"}, obstacles)


def _python_functions(files: Files, path: str) -> Iterator[str]:
    for node in python_tree(files, path).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.decorator_list:
            required, source = (
                node.args.args[: len(node.args.args) - len(node.args.defaults)],
                ast.unparse(node),
            )
            takes_a_query = len(required) == 1 and QUERY_NAME.fullmatch(required[0].arg)
            if (
                takes_a_query
                and re.search(_CALLS_A_MODEL, source)
                and re.search(r"\b(return|yield) ", source)
            ):
                yield node.name


def _script_functions(text: str) -> Iterator[str]:
    for declared, assigned, parameter, body in _SCRIPT_FUNCTION.findall(text):
        if QUERY_NAME.fullmatch(parameter) and re.search(_SCRIPT_CALLS, body):
            yield declared or assigned


def _obstacles(files: Files, address: str) -> Iterator[str]:
    manifests = (path for path in files.snapshot.entries if _MANIFESTS.search(path))
    own = [path for path in manifests if address.startswith(posixpath.dirname(path))]
    dependencies = "\n".join(text_of(files, path) for path in own).lower()
    if services := [name for name, pattern in _SERVICES.items() if re.search(pattern, dependencies)]:
        yield f"it needs {' and '.join(services)}, which promptreg cannot start"
    root = max(map(posixpath.dirname, own), key=len, default="")
    globs = [posixpath.join(root, f"*.{suffix}") for suffix in ("py", "ts", "js", "mjs")]
    for path in islice(source_files(files, _UNROUTED_CLIENTS, *globs), 1):
        yield f"{path} seems to use a model client whose calls promptreg cannot see"
    for path in source_files(files, _FIXED_ADDRESS, *globs):
        text = text_of(files, path)
        hosts = (match[2].lower() for match in re.finditer(_FIXED_ADDRESS, text))
        unknown = [host for host in hosts if not any(re.fullmatch(each.hosts, host) for each in PROTOCOLS)]
        if unknown and _VENDOR.search(text):
            yield f"{path} seems to call a model at {unknown[0]}, which has to be named under `upstream`"
            return
