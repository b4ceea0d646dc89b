"""Makes a function of a framework's agent object, for `app.call`. It runs in the worker."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

_History = Any  # a list of messages


def as_function(target: Any) -> Callable[..., Any]:
    """A function stays as it is, unless it only builds a graph, as langgraph.json allows."""
    if inspect.isfunction(target) and "Graph" in str(target.__annotations__.get("return", "Graph")):
        parameters = list(inspect.signature(target).parameters)
        if parameters in ([], ["config"]) and "langgraph" in sys.modules:
            return _of_a_factory(target, len(parameters))
    packages = (each.__module__.partition(".")[0] for each in type(target).__mro__)
    adapter = next((_ADAPTERS[name] for name in packages if name in _ADAPTERS), None)
    if callable(target):
        return target  # type: ignore[no-any-return]
    if adapter is None:
        raise TypeError(f"a {type(target).__name__} is no function, and no agent that promptreg knows")
    return adapter(target)


def _messages(query: str, history: _History) -> list[Any]:
    return [*history, {"role": "user", "content": query}]


def _of_a_factory(build: Callable[..., Any], parameters: int) -> Callable[..., Any]:
    adapted: list[Callable[..., Any]] = []

    async def answer(query: str, history: _History, session: str) -> Any:
        if not adapted:
            graph = build(*[{"configurable": {}}] * parameters)
            adapted.append(_of_a_graph(await graph if inspect.isawaitable(graph) else graph))
        return await adapted[0](query, history, session)

    return answer


def _of_a_graph(graph: Any) -> Callable[..., Any]:
    """As on LangGraph's server, a thread keeps the state between turns."""
    graph = graph.compile() if hasattr(graph, "compile") else graph
    memory = importlib.import_module("langgraph.checkpoint.memory")
    graph = graph if graph.checkpointer else graph.copy({"checkpointer": memory.MemorySaver()})
    threads: set[str] = set()

    async def answer(query: str, history: _History, session: str) -> Any:
        earlier = [] if session in threads else history
        threads.add(session)
        has_context = getattr(graph, "context_schema", None)
        options = {"context": graph.context_schema()} if has_context else {}
        given = (
            {"messages": _messages(query, earlier)}
            if "messages" in graph.channels
            else _sole_input(graph, query)
        )
        state = await graph.ainvoke(given, {"configurable": {"thread_id": session}}, **options)
        if pauses := state.get("__interrupt__"):
            return pauses[0].value
        return _text_of(state["messages"][-1]) if state.get("messages") else state

    return answer


def _text_of(message: Any) -> str:
    content = message["content"] if isinstance(message, dict) else getattr(message, "content", message)
    parts = [content] if isinstance(content, str) else content
    return "".join(each if isinstance(each, str) else each.get("text", "") for each in parts)


def _sole_input(runnable: Any, query: str) -> Any:
    names = list(runnable.get_input_jsonschema().get("properties", ()))
    usual = [name for name in names if name in ("query", "question", "input")]
    if len(usual or names) > 1:
        raise TypeError(f"it takes {', '.join(names)}: give `app` a `body` that says which is the query")
    return {(usual or names)[0]: query} if names else query


def _of_a_runnable(runnable: Any) -> Callable[..., Any]:
    return lambda query: runnable.ainvoke(_sole_input(runnable, query))


def _of_the_agents_sdk(agent: Any) -> Callable[..., Any]:
    runner = importlib.import_module("agents").Runner
    last: dict[str, Any] = {}

    async def answer(query: str, history: _History, session: str) -> Any:
        current, earlier = last.pop(session, (agent, history))
        result = await runner.run(current, _messages(query, earlier))
        last[session] = result.last_agent, result.to_input_list()
        return result

    return answer


def _of_pydantic_ai(agent: Any) -> Callable[..., Any]:
    kinds = importlib.import_module("pydantic_ai.messages")
    last: dict[str, Any] = {}

    def message(each: Any) -> Any:
        if each["role"] == "user":
            return kinds.ModelRequest([kinds.UserPromptPart(each["content"])])
        return kinds.ModelResponse([kinds.TextPart(each["content"] or "")])

    async def answer(query: str, history: _History, session: str) -> Any:
        earlier = last.pop(session, None) or [message(each) for each in history if each["role"] != "tool"]
        result = await agent.run(query, message_history=earlier)
        last[session] = result.all_messages()
        return result

    return answer


_ADAPTERS = {
    "langgraph": _of_a_graph,
    "langchain_core": _of_a_runnable,
    "agents": _of_the_agents_sdk,
    "pydantic_ai": _of_pydantic_ai,
}


def with_a_body(target: Any) -> Callable[..., Any]:
    """With a `body`, a graph or a chain gets that as its whole input."""
    return (
        (lambda given: target.ainvoke(given))
        if hasattr(target, "ainvoke") and not callable(target)
        else target
    )
