"""Asks an MCP server, over stdio, for its tools and instructions. No tool is ever called."""

from typing import Any

from promptreg_action.records import NoAnswer
from promptreg_action.sandbox.process import WorkerLost, WorkerProcess
from promptreg_action.subjects.workers.providers import CommandProvider

MOST_PAGES = 100
START_SECONDS = 120
_WITH_A_HANDSHAKE, _STATELESS = "2025-11-25", "2026-07-28"  # revisions of the protocol
_CLIENT = {"name": "promptreg", "version": "1"}
_META = {
    "io.modelcontextprotocol/protocolVersion": _STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}


class _Rejected(Exception):
    pass


class McpServer(CommandProvider):
    """This starts an MCP server, and lists its tools."""

    def start_worker(self) -> WorkerProcess:
        self.copy.prefer_the_projects_programs()
        return super().start_worker()

    def exchange(self, body: dict[str, Any]) -> dict[str, Any] | NoAnswer:
        worker = self._take()
        try:
            return {"output": _offer(worker)}
        except (WorkerLost, _Rejected) as error:
            return NoAnswer(self.copy.tidy(str(error)).replace("the worker", "the server", 1))
        finally:
            self.copy.stop(worker)


def _offer(worker: WorkerProcess) -> dict[str, Any]:
    def ask(method: str, params: dict[str, Any]) -> dict[str, Any]:
        name = f"{method} {params.get('cursor', '')}"
        worker.write({"jsonrpc": "2.0", "id": name, "method": method, "params": params})
        reply = worker.wait_for(lambda each: each.get("id") == name and "method" not in each, START_SECONDS)
        if not isinstance(result := reply.get("result"), dict):
            raise _Rejected(f"it answered {method} with an error: {reply.get('error')}")
        return result

    shared: dict[str, Any] = {}
    try:
        about = ask(
            "initialize", {"protocolVersion": _WITH_A_HANDSHAKE, "capabilities": {}, "clientInfo": _CLIENT}
        )
        worker.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
    except _Rejected:
        about = ask("server/discover", shared := {"_meta": _META})
    pages = [ask("tools/list", shared)]
    while cursor := pages[-1].get("nextCursor"):
        if len(pages) == MOST_PAGES:
            raise _Rejected(f"its list of tools has more than the limit of {MOST_PAGES} pages")
        pages.append(ask("tools/list", {**shared, "cursor": cursor}))
    tools = [
        {
            "name": tool.get("name"),
            "description": tool.get("description") or "",
            "parameters": tool.get("inputSchema"),
        }
        for page in pages
        for tool in page.get("tools") or ()
        if isinstance(tool, dict)
    ]
    if not tools:
        raise _Rejected("it offers no tools")
    return {"tools": tools, "instructions": str(about.get("instructions") or "")}
