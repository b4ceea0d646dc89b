"""The rules of docs/architecture.md that import-linter does not check."""

import ast
import re
from graphlib import CycleError, TopologicalSorter

import pytest
from rigs.project import CHECKOUT

from promptreg_action.checks.registry import CHECKS, check_class

PACKAGE = CHECKOUT / "promptreg_action"
MODULES = {
    ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(path):
    """List them all, including those inside functions and those for type checking."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_module_imports_another_in_a_cycle():
    graph = {name: MODULES.keys() & imports_of(path) for name, path in MODULES.items()}
    assert "promptreg_action.engine.jobs" in graph["promptreg_action.engine.scheduler"]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" -> ".join(error.args[1]))


def test_only_subjects_and_what_reads_or_writes_a_config_ask_whether_a_suite_is_an_application():
    asks = re.compile(
        r"""\.app\b(?!\.env)|["']app["']|is_application|subjects\.application|\bApplication\w*\b"""
    )
    allowed = ("subjects", "suite", "onboarding", "commands/init", "cli/file_commands.py")
    found = {
        path.relative_to(PACKAGE).as_posix()
        for path in MODULES.values()
        if asks.search(path.read_text("utf-8"))
    }
    assert "subjects/registry.py" in found
    assert [path for path in found if not path.startswith(allowed)] == []


def test_each_check_is_registered_under_its_own_key():
    assert {key: check_class(key).key for key in CHECKS} == {key: key for key in CHECKS}


def test_every_public_class_has_a_docstring():
    classes = {
        f"{name}.{node.name}": ast.get_docstring(node)
        for name, path in MODULES.items()
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    }
    assert "promptreg_action.records.Answer" in classes
    assert [name for name, docstring in classes.items() if not docstring] == []
