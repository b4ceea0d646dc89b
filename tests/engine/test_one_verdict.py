"""However the answers are got, a steady model gives one verdict."""

import random
import shutil

import pytest
from rigs.toy_model import cases

pytestmark = pytest.mark.slow

RULES = [
    "stolen => fraud",
    "refund => billing",
    "card => cards",
    "new => cards",
    "please => billing",
    "1 => fraud",
]


def draw_revision(project, rng, rows):
    project.write("prompt.md", "\n".join(["Route the message.", *rng.sample(RULES, rng.randint(2, 4))]))
    edits = [
        {},
        {"must_not_contain": rng.choice(["unknown", "cards"])},
        {"query": "a stolen refund"},
        {"expected": "billing"},
        {"checks": {"python": "own.py:ok"}},
    ]
    edit = rng.choice(edits)
    rows = [{**row, **edit} if rng.random() < 0.4 else row for row in rows if rng.random() < 0.95]
    project.write_cases(rows)
    project.write("own.py", f"def ok(r): return len(r['output']) > {rng.choice([0, 5])}\n")
    settings = [{}, {"threshold": 0.3}, {"critical": ["fraud"]}, {"min_broken": 2}, {"repeat": 2}]
    project.configure(**rng.choice(settings))
    return rows


@pytest.mark.parametrize("seed", range(16))
def test_cold_warm_sharded_offline_and_uncached_runs_agree(project, tmp_path, seed):
    rng = random.Random(seed)
    rows = draw_revision(project, rng, cases())
    project.commit()
    project.check("--all")  # an earlier run leaves the baseline cached
    draw_revision(project, rng, rows)
    runs = {"baseline cached": project.check("--all")}
    shutil.rmtree(project.root / ".git/promptreg")
    runs |= {"cold": project.check("--all"), "warm": project.check("--all")}
    runs["no cache"] = project.check("--all", "--no-cache")
    shared = ("--all", "--no-cache", "--answers", tmp_path / "shards")
    for shard in ("1/2", "2/2"):
        assert project.promptreg("check", "--shard", shard, *shared).code == 0
    runs["sharded"] = project.check(*shared)
    project.promptreg("record")
    runs["offline"] = project.check("--all", "--offline")
    found = {name: (run.verdict, run.table) for name, run in runs.items()}
    assert found == dict.fromkeys(runs, found["cold"])
