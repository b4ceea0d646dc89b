"""A simulator, not a language model: it stands in for one so that the example runs anywhere.

It follows a few instructions that it recognises in the system prompt, and overdoes them as a model might.
Only the signature of `answer` matters to promptreg; a real provider would call your application there.
"""

import re
from typing import Any

# The first cue that occurs in the question decides its intent.
CUES = {
    "exclude": r"\b(not|never|without|except|\w+n't)\b",
    "compare": r"\b(versus|than|differ|difference)\b",
    "aggregate": r"\b(all|every|total|how many)\b",
    "chain": r"\bthe \w+ (that|who|whose)\b",
}
COLLECTIONS = {
    "it": r"\b(laptop|monitor|password|printer|software|vpn|wi-fi)s?\b",
    "hr": r"\b(benefit|contractor|leave|pension|training)s?\b",
    "finance": r"\b(budget|expense|invoice|mileage|supplier)s?\b",
}
# Like many real stop-word lists, this one takes negations with it.
STOP_WORDS = r"a|are|can|do|does|how|i|is|me|my|the|what|when|where|which|not|\w+n't"


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Plan a search for one question. `request` holds `messages`, `vars` and `params`."""
    text = {message["role"]: message["content"] for message in request["messages"]}
    # Wrapping the prompt's lines differently should change nothing.
    prompt = " ".join(text.get("system", "").lower().split())
    question = text["user"].strip().rstrip("?.")

    intent = classify(prompt, question)
    if intent == "clarify":
        return {"intent": intent, "search": [], "reply": f"What would you like to know about '{question}'?"}

    searches = plan(prompt, question, intent)
    if "collection" in prompt:
        searches = [route(search) for search in searches]
    if intent == "lookup" and len(searches) > 1:
        # Having made a simple question into a chain of steps, it reports the chain.
        return {"intent": "chain", "steps": searches}
    return {"intent": intent, "search": searches, "reply": "Searching the knowledge base."}


def classify(prompt: str, question: str) -> str:
    intent = next((name for name, cue in CUES.items() if re.search(cue, question, re.I)), "lookup")
    if intent == "lookup" and len(question.split()) <= 3:
        # Only a reader who stops to think notices that a bare topic asks nothing.
        return "clarify" if "step by step" in prompt or len(question.split()) == 1 else "lookup"
    if intent == "compare":
        return "lookup"  # No prompt mends this: it is the example's known failure.
    if intent == "chain" and "step by step" not in prompt:
        return "lookup"
    if intent == "exclude" and not re.search(CUES[intent], wording(prompt, question), re.I):
        return "lookup"
    return intent


def plan(prompt: str, question: str, intent: str) -> list[str]:
    if intent == "chain" and (clause := re.search(CUES["chain"], question, re.I)):
        # The inner clause has to be resolved before the question around it.
        return [f"first: {question[clause.start() :]}", f"then: {question[: clause.start()]}that result"]

    search = wording(prompt, question)
    if intent == "exclude":
        return [re.sub(CUES["exclude"], "NOT", search, flags=re.I)]
    if intent == "lookup" and "always split" in prompt and " and " in search:
        return search.split(" and ")
    return [search]


def wording(prompt: str, question: str) -> str:
    if "topic words" not in prompt:
        return question
    return " ".join(word for word in question.split() if not re.fullmatch(STOP_WORDS, word, re.I))


def route(search: str) -> str:
    name = next((name for name, cue in COLLECTIONS.items() if re.search(cue, search, re.I)), None)
    return f"in:{name} {search}" if name else search
