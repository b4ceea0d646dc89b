import shutil

import pytest
from rigs import toy_model
from rigs.project import CHECKOUT, Project, result_of

pytestmark = pytest.mark.slow

SHARDS = 3


@pytest.fixture
def edited(project):
    project.write_cases(toy_model.cases(times=3))
    project.commit()
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    return project


def run_shards(project, folder):
    """Each in its own process, with its own cache, as on its own machine."""
    started = [
        project.start(
            *("check", "--shard", f"{n}/{SHARDS}", "--answers", folder / "answers" / f"artifact-{n}"),
            env={"PROMPTREG_CACHE_DIR": str(folder / f"cache-{n}")},
        )
        for n in range(1, SHARDS + 1)
    ]
    results = list(map(result_of, started))
    assert [result.code for result in results] == [0] * SHARDS, [result.text for result in results]
    return results


def findings(result):
    outcomes = [(case["baseline"]["samples"], case["candidate"]["samples"]) for case in result.suite["cases"]]
    return result.code, result.suite["summary"], result.suite["categories"], outcomes


def test_shards_split_the_calls_evenly_and_the_verdict_is_the_unsharded_one(edited, server, tmp_path):
    whole = edited.check("--no-cache")
    server.calls.clear()
    assert all("28 calls" in result.out for result in run_shards(edited, tmp_path))
    assert len({str(call.body) for call in server.calls}) == len(server.calls) == 84

    joined = edited.check("--answers", tmp_path / "answers")
    assert (joined.verdict, findings(joined)) == ("false_improvement", findings(whole))
    assert len(server.calls) == whole.suite["calls"]["live"]
    assert edited.check().suite["calls"]["live"] == 0


def test_a_shard_gets_the_same_share_whatever_the_order_or_the_cache(edited, server, tmp_path):
    def asked(*more):
        server.calls.clear()
        edited.promptreg("check", "--shard", "2/3", "--answers", tmp_path, *more)
        return {str(call.body) for call in server.calls}

    first = asked("--no-cache")
    edited.write_cases(toy_model.cases(times=3)[::-1])
    edited.promptreg("check", "--shard", "1/3")
    assert (len(first), asked()) == (28, first)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_lost_shard_costs_only_its_calls(edited, tmp_path, is_damaged):
    edited.configure(confirm=False)
    run_shards(edited, tmp_path)
    (file,) = (tmp_path / "answers/artifact-2").iterdir()
    file.write_bytes(file.read_bytes()[:2000]) if is_damaged else file.unlink()
    joined = edited.check("--answers", tmp_path / "answers", "--dry-run")
    assert joined.suite["calls"] == {"live": 28, "cached": 56}
    joined = edited.check("--answers", tmp_path / "answers")
    assert (joined.verdict, len(joined.report["notes"])) == ("false_improvement", is_damaged)


def test_answers_that_are_nowhere_are_asked_for(edited, tmp_path):
    result = edited.check("--answers", tmp_path / "nowhere")
    assert result.verdict == "false_improvement"
    assert "No shard left answers" in result.report["notes"][0]


def test_frozen_inputs_stay_with_their_case(tmp_path):
    shutil.copytree(CHECKOUT / "examples/traced-agent", tmp_path / "agent")
    agent = Project(tmp_path / "agent").init()
    agent.commit()
    agent.write("prompt.md", agent.read("versions/harmless.md"))
    run_shards(agent, tmp_path)
    joined = agent.check("--answers", tmp_path / "answers")
    assert (joined.verdict, joined.suite["calls"]["live"]) == ("pass", 0)


def test_no_shard_passes_the_cap(edited, server):
    edited.configure(max_calls=50)
    assert (edited.promptreg("check", "--shard", "1/3").code, server.calls) == (0, [])


@pytest.mark.parametrize("flags", ["0/3", "4/3", "2", "1/2 --offline", "1/2 --no-cache", "1/2 --format json"])
def test_bad_shard_is_refused(edited, server, flags):
    assert (edited.promptreg("check", "--shard", *flags.split()).code, server.calls) == (2, [])


def test_on_github_only_the_last_job_publishes(runner, github, tmp_path):
    runner.push(toy_model.REPAIR)
    answers = f"--answers={tmp_path / 'answers'}"
    for n in (1, 2):
        shard = runner.pull_request(f"--shard={n}/2", answers, PROMPTREG_CACHE_DIR=tmp_path / str(n))
        assert (shard.code, shard.outputs["verdict"], github.calls) == (0, "gathered", [])
    last = runner.pull_request("--shard=", answers)
    assert (last.verdict, last.outputs["cache"]) == ("improved", "changed")
    assert last.suite["calls"] == {"live": 8, "cached": 28}  # only to find out if the new lines are tested
    assert len(github.comments) == 1


def test_a_shard_runs_none_of_a_strangers_code(runner, tmp_path):
    marker = tmp_path / "ran"
    runner.origin.write("app.py", f"open({str(marker)!r}, 'w')\ndef answer(request):\n    return 'x'")
    model = {"provider": "python", "name": "app.py:answer", "base_url": None}
    runner.origin.write_suites({"another": runner.origin.suite(model=model)})
    runner.push(toy_model.REPAIR)
    shard = runner.pull_request("--shard=1/1", event="pull_request_target")
    assert (shard.code, marker.exists()) == (0, False)
