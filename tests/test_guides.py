"""Follows the tutorial and each guide, against a simulated model: saves each file, and runs each command."""

import re

import pytest
from rigs.fake_model import messages_of
from rigs.project import CHECKOUT

TUTORIAL = CHECKOUT / "docs/tutorial.md"
STEP = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
TEAMS = {"fraud": "stole|scammer", "billing": "fee|invoice", "cards": "card has|second card"}


def simulated(call):
    sent = " ".join(message["content"] for message in messages_of(call))
    if "yes or no" in sent.lower():
        return "yes"
    teams = (team for team, words in TEAMS.items() if re.search(words, sent) and team in sent)
    return next(teams, "It takes five working days.")


def follow(project, text):
    for name, language, content in STEP.findall(text):
        if name:
            project.write(name, content)
            continue
        assert language == "sh"
        for line in content.splitlines():
            result = project.run("sh", "-ec", line, env={"OPENAI_API_KEY": "none"})
            assert result.code == ("# exits with 1" in line), f"{line}\n{result.text}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [TUTORIAL, *sorted(CHECKOUT.glob("docs/guides/*.md"))], ids=lambda page: page.stem
)
def test_every_step_works(blank, server, monkeypatch, page):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    server.intercept, text = simulated, page.read_text(encoding="utf-8")
    if "../tutorial.md" in text:
        follow(blank, TUTORIAL.read_text(encoding="utf-8").partition("## 3.")[0])
    follow(blank, text)
    assert server.calls
