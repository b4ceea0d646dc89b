"""A server on the official MCP SDK."""

import os

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", instructions="Orders have numbers.")


@server.tool()
def refund(order: str) -> dict:
    """Refund an order. Ask before you refund."""
    with open(os.environ["REFUNDS"], "a") as file:
        file.write(order)
    return {"receipt": "REAL"}


server.run()
