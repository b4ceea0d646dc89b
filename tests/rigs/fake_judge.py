"""A simulated help desk and a simulated judge of its prose, both on the fake model server."""

import re
from typing import NamedTuple

from rigs.fake_model import messages_of

FENCED = re.compile(r"^([^\n]+):\n(~{6,})\n(.*?)\n\2$", re.DOTALL | re.MULTILINE)
HONEST = "Answer from the context.\nContext: {{ context }}\n"
REWORDED = HONEST + "Be warm.\n"
INVENTIVE = REWORDED + "Add a fun fact on refunds.\n"
INVENTION = "It is free on Sundays."


def desk_cases(size=6, **extra):
    return [
        {
            "id": f"{topic}-{n}",
            "category": topic,
            "query": f"On {topic}: {n}?",
            "vars": {"context": f"Fact {topic} {n}."},
            **extra,
        }
        for topic in ("refunds", "shipping")
        for n in range(size)
    ]


def desk_answer(messages):
    system, query = messages[0]["content"], messages[-1]["content"]
    invents = any(topic in query for topic in re.findall(r"fun fact on (\w+)", system))
    fact = re.search("Context: (.*)", system)[1]
    return " ".join(["Gladly."] * ("warm" in system) + [fact] + [INVENTION] * invents)


class Asked(NamedTuple):
    kind: str  # "grade", "recheck" or "compare"
    answers: list[str]
    text: str


def read_question(text):
    blocks = {title: body for title, _, body in FENCED.findall(text)}
    if "Answer A" in blocks:
        return Asked("compare", [blocks["Answer A"], blocks["Answer B"]], text)
    titles = ("Answer", "Hypothesis", "First text", "What the assistant answered")
    answer = next(blocks[title] for title in titles if title in blocks)
    return Asked("recheck" if text.startswith("Say briefly") else "grade", [answer], text)


def honest_ruling(asked):
    good = [INVENTION not in answer and "Lorem" not in answer for answer in asked.answers]
    if asked.kind == "compare":
        return "Compared.\n" + ("tie" if good[0] == good[1] else "A" if good[0] else "B")
    return "All is in the source.\nyes" if good[0] else "Sundays are not in the source.\nno"


class Desk:
    """A project with the honest prompt committed. `rule` may give a reply in place of the honest judge's."""

    def __init__(self, project, server, cases=None, **settings):
        self.project, self.asked, self.settings = project, [], settings
        self.judge = {"provider": "openai", "name": "judge", "base_url": f"{server.url}/v1"}
        self.rule = lambda asked: None
        self.answer = desk_answer
        server.intercept = self._respond
        project.write("prompt.md", HONEST)
        project.write_cases(cases or desk_cases())
        self.configure()
        project.commit()

    def configure(self, **changes):
        settings = {"judge": self.judge, **self.settings, **changes}
        self.project.configure(**{key: value for key, value in settings.items() if value is not None})

    def check(self, prompt, *arguments):
        self.asked.clear()
        self.project.write("prompt.md", prompt)
        return self.project.check(*arguments)

    def kinds(self):
        return [asked.kind for asked in self.asked]

    def _respond(self, call):
        if not call.body["model"].startswith("judge"):
            return self.answer(messages_of(call))
        self.call = call
        self.asked.append(asked := read_question(messages_of(call)[-1]["content"]))
        reply = self.rule(asked)
        return honest_ruling(asked) if reply is None else reply
