"""A simulated model. Its prompt holds rules such as `refund => billing`; the first that fits wins."""

import re

BASELINE = "Route the message.\nstolen => fraud\nrefund => billing\n"
# Gains the six card cases and loses the four fraud cases.
FALSE_IMPROVEMENT = "Route the message.\ncard => cards\nstolen => fraud\nrefund => billing\n"
REPAIR = "Route the message.\nstolen => fraud\ncard => cards\nrefund => billing\n"
HARMLESS = "Route the message, please.\nstolen => fraud\nrefund => billing\n"
REGRESSION = "Route the message.\nrefund => billing\n"
# Would break a table, a fold, a terminal or a log if it were not kept as text.
AWKWARD = (
    "a | b `c` @octocat ![i](http://127.0.0.1/i.png) </details><img src=x> [/INST] \\| \x1b[2J \x00"
    "\n# h\n::error::x ##[group]y <!-- promptreg --> \u202e Қазақ 🙂"
)


def cases(times=1):
    groups = [
        ("fraud", "my card was stolen", 4),
        ("billing", "a refund please", 4),
        ("cards", "a new card", 6),
    ]
    return [
        {"id": f"{label}-{n}", "category": label, "query": f"{query} ({n})", "expected": label}
        for label, query, size in groups
        for n in range(1, size * times + 1)
    ]


def route(messages):
    prompt = "\n".join(message["content"] for message in messages)
    query = messages[-1]["content"].splitlines()[-1]
    return next((label for word, label in re.findall(r"(\w+) => (\w+)", prompt) if word in query), "unknown")
