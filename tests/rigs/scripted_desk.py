"""A suite on a simulated model whose prompt says which cases it gets wrong."""

import re
from collections import Counter

from rigs.fake_model import completion, messages_of

PROMPT = "Route the message.\n"


def cases(size=20, categories=("refund", "order")):
    return [
        {"id": f"{name}-{n}", "category": name, "query": f"{name} {n}", "expected": name}
        for name in categories
        for n in range(size)
    ]


def forgetting(*numbers, category="refund"):
    return PROMPT + "".join(f"Forget {category} {n}.\n" for n in numbers)


class ScriptedDesk:
    """`is_wrong(prompt, query, times asked before)` adds further mistakes, as noise or a vendor would."""

    def __init__(self, project, server, golden=None, **settings):
        self.project, self.server, self.settings = project, server, settings
        self.is_wrong, self.version, self.asked = lambda prompt, query, times: False, "toy-1", Counter()
        server.intercept = self._respond
        project.write("prompt.md", PROMPT)
        project.write_cases(golden or cases())
        project.configure(**settings)
        project.commit()

    def check(self, prompt, *arguments):
        self.project.write("prompt.md", prompt)
        return self.project.check(*arguments)

    def merge(self, prompt):
        self.project.write("prompt.md", prompt)
        self.project.commit()

    def pin(self):
        result = self.project.promptreg("pin")
        assert result.code == 0, result.text
        self.project.commit()
        return result

    def drift(self):
        return self.project.promptreg("drift", "--format", "json")

    def _respond(self, call):
        *rest, query = (message["content"] for message in messages_of(call))
        prompt = " ".join("\n".join(rest).split())
        is_wrong = self.is_wrong(prompt, query, self.asked[prompt, query])
        self.asked[prompt, query] += 1
        is_wrong = is_wrong or query in re.findall(r"Forget (\w+ \d+)", prompt)
        return completion(call, "unsure" if is_wrong else query.split()[0], model=self.version)
