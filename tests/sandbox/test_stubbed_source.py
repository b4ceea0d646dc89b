"""The edit that makes a function return early, in each way that people write functions."""

import json
import random
import subprocess
import sys

import pytest
from rigs import needs
from rigs.project import CHECKOUT

from promptreg_action.sandbox.stubs.functions import edited
from promptreg_action.sandbox.stubs.stubbed import parsed

RESULT = {"text": 'é "quoted" \\ \' \n ${x} `y` \u2028', "ok": True, "none": None}
# The source, the stub's function, and an expression that calls it.
PYTHON = {
    "plain": ("def pay(a):\n    real()\n    return 1\n", "pay", "pay(1)"),
    "one line": ("def pay(): real()", "pay", "pay()"),
    "docstring alone": ('def pay():\n    """Pays é."""\n', "pay", "pay.__doc__ == 'Pays é.' and pay()"),
    "docstring": ('def pay():\n    "Pays."\n    real()\n', "pay", "pay.__doc__ == 'Pays.' and pay()"),
    "async": ("import asyncio\nasync def pay():\n    await real()\n", "pay", "asyncio.run(pay())"),
    "generator": ("def pay():\n    yield real()\n    yield 2\n", "pay", "[*pay()].pop()"),
    "decorated": ("import functools\n@functools.cache\ndef pay():\n    real()\n", "pay", "pay.__wrapped__()"),
    "method": ("class Shop:\n\tdef pay(self):\n\t\treal()\n", "Shop.pay", "Shop().pay()"),
    "nested": ("def make():\n    def pay():\n        real()\n    return pay\n", "pay", "make()()"),
    "inner decorator": ("def pay():\n    @real\n    def inner(): pass\n", "pay", "pay()"),
    "global": ("def pay():\n    global n\n    n = real()\n", "pay", "pay()"),
    "crlf": ("def pay():\r\n    x = (1,\r\n  2)\r\n    real()\r\n", "pay", "pay()"),
    "form feed": ("\x0c\n# \u2028\ndef pay():\n    real()\n", "pay", "pay()"),
    "overloads": (
        "from typing import overload\n@overload\ndef pay(): ...\ndef pay(): real()\n",
        "pay",
        "pay()",
    ),
}
SCRIPTS = {
    "declaration": ("function pay(a) { real(); }", "pay", "pay()"),
    "arrow": ("const pay = async () => {\n real();\n};", "pay", "pay()"),
    "expression": ("const pay = () => ({ a: real() });", "pay", "pay()"),
    "directive": ('async function pay() { "use strict"\n real() }', "pay", "pay()"),
    "generator": ("function* pay() { yield real(); }", "pay", "[...pay()].pop()"),
    "method": ("class Shop { static async pay() { real(); } }", "Shop.pay", "Shop.pay()"),
    "field": ("class Shop { pay = () => real(); }", "pay", "new Shop().pay()"),
    "inline execute": (
        "const tools = { pay: Object({ execute: async () => real() }) };",
        "pay",
        "tools.pay.execute()",
    ),
    "named tool": ('const t = Object({ name: "pay", execute() { real(); } });', "pay", "t.execute()"),
    "wrapped": ('const tool = f => f;\nconst t = tool(async () => real(), { name: "pay" });', "pay", "t()"),
}


def stubbed(path, source, name):
    (function,) = (each for each in parsed(path, source.encode()) if each.answers_to(name))
    result = edited(source.encode(), function.stub("stub", json.dumps(RESULT)))
    assert len(result.splitlines()) == len(source.encode().splitlines())
    return result


@pytest.mark.parametrize(("source", "name", "call"), PYTHON.values(), ids=PYTHON)
def test_python_function_gives_the_result_and_keeps_its_lines(source, name, call):
    exec(stubbed("tools.py", source, name), namespace := {})
    assert eval(call, namespace) == RESULT


@pytest.mark.parametrize(("source", "name", "call"), SCRIPTS.values(), ids=SCRIPTS)
def test_script_function_gives_the_result_and_keeps_its_lines(source, name, call, tmp_path):
    needs.program("node")
    path = tmp_path / "tools.mjs"
    path.write_bytes(
        stubbed(path.name, source, name) + f"\nconsole.log(JSON.stringify(await {call}))".encode()
    )
    assert json.loads(subprocess.check_output(["node", path])) == RESULT


@pytest.mark.parametrize("base", ["pydantic.BaseModel", "object"])
def test_result_takes_the_declared_type(base, monkeypatch):
    from promptreg_action.sandbox.startup.promptreg_stubs import result

    monkeypatch.setattr(sys, "promptreg_stub", result, raising=False)
    monkeypatch.setenv("PROMPTREG_STUBS", "no such file")
    source = (
        f"import dataclasses, pydantic\n{'@dataclasses.dataclass' * (base == 'object')}\n"
        f"class Receipt({base}):\n    text: str\n    ok: bool\n    none: None\n"
        "def pay() -> 'Receipt': real()\n"
    )
    exec(stubbed("tools.py", source, "pay"), namespace := {"__name__": __name__})
    assert namespace["pay"]().text == RESULT["text"]


@pytest.mark.parametrize(
    "pattern", ["promptreg_action/**/*.py", "promptreg_action/**/*.*js", "examples/*/*.ts"]
)
def test_fuzzed_source_is_refused_or_still_parses_with_a_stub(pattern):
    generator, files, edits = random.Random(25), sorted(CHECKOUT.glob(pattern)), 0
    for file in generator.choices(files, k=150):
        source = file.read_bytes()
        start = generator.randrange(len(source) + 1)
        noise = generator.choice([b"", b"\n", b"\r\n", b";", b"\xff", "é".encode(), b" ", b"\\\n", b"\0"])
        source = source[:start] + noise + source[start + generator.choice([0, 1, 40]) :]
        for function in generator.choices(found, k=2) if (found := parsed(file.name, source)) else ():
            result = edited(source, function.stub("stub", json.dumps(RESULT)))
            assert parsed(file.name, result), (file, function.names)
            assert len(result.splitlines()) == len(source.splitlines())
            edits += 1
    assert edits > 50
