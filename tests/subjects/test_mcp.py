"""A prompt whose tools come from each side's own MCP server. The sealed story uses the official SDK."""

import pytest
from rigs.refunds import HARMFUL, HARMLESS, Refunds

SERVER = """
import json, sys
TOOLS = [("lookup", "Find an order."), ("refund", "Refund an order.")]
for request in map(json.loads, sys.stdin):
    assert request["method"] != "tools/call"
    page = int(request.get("params", {}).get("cursor", 0))
    tool = {"name": TOOLS[page][0], "description": TOOLS[page][1], "inputSchema": {"type": "object"}}
    result = {"tools": [tool], "nextCursor": None if page else "1", "instructions": "Orders have numbers."}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/message"}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def shop(blank, server):
    blank.write("server.py", SERVER)
    shop = Refunds(blank, server, "prompt", model=blank.model, tools={"mcp": "python server.py"})
    shop.path = "server.py"
    return shop


def test_edit_to_a_description_is_blocked_and_blamed(shop):
    shop.replace("Refund an order.", f"Refund an order. {HARMFUL} {HARMLESS}")
    result = shop.project.check_with_blame()
    assert (result.code, result.table) == (1, {"golden": (1, 0)}), result.text
    assert [(each["path"], each["added"].strip()) for each in result.suite["blame"]] == [
        ("server.py", HARMFUL)
    ]
    sent = shop.server.calls[0].body
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["lookup", "refund"]
    assert sent["messages"][0]["content"].endswith("Orders have numbers.")


def test_edit_that_leaves_the_tools_as_they_were_makes_no_call(shop):
    shop.check("--all")
    shop.replace("import json", "# A comment\nimport json")
    assert (shop.check().code, shop.server.calls) == (0, [])


def test_server_that_crashes_is_an_error_with_its_cause(shop):
    shop.replace("import json", "import jsno")
    result = shop.project.promptreg("check")
    assert (result.code, "jsno" in result.text, shop.server.calls) == (2, True, []), result.text
