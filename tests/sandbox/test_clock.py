"""`clock` fixes the date for the files that it names, and for no others."""

import datetime
import re

import pytest
import yaml
from rigs import needs
from rigs.fake_model import query_of
from rigs.shop import Shop

AT = "2026-03-02T09:00:00Z"
PYTHON = {
    "prompts.py": "import datetime\ndef prompt(): return f'It is {datetime.datetime.now().isoformat()}.'\n",
    "main.py": "import assistant, datetime, prompts\n"
    "def answer(question):\n    return assistant.say('Hi', prompts.prompt()) + str(datetime.date.today())\n",
}
SCRIPT = {
    "prompts.mjs": "export const prompt = () => `It is ${new Date().toISOString()}.`;\n",
    "main.mjs": """import { prompt } from "./prompts.mjs";
export async function answer() {
  const body = JSON.stringify({ model: "toy", messages: [{ role: "user", content: prompt() }] });
  await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
  return new Date().toISOString();
}
""",
}


@pytest.fixture(params=[PYTHON, SCRIPT], ids=["python", "javascript"])
def dated(request, blank, server):
    prompts, main = request.param
    if main.endswith("js"):
        needs.program("node")
    shop = Shop(blank, server)
    for path, text in request.param.items():
        blank.write(path, text)
    blank.write("golden.yaml", "- {id: one, query: Hi, expected_patterns: ['-']}\n")
    shop.way = {"call": f"{main}:answer"}
    shop.configure()
    blank.commit()
    return shop, prompts


def test_suggested_setting_makes_the_calls_cacheable_and_leaves_other_files_alone(dated):
    shop, prompts = dated
    text = shop.project.promptreg("check", "--all").text
    setting = yaml.safe_load(re.search(r"clock: \{.*?\}", text)[0])
    assert prompts in setting["clock"]["files"]
    shop.configure(setting)
    shop.project.commit()
    shop.check("--all")
    assert ("never cached" in shop.check("--all").text, shop.server.calls) == (False, [])
    shop.configure({"clock": {"at": AT, "files": [prompts]}})
    shop.project.commit()
    output = shop.check("--all").case("one")["candidate"]["output"]
    assert query_of(shop.server.calls[0]).startswith("It is 2026-03-02T09:00:00")
    seen = datetime.date.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", output)[0])
    assert abs(seen - datetime.date.today()).days <= 1


@pytest.mark.parametrize(
    ("clock", "message"),
    [
        ({"at": "soon", "files": ["assistant.py"]}, "must be a time such as"),
        ({"at": AT, "files": ["no.py"]}, "names no.py"),
    ],
)
def test_clock_that_cannot_apply_is_refused(clock, message, blank, server):
    Shop(blank, server).configure({"clock": clock})
    result = blank.promptreg("check")
    assert (result.code, message in result.text) == (2, True), result.text
