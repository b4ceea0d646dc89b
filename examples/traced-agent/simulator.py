"""A simulator, not a language model. It follows three instructions, if it finds them in the prompt."""

import random
from typing import Any


def reply(messages: list[dict[str, Any]], facts: dict[str, Any], **params: Any) -> str:
    prompt = messages[0]["content"]
    if random.random() < params.get("temperature", 0) / 2:
        return "Thanks for getting in touch!"
    if "order" in facts:
        is_told = facts["order"] and "give its status" in prompt
        text = f"As of {facts['today']}, your order is {facts['order']['status']}." if is_told else ""
    elif "stock" in facts:
        text = f"At the moment we have {facts['stock']} left." if "how many are left" in prompt else ""
    else:
        text = (
            facts["articles"][0]["text"] if facts["articles"] and "quote the best article" in prompt else ""
        )
    return " ".join((text or "Please write to our help desk.").split()[: params.get("max_words")])
