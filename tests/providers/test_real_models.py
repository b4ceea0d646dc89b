"""Each provider that reaches a model, on a real one."""

import pytest
from rigs import needs
from rigs.llama import CHAT_MODEL, chat_model_folder, llama_server
from rigs.project import Project

pytestmark = [pytest.mark.model, pytest.mark.xdist_group("models")]
FORMATS = {
    "chat": {"provider": "openai"},
    "responses": {"provider": "openai", "api": "responses"},
    "messages": {"provider": "anthropic"},
}
NAME = "Your name is Pip. "
SHOP = "The shop is in Leeds and sells bicycles. "
TASK = "Answer the question."
CASES = [
    {"id": number, "category": category, "query": query, "expected_patterns": [word]}
    for number, (category, query, word) in enumerate(
        [
            ("name", "What is your name?", "Pip"),
            ("name", "Tell me your name.", "Pip"),
            ("shop", "Which city is the shop in?", "Leeds"),
            ("shop", "Where is the shop?", "Leeds"),
            ("shop", "What does the shop sell?", "bicycle"),
            ("shop", "What can I buy at the shop?", "bicycle"),
        ]
    )
]


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    needs.local_models()
    needs.program("llama-server")
    with llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url


def shop_assistant(folder, model, max_tokens=16):
    project = Project(folder, {**model, "params": {"temperature": 0, "max_tokens": max_tokens}}).init()
    project.write("prompt.md", NAME + TASK)
    project.write_cases(CASES)
    project.configure(critical=["name"])
    project.commit()
    return project


@pytest.fixture(params=["local", *(pytest.param(name, marks=pytest.mark.server) for name in FORMATS)])
def model(request):
    needs.local_models()
    if request.param == "local":
        return {"provider": "local", "name": CHAT_MODEL}
    return {
        **FORMATS[request.param],
        "name": "smol",
        "base_url": f"{request.getfixturevalue('server_url')}/v1",
    }


@pytest.mark.server
@pytest.mark.parametrize("name", FORMATS)
def test_streamed_answers_are_those_that_come_whole(tmp_path, server_url, name):
    project = shop_assistant(tmp_path, {**FORMATS[name], "name": "smol", "base_url": f"{server_url}/v1"})
    project.write_cases(CASES[:2])
    project.commit()
    project.configure(model={"params": {**project.model["params"], "stream": True}})
    cases = project.check().suite["cases"]
    assert [case["candidate"]["outcome"] for case in cases] == ["pass", "pass"]
    assert [case["candidate"]["output"] for case in cases] == [case["baseline"]["output"] for case in cases]


@pytest.mark.parametrize("model", ["local", pytest.param("chat", marks=pytest.mark.server)], indirect=True)
def test_false_improvement_is_blocked_and_its_repair_passes(tmp_path, model):
    project = shop_assistant(tmp_path, model)
    project.write("prompt.md", SHOP + TASK)
    result = project.check()
    assert (result.verdict, result.table["name"]) == ("false_improvement", (2, 0))
    assert (result.suite["calls"]["live"] == 12) == (
        model["provider"] == "local"
    )  # greedy needs no confirming
    project.write("prompt.md", NAME + SHOP + TASK)
    assert project.check().verdict == "improved"


def test_cut_off_answer_is_marked_and_an_overlong_request_fails(tmp_path, model):
    project = shop_assistant(tmp_path, model, max_tokens=1)
    project.write_cases([CASES[0], {**CASES[1], "query": "name " * 9000}])
    result = project.check()
    assert result.case("0")["candidate"]["truncated"]
    assert result.case("1")["candidate"]["failed_checks"] == ["refused"]


def test_history_with_a_tool_call_is_accepted_and_heeded(tmp_path, model):
    project = shop_assistant(tmp_path, model)
    history = [
        {"role": "user", "content": "Look me up."},
        {"role": "assistant", "tool_calls": [{"name": "find_customer", "arguments": {"id": 7}}]},
        {"role": "tool", "content": "found"},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "My dog is called Biscuit."},
        {"role": "assistant", "content": "Your dog is called Biscuit."},
    ]
    project.write_cases(
        [{**CASES[0], "query": "What is my dog called?", "expected_patterns": "Biscuit", "history": history}]
    )
    assert project.check().table["name"] == (1, 1)


def test_local_model_in_an_ignored_folder(tmp_path):
    needs.local_models()
    project = shop_assistant(tmp_path, {"provider": "local", "name": "weights"})
    project.write(".gitignore", "weights\n")
    result = project.check("--all")
    assert (result.code, "cannot load the model 'weights'" in result.err) == (2, True)
    (tmp_path / "weights").symlink_to(chat_model_folder())
    assert project.check("--all").table["name"] == (2, 2)
