"""A support agent. Each `trace.` call is recorded, and can be replayed in place of the real thing."""

import re
from typing import Any

import shop
import simulator


def answer(request: dict[str, Any], trace: Any) -> str:
    question = request["vars"]["query"]
    facts: dict[str, Any] = {"articles": trace.retrieve("search", shop.search, question=question)}
    if order := re.search(r"order (\d+)", question, re.IGNORECASE):
        facts["order"] = trace.tool("get_order", shop.get_order, number=order[1])
    if product := re.search(r"(\w+) in stock", question):
        facts["stock"] = trace.tool("get_stock", shop.get_stock, product=product[1])
    facts["today"] = trace.now().date().isoformat()
    return trace.model(
        "reply", simulator.reply, messages=request["messages"], facts=facts, **request["params"]
    )
