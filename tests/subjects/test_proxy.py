"""The proxy between an application and its models: the cache, the counts, errors and keys."""

import json
from itertools import count

import pytest
from rigs.fake_judge import read_question
from rigs.fake_model import completion, messages_of
from rigs.http import Reply
from rigs.shop import HARMFUL, HARMLESS, Shop, shop_model

pytestmark = pytest.mark.slow

CHAIN = "def answer(q): return say('{}', say('Second', say('First', q)))"
SWALLOWS = "def answer(q):\n    try: return usual(q)\n    except Exception: return 'Sorry, try again later.'"
KEY = "made-up-key-0123456789"


@pytest.fixture
def shop(blank, server):
    return Shop(blank, server)


@pytest.fixture
def chain(shop):
    shop.server.intercept = lambda call: messages_of(call)[-1]["content"] + "."
    shop.project.write("queries.txt", "a\nb\nc\nd\n")
    shop.configure(golden="queries.txt", checks=[{"ends_with": "..."}])
    shop.add_code(CHAIN.format("Third"), commit=True)
    return shop


def outputs(result):
    return [case["candidate"]["output"] for case in result.suite["cases"]]


def test_edit_to_the_last_step_pays_for_that_step_alone(chain):
    result = chain.check("--all")
    assert (result.suite["calls"]["live"], result.suite["usage"]["candidate"]["input_tokens"]) == (12, 120)
    chain.add_code(CHAIN.format("Last"))
    assert (chain.check().suite["calls"], len(chain.server.calls)) == ({"live": 4, "cached": 12}, 4)
    assert (chain.check("--no-cache").suite["calls"]["live"], len(chain.server.calls)) == (16, 16)


def test_application_always_runs_and_a_refactor_costs_no_call(chain, tmp_path):
    chain.check("--all")
    chain.add_code(f"open({str(tmp_path / 'ran')!r}, 'w')\n" + CHAIN.format("Third"))
    for _ in range(2):
        result = chain.check()
        assert (result.verdict, chain.server.calls) == ("pass", [])
        assert "The change altered no model request and no answer" in str(result.suite["notes"])
        (tmp_path / "ran").unlink()


def test_repeated_request_gets_a_fresh_reply_and_the_same_ones_next_time(chain):
    numbers = count()
    chain.server.intercept = lambda call: f"{next(numbers)}..."
    chain.add_code("def answer(q): return say('S', q) + ' ' + say('S', q)", commit=True)
    first = outputs(chain.check("--all"))
    assert len({word for output in first for word in output.split()}) == 8
    assert outputs(chain.check("--all")) == first


def test_labels_that_change_in_every_run_do_not_defeat_the_cache(chain):
    code = "def answer(q):\n"
    code += "  return chat(dict(role='user', content=q + '..'), user=str(os.urandom(8)))['content']"
    chain.add_code(code, commit=True)
    assert [chain.check("--all").suite["calls"]["live"] for _ in range(2)] == [4, 0]


@pytest.mark.parametrize(("text", "runs"), [("str(datetime.datetime.now())", 1), ("os.urandom(4).hex()", 2)])
def test_volatile_text_is_pointed_out(chain, text, runs):
    chain.add_code(f"import datetime\ndef answer(q): return say({text}, q + '..')", commit=True)
    notes = [chain.check("--all").suite["notes"] for _ in range(runs)]
    assert "which differs on every run" in str(notes[-1])


def test_order_of_independent_calls_is_no_divergence(chain):
    code = "def answer(q): return [say(step, q) for step in {}] and say('Last', q + '{}')"
    chain.add_code(code.format(["A", "B"], ".."), commit=True)
    chain.add_code(code.format(["B", "A"], "!"))
    assert {case["divergences"][0]["step"] for case in chain.check().suite["cases"]} == {3}


def test_max_calls_counts_model_calls(chain):
    chain.configure(golden="queries.txt", checks=[{"ends_with": "..."}], max_calls=7)
    assert (chain.check().verdict, len(chain.server.calls)) == ("inconclusive", 7)
    assert (chain.check().verdict, len(chain.server.calls)) == ("pass", 5)


def test_recording_serves_offline_with_no_key(shop):
    shop.add_to_prompt(HARMFUL)
    assert shop.project.promptreg("record").code == 0
    assert (shop.check("--offline").verdict, shop.server.calls) == ("regression", [])
    shop.add_code("# a refactor")
    assert (shop.check("--offline").verdict, shop.server.calls) == ("pass", [])
    shop.add_to_prompt(HARMLESS)
    result = shop.check("--offline")
    assert (result.verdict, shop.server.calls) == ("inconclusive", [])
    assert "not in the recording" in result.case("order-1")["candidate"]["error"]


def test_shards_share_the_model_calls(shop, tmp_path):
    shop.add_to_prompt(HARMLESS)
    shared = ("--no-cache", "--answers", tmp_path / "shards")
    for shard in ("1/2", "2/2"):
        shop.project.promptreg("check", "--shard", shard, *shared)
    assert len(shop.server.calls) == 16
    assert (shop.check(*shared).verdict, shop.server.calls) == ("pass", [])


@pytest.mark.parametrize("status", [400, 500])
def test_swallowed_model_error_is_an_error_and_is_not_cached(shop, status):
    shop.add_code(SWALLOWS)
    shop.server.intercept = lambda call: Reply(status, {}) if "1042" in str(call.body) else shop_model(call)
    result = shop.check()
    assert (result.verdict, result.suite["overall"]["unanswered"]) == ("inconclusive", 1)
    assert f"model call failed: HTTP {status}" in result.case("order-2")["candidate"]["error"]
    shop.server.intercept = shop_model
    assert (shop.check().verdict, len(shop.server.calls)) == ("pass", 2)


def test_error_that_the_application_gets_past_is_none(shop):
    code = "def answer(q):\n    try: chat({'role': 'user', 'content': q}, seed=1)\n    except OSError: pass\n"
    shop.add_code(code + "    return chat({'role': 'user', 'content': q})['content']", commit=True)
    shop.server.intercept = lambda call: (
        Reply(400, {"error": "unknown_parameter"}) if "seed" in call.body else "free"
    )
    assert outputs(shop.check("--all")) == ["free"] * 5


def test_wrong_key_stops_the_run_though_the_application_swallows_it(shop):
    shop.add_code(SWALLOWS)
    shop.server.intercept = lambda call: Reply(401, {"error": "who?"})
    result = shop.check()
    assert (result.code, "OPENAI_API_KEY is not set" in result.err) == (2, True)


def test_application_that_bypasses_the_proxy_is_told_how_to_use_it(shop):
    shop.add_code("def answer(q): return 'free for 30 days'", commit=True)
    result = shop.check("--all")
    assert (result.verdict, "OPENAI_BASE_URL" in result.suite["summary"]) == ("warning", True)


def test_each_vendors_key_goes_to_its_own_server_and_is_never_stored(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another-" + KEY[::-1])
    shop.project.write(".gitignore", ".env")
    shop.project.write(".env", f"OPENAI_API_KEY={KEY}")
    code = (
        "def answer(q):\n"
        "    body = json.dumps({'model': 'c', 'messages': [{'role': 'user', 'content': q}]})\n"
        "    url, key = (os.environ['ANTHROPIC_' + name] for name in ('BASE_URL', 'API_KEY'))\n"
        "    request = urllib.request.Request(url + '/messages', body.encode(), {'x-api-key': key})\n"
        "    urllib.request.urlopen(request)\n"
        "    return say('S', q)"
    )
    shop.add_code(code, commit=True)
    shop.server.intercept = lambda call: f"free, {call.headers.get('authorization')}"
    shop.project.promptreg("record")
    sent = {
        (call.path, call.headers.get("authorization"), call.headers.get("x-api-key"))
        for call in shop.server.calls
    }
    assert sent == {
        ("/v1/chat/completions", f"Bearer {KEY}", None),
        ("/other/v1/messages", None, "another-" + KEY[::-1]),
    }
    stored = [*shop.project.root.glob(".git/promptreg/*"), *shop.project.root.glob(".promptreg/*/*")]
    assert (len(stored) > 1, [file for file in stored if KEY.encode() in file.read_bytes()]) == (True, [])


def test_proxy_serves_only_the_addresses_that_it_gave_out(shop):
    code = (
        "def answer(q):\n    url = os.environ['OPENAI_BASE_URL']\n"
        "    other = url.replace(url.split('/')[3], 'x')\n"
        "    try: urllib.request.urlopen(other + '/models')\n"
        "    except OSError as error: return f'{url[:16]} {error.code}'"
    )
    shop.add_code(code, commit=True)
    assert (set(outputs(shop.check("--all"))), shop.server.calls) == ({"http://127.0.0.1 404"}, [])


def test_embeddings_at_start_are_cached_and_stateful_routes_are_not(shop):
    code = "post('/embeddings', input=['a'])\ndef answer(q): return post('/files', name='f')['id'] + usual(q)"
    shop.add_code(code, commit=True)
    shop.server.intercept = lambda call: shop_model(call) if "chat" in call.path else Reply(200, {"id": "f"})
    for embeddings, chats in ((1, 8), (0, 0)):
        assert shop.check("--all").suite["calls"]["live"] == embeddings + chats + 5
        paths = [call.path for call in shop.server.calls]
        assert (paths.count("/v1/embeddings"), paths.count("/v1/files")) == (embeddings, 5)


def test_stored_reply_that_the_vendor_has_forgotten_is_made_again(chain):
    code = (
        "def answer(q):\n    first = post('/responses', input=q)['id']\n"
        "    return post('/responses', input='{}' + q, previous_response_id=first)['id'] + '...'"
    )
    known, numbers = set(), count()

    def remembering(call):
        if call.body.get("previous_response_id") not in (None, *known):
            return Reply(400, {"error": "previous_response_not_found"})
        known.add(name := f"resp-{next(numbers)}")
        return Reply(200, {**completion(call, "ok").body, "id": name})

    chain.server.intercept = remembering
    chain.add_code(code.format("Then"), commit=True)
    chain.check("--all")
    known.clear()
    chain.add_code(code.format("Next"))
    assert chain.check().table == {"queries": (4, 4)}


def test_judge_is_shown_the_tool_results_and_not_the_models_own_words(shop):
    sources = []

    def respond(call):
        if call.body["model"] != "judge":
            return shop_model(call)
        text = messages_of(call)[0]["content"]
        sources.append(text.partition("Hypothesis:")[0].partition("Premise:")[2])
        return "yes" if read_question(text).answers else "no"

    shop.server.intercept = respond
    shop.configure(judge={**shop.project.model, "name": "judge"}, checks=[{"grounded_in": True}])
    assert shop.check().verdict == "pass"
    assert [source.count("You help") for source in sources if "tool: shipped" in source] == [1]
    assert "It was" not in json.dumps(sources)


def test_replay_gives_the_application_its_recorded_model_replies(shop):
    shop.check("--all")
    shop.add_to_prompt(HARMFUL)
    shop.server.calls.clear()
    replay = ("replay", "order-1", "--format", "json")
    assert (shop.project.promptreg(*replay).report["identical"], shop.server.calls) == (True, [])
    assert shop.project.promptreg(*replay, "--thaw", "code").report["outcome"] == "fail"
    assert shop.project.promptreg(*replay, "--explain").report["causes"] == ["code"]


def test_other_commands_work_on_an_application(shop):
    shop.add_to_prompt(HARMFUL)
    shop.project.commit()
    run = shop.project.promptreg
    assert (
        run("compare", "HEAD~", "HEAD", "--format", "json").report["comparisons"][0]["verdict"]
        == "regression"
    )
    assert [each["verdict"] for each in run("history", "--format", "json").report["history"]] == [
        "new",
        "regression",
    ]
    assert (run("lint").code, run("init").code) == (0, 0)
    assert "query: Where is order 1041?" in run("render", "order-1").text
    assert run("compare", "--prompts", "cli.py", "server.py").code == 2
