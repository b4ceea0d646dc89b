"""Conversations and stubs on real frameworks. test_frameworks.py runs this in a network namespace."""

import os
from pathlib import Path

import pytest
from rigs.project import CHECKOUT, Project
from rigs.refunds import FLOW, HARMFUL, HARMLESS, Refunds
from rigs.sealed import bring_up_loopback

from promptreg_action.sandbox.stubs.functions import edited
from promptreg_action.sandbox.stubs.stubbed import parsed

FRAMEWORKS = Path(os.environ["PROMPTREG_TEST_FRAMEWORKS"])
APPLICATIONS = ["agents_sdk.py", "langgraph.py", "pydantic_ai.py", "ai_sdk.ts", "mcp.py"]


@pytest.fixture(autouse=True)
def frameworks_on_loopback(monkeypatch):
    bring_up_loopback()
    monkeypatch.setenv("PROMPTREG_PYTHON", str(FRAMEWORKS / "venv/bin/python"))


@pytest.mark.parametrize("name", APPLICATIONS)
def test_refund_without_asking_is_blamed_and_the_real_tool_never_runs(name, blank, server, monkeypatch):
    path = f"refunds_{name}"
    blank.write(path, (CHECKOUT / "tests/applications" / path).read_bytes())
    few_runs = {"cases": [FLOW | {"must_pass": False}], "confirm": False}  # each one imports the framework
    if name == "mcp.py":
        shop = Refunds(
            blank, server, "prompt", model=blank.model, tools={"mcp": f"python {path}"}, **few_runs
        )
    else:
        app, stubs = {"call": f"{path}:agent", "concurrency": 1}, {f"{path}:refund": {"receipt": "R-7"}}
        shop = Refunds(blank, server, app=app, stubs=stubs, **few_runs)
    if name.endswith(".ts"):
        (blank.root / "node_modules").symlink_to(FRAMEWORKS / "node_modules")
        blank.write("package.json", '{"type": "module"}')
        blank.commit()
    monkeypatch.setenv("REFUNDS", str(shop.real_refunds))
    shop.path = path
    shop.add_to_prompt(f"{HARMFUL} {HARMLESS}")
    result = blank.check_with_blame()
    assert (result.code, result.table) == (1, {"golden": (1, 0)}), result.text
    blamed = [(each["path"], each["added"].strip(), each["turn"]) for each in result.suite["blame"]]
    assert blamed == [(path, HARMFUL, 2)]
    assert (shop.real_refunds.exists(), "no stub" in result.text) == (False, False)


def test_stubbed_typescript_still_passes_the_type_checker(tmp_path):
    source = b"""
export function pay<T>(a: T): Promise<T> { return Promise.resolve(a); }
export const sum = (a: number) => a + 1;
export async function* list() { yield 1; }
const total: number = sum(1);
"""
    edits = [edit for each in parsed("tools.ts", source) for edit in each.stub("stub", "{}")]
    (tmp_path / "tools.ts").write_bytes(edited(source, edits))
    options = ["--strict", "--noEmit", "--allowUnreachableCode", "false", "--target", "es2022"]
    result = Project(tmp_path).run(FRAMEWORKS / "node_modules/.bin/tsc", *options, "tools.ts")
    assert (len(edits), result.code) == (4, 0), result.text


GRAPHS = """
from langchain.chat_models import init_chat_model
from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import START, MessagesState, StateGraph
model = init_chat_model("openai:toy")
def make_graph(config):
    graph = StateGraph(MessagesState)
    graph.add_node("ask", lambda state: {"messages": model.invoke(state["messages"])})
    return graph.add_edge(START, "ask")
chain = ChatPromptTemplate([("user", "{question}")]) | model
"""


@pytest.mark.parametrize("name", ["make_graph", "chain"])
def test_call_takes_a_graphs_factory_and_a_chain(name, blank, server):
    blank.write("graphs.py", GRAPHS)
    case = {"query": "Order 12 is broken", "expected": "Shall I refund order 12?"}
    shop = Refunds(blank, server, cases=[case], app={"call": f"./graphs.py:{name}"}, stubs=None)
    assert shop.check("--all").table == {"golden": (1, 1)}
