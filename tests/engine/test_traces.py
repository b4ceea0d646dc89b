"""Traces, frozen inputs and replay, on the traced-agent example."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import explain
import pytest
from rigs.project import CHECKOUT, Project
from rigs.toy_model import FALSE_IMPROVEMENT

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(tmp_path):
    project = Project(shutil.copytree(CHECKOUT / "examples/traced-agent", tmp_path / "shop")).init()
    project.commit()
    return project


def edit(project, path, old, new, target=None):
    assert old in project.read(path)
    project.write(target or path, project.read(path).replace(old, new))


def drift(shop):
    """Two policy cases would now fail."""
    shop.write(
        "live/shop.json", shop.read("shop.json").replace("30 days", "14 days").replace("4 pounds", "6 euros")
    )


def use(shop, version):
    shop.write("prompt.md", shop.read(f"versions/{version}.md"))


def configure(shop, line):
    shop.write("promptreg.yaml", f"{shop.read('promptreg.yaml')}    {line}\n")
    shop.commit()


def as_json(project, *arguments):
    return project.promptreg(*arguments, "--format", "json").report


def test_trace_has_the_documented_shape(shop):
    run_id = shop.check("--all").case("order-1")["candidate"]["run_id"]
    trace = as_json(shop, "trace", "show", "order-1")
    assert trace == as_json(shop, "trace", "show", run_id) == as_json(shop, "trace", "show", "order-1@HEAD")
    assert (trace["format"], trace["model"]["params"]) == (1, {"max_words": 40})
    assert trace["prompt"]["assembled"] == as_json(shop, "render", "order-1")["messages"]
    assert trace["prompt"]["fragments"] == [
        {"path": "prompt.md", "hash": shop.git("rev-parse", "HEAD:prompt.md")}
    ]
    assert [(step["index"], step["tool"]) for step in trace["steps"]] == [
        *enumerate(["search", "get_order", "now", "reply"], 1)
    ]
    assert (trace["steps"][1]["args"], trace["steps"][1]["response"]) == (
        {"number": "1041"},
        {"status": "shipped"},
    )
    (first, *_) = as_json(shop, "trace", "show", "policy-1")["retrieval"]
    assert (first["doc_id"], first["rank"], first["score"] > 0) == ("returns", 1, True)
    assert "1. returns, score" in shop.promptreg("trace", "show", "policy-1").out


def test_hosted_answer_has_a_trace_and_a_broken_case_says_where_it_parts(project):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    text = project.promptreg("check", "--no-blame", "--verbose").text
    assert 'differs prompt fragment (prompt.md): "...he message.\\nstolen => fr..." ->' in text
    assert '-> "...he message.\\ncard => cards' in text
    assert as_json(project, "trace", "show", "fraud-1")["model"]["version"] == "toy-1"
    assert as_json(project, "replay", "fraud-1", "--explain")["causes"] == ["prompt"]


@pytest.mark.parametrize(
    ("setting", "verdict"), [("freeze: true", "pass"), ("confirm: false\n    freeze: false", "regression")]
)
def test_drifting_index_blocks_a_harmless_edit_only_if_nothing_is_frozen(shop, setting, verdict):
    configure(shop, setting)
    shop.check("--all")
    drift(shop)
    use(shop, "harmless")
    assert shop.check().verdict == verdict


def test_harmful_edit_still_blocks_under_drift_and_is_blamed(shop):
    shop.check("--all")
    drift(shop)
    use(shop, "harmful")
    result = shop.check_with_blame()
    assert (result.verdict, result.table["policy"], result.suite["repair"]["verdict"]) == (
        "regression",
        (6, 0),
        "pass",
    )
    assert [(part["at"], part["step"]) for part in result.case("policy-1")["divergences"]] == [
        ("prompt", None),
        ("step", 3),
    ]
    assert result.suite["divergence"] == {"prompt": 12, "step 3": 6}
    shop.commit()
    assert "diverge: step 3 50%." in shop.promptreg("history").text


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("shop.json", "30 days", "14 days"), ("shop.py", "LIMIT 2", "LIMIT 0")],
)
def test_change_to_code_or_its_files_is_never_frozen_over(shop, path, old, new):
    shop.check("--all")
    use(shop, "harmless")
    shop.check()
    shop.commit()
    edit(shop, path, old, new)
    result = shop.check()
    assert result.verdict == "regression"
    broken = next(case for case in result.suite["cases"] if case["divergences"])
    assert broken["divergences"][0]["what"] == (
        "retrieved content" if path == "shop.json" else "retrieval set"
    )


def test_frozen_answers_are_tomorrows_baseline_but_keep_the_age_of_their_inputs(shop):
    shop.check("--all")
    with closing(sqlite3.connect(shop.root / ".git/promptreg/cache.sqlite")) as cache, cache:
        for rowid, record in cache.execute("SELECT rowid, record FROM answers").fetchall():
            record = json.loads(record)
            for step in record["trace"]["steps"]:
                step["created"] -= 20 * 86400
            cache.execute("UPDATE answers SET record = ? WHERE rowid = ?", (json.dumps(record), rowid))
    drift(shop)
    use(shop, "harmless")
    shop.check()
    shop.commit()
    edit(shop, "prompt.md", "warm", "kind")
    assert shop.check("--dry-run").suite["calls"] == {"live": 12, "cached": 12}
    result = shop.check()
    assert (result.suite["calls"], result.table["policy"]) == ({"live": 12, "cached": 12}, (6, 6))
    shop.write("promptreg.yaml", shop.read("promptreg.yaml") + "    max_age_days: 10\n")
    assert shop.check().table["policy"] == (4, 4)


@pytest.mark.parametrize(
    ("unrecorded", "verdict", "note"),
    [("live", "pass", "ran for real: search"), ("error", "inconclusive", "has no recording")],
)
def test_call_with_no_recording(shop, unrecorded, verdict, note):
    edit(
        shop,
        "agent.py",
        "question=question)",
        "question=question + '?' * len(request['messages'][0]['content']))",
    )
    configure(shop, f"unrecorded: {unrecorded}")
    use(shop, "harmless")
    result = shop.check()
    assert (result.verdict, note in str(result.suite["notes"])) == (verdict, True)


def test_frozen_replay_is_identical_and_calls_no_tool(shop):
    shop.check("--all")
    shop.write("live/shop.json", "any tool that ran would fail on this")
    for case in ("policy-1", "order-1", "stock-1"):
        replay = as_json(shop, "replay", case)
        assert (replay["identical"], {step["frozen"] for step in replay["trace"]["steps"]}) == (True, {True})
    assert "JSONDecodeError" in shop.promptreg("replay", "order-1", "--thaw", "tools").err


def test_thawing_frees_one_input_alone(shop):
    shop.check("--all")
    drift(shop)
    use(shop, "harmless")
    found = {
        name: as_json(shop, "replay", "policy-1", "--thaw", name) for name in ("retrieval", "tools", "prompt")
    }
    assert {name: replay["outcome"] for name, replay in found.items()} == {
        "retrieval": "fail",
        "tools": "pass",
        "prompt": "pass",
    }
    text = shop.promptreg("replay", "policy-1", "--explain").text
    assert "Cause: what is retrieved. retrieved content (search):" in text


@pytest.mark.parametrize("number", range(10))
def test_explain_names_the_planted_error(number):
    error, causes = explain.trial(number)
    assert causes == [error]


def test_diff_reads_files_and_refuses_one_that_is_newer(shop):
    shop.check("--all")
    trace = as_json(shop, "trace", "show", "order-1")
    trace["steps"][1]["args"]["number"] = "9"
    shop.write("run.json", json.dumps(trace))
    assert (
        "They diverge at step 2's arguments (get_order)"
        in shop.promptreg("trace", "diff", "order-1", "run.json").out
    )
    trace = as_json(shop, "trace", "show", "policy-1")
    trace["retrieval"] += [{**trace["retrieval"][0], "doc_id": "other"}]
    for name in ("run.json", "reversed.json"):
        shop.write(name, json.dumps(trace))
        trace["retrieval"].reverse()
    assert "at retrieval order (search)" in shop.promptreg("trace", "diff", "run.json", "reversed.json").out
    for damaged, message in (({**trace, "format": 2}, "format 2"), ({**trace, "steps": [1]}, "wrong type")):
        shop.write("run.json", json.dumps(damaged))
        assert message in shop.promptreg("trace", "show", "run.json").err


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ("{called: [search, get_order]}", True),
        ("{called: [get_order, search]}", False),
        ("{called: get_stock, not: true}", True),
        ("{called: get_order, times: 2}", False),
        ("{called: '*', times: {max: 2}}", True),
        ("{called: '*', times: {max: 1}}", False),
    ],
)
def test_assertions_on_the_path(shop, check, passes):
    shop.write("golden.yaml", f"- {{id: 1, category: a, query: Where is order 1041, checks: [{check}]}}")
    assert shop.check().case("1")["candidate"]["failed_checks"] == ["called"] * (not passes)


@pytest.mark.parametrize(
    "source", ["str(__import__('datetime').datetime.now())", "str(__import__('uuid').uuid4())"]
)
def test_warns_of_a_prompt_that_differs_on_every_run(shop, source):
    assert "differs on every run" not in shop.promptreg("check", "--all").text
    edit(shop, "agent.py", "trace.now().date().isoformat()", source)
    assert "differs on every run" in shop.promptreg("check").text


def test_template_makes_the_same_random_choice_for_a_case_in_every_run(project, server):
    project.write("prompt.md", "{{ range(100000) | random }} {{ range(100000) | random }} stolen => fraud")
    project.commit()
    assert [project.check("--all").suite["calls"]["live"] for _ in range(2)] == [14, 0]
    assert len({call.body["messages"][0]["content"] for call in server.calls}) == 14


def test_async_tools_and_errors_are_recorded(shop):
    shop.write(
        "agent.py",
        "async def double(n): return 2 * n\n"
        "async def answer(request, trace):\n"
        "    try: trace.tool('divide', divmod, 1, 0)\n"
        "    except ZeroDivisionError: return str(await trace.tool('double', double, 2))\n",
    )
    shop.commit()
    use(shop, "harmless")
    assert shop.check().case("order-1")["candidate"]["output"] == "4"
    failed, doubled = as_json(shop, "trace", "show", "order-1")["steps"]
    assert (failed["error"][:17], failed["frozen"], doubled["frozen"]) == ("ZeroDivisionError", False, True)


def test_command_provider_records_and_replays_through_its_protocol(shop):
    shop.write(
        "worker.py",
        "import json, sys\n"
        "for line in sys.stdin:\n"
        "    request = json.loads(line)\n"
        "    live = {'kind': 'tool', 'tool': 'stock', 'args': {}, 'response': open('live/stock').read()}\n"
        "    step = next(({**s, 'frozen': True} for s in request['replay']['steps']), live)\n"
        "    reply = {'id': request['id'], 'output': step['response'], 'steps': [step]}\n"
        "    print(json.dumps(reply), flush=True)\n",
    )
    shop.write("live/stock", "14")
    shop.write("golden.yaml", "- {id: 1, category: a, query: q, expected: 14}")
    shop.model = {"provider": "command", "name": f"{sys.executable} worker.py"}
    shop.configure(golden="golden.yaml")
    shop.commit()
    shop.check("--all")
    shop.write("live/stock", "0")
    use(shop, "harmless")
    assert shop.check().table["a"] == (1, 1)


KEY = "sk-proj-4fPlanted0000000000000000Key"


def everything_written(project, *results):
    files = [*(project.root / ".git/promptreg").iterdir(), *(project.root / ".promptreg").rglob("*.jsonl")]
    return "".join(
        [*(file.read_bytes().decode("latin-1") for file in files), *(r.out + r.err for r in results)]
    )


def test_planted_secrets_are_in_no_cache_recording_or_report_and_are_never_replayed(shop):
    data = json.loads(shop.read("shop.json"))
    data["articles"]["returns"] += f" Use {KEY} or ann@example.invalid."
    data["orders"]["1041"].update({"x-api-key": "plain-words", "iban": "GB00PLANTED"})
    shop.write("live/shop.json", json.dumps(data))
    configure(shop, "redact: {patterns: ['\\S+@example\\.invalid'], fields: [iban]}")
    shop.write("prompt.md", f"{shop.read('versions/harmful.md')}Our key is {KEY}.\n")
    results = [
        shop.promptreg("check", "--format", view) for view in ("terminal", "markdown", "json", "junit")
    ]
    results += [
        shop.promptreg(*command.split())
        for command in ("record", "trace show order-1", "replay policy-1 --explain")
    ]
    assert [result.code for result in results] == [1, 1, 1, 1, 0, 0, 0]
    written = everything_written(shop, *results)
    assert [
        secret for secret in (KEY, "ann@example", "plain-words", "GB00PLANTED") if secret in written
    ] == []
    assert "had no recorded result and ran for real" in results[0].text
    assert "step 2 (get_order) was redacted" in shop.promptreg("replay", "order-1").err


def test_checks_see_the_raw_answer_and_are_asked_for_again_when_they_change(project, server):
    server.intercept = lambda call: f"The key is {KEY}"
    case = {"id": 1, "category": "a", "query": "q", "must_not_contain": "sk-proj"}
    project.write_cases([case])
    first, again = project.check(), project.check()
    assert first.case("1")["candidate"]["output"] == "The key is [redacted]"
    assert [r.case("1")["candidate"]["failed_checks"] for r in (first, again)] == [["guard"]] * 2
    assert len(server.calls) == 1
    project.write_cases([{**case, "must_not_contain": "redacted"}])
    assert (project.check().case("1")["candidate"]["outcome"], len(server.calls)) == ("pass", 2)
    assert KEY not in everything_written(project, first)
