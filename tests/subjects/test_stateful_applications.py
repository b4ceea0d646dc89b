"""Generates applications with state. A collapse must never pass, and a harmless edit must never block."""

import json
import os
import random

import pytest
from rigs.router_app import CASES, WAYS, RouterApp
from rigs.toy_model import BASELINE

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("PROMPTREG_APPLICATION_SEEDS", "12").split(":")))
COLLAPSES = [
    BASELINE.replace("stolen => fraud\n", ""),
    BASELINE.replace("stolen => fraud", "stolen => nobody"),
    "Think about each card => cards\n" + BASELINE,
]
HARMLESS_EDITS = [BASELINE + "Keep the reply short.\n", BASELINE.replace("Route the", "Please classify this")]
# How the prompt reaches the application. Each defines `system()`, and may have left `made/prompt` in the
# checkout.
SOURCES = {
    "its file": "def system(): return read('prompt.md')",
    "read once": "TEXT = read('prompt.md')\ndef system(): return TEXT",
    "a build that setup makes": "def system(): return read('made/prompt')",
    "a shared build": "def system(): return read('made/prompt')",
    "an index that is always rebuilt": (
        "write('made/prompt', read('prompt.md'))\ndef system(): return read('made/prompt')"
    ),
    "an index that is built if absent": (
        "def system():\n    if not os.path.exists('made/prompt'): write('made/prompt', read('prompt.md'))\n"
        "    return read('made/prompt')"
    ),
}
# Each wraps `inner(query)`.
STATES = {
    "memo": "import functools\nanswer = functools.lru_cache(None)(inner)",
    "a set of queries that were handled": (
        "done = set()\ndef answer(query):\n    label = 'handled' if query in done else inner(query)\n"
        "    done.add(query)\n    return label"
    ),
    "a conversation in memory": (
        "def answer(query):\n    label = inner(query)\n    past.append(query)\n    return label"
    ),
    "a conversation in a file": (
        "def answer(query):\n    past[:] = [read('past.txt')] if os.path.exists('past.txt') else []\n"
        "    write('past.txt', ' '.join([*past, query]))\n    return inner(query)"
    ),
    "an answer cache": (
        "def answer(query):\n"
        "    if not os.path.exists(file := 'answers/' + query): write(file, inner(query))\n"
        "    return read(file)"
    ),
    "a ledger in SQLite": (
        "def answer(query):\n    label = inner(query)\n    with sqlite3.connect('ledger.db') as db:\n"
        "        db.execute('create table if not exists done (query primary key)')\n"
        "        is_new = db.execute('insert or ignore into done values (?)', [query]).rowcount\n"
        "    return label if is_new else 'already done'"
    ),
    "a quota in a tracked file": (
        "def answer(query):\n    write('quota', str(left := int(read('quota')) - 1))\n"
        "    return inner(query) if left >= 0 else 'over the quota'"
    ),
    "a log": "def answer(query):\n    open('app.log', 'a').write(query)\n    return inner(query)",
}
PRELUDE = """
past = []
def write(path, text):
    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)
    with open(path, 'w') as file: file.write(text)
"""


def generated(seed, project, server, new_prompt):
    """Returns the application and its source of the prompt. It may have been run by hand before."""
    rng = random.Random(seed)
    source, states = list(SOURCES)[seed % len(SOURCES)], rng.sample(sorted(STATES), rng.randint(1, 3))
    code = [PRELUDE, SOURCES[source], "def answer(query): return ask(system() + ' '.join(past), query)"]
    for number, state in enumerate(states):
        code += [f"inner{number} = answer", STATES[state].replace("inner", f"inner{number}")]
    ignored = {"made/prompt": rng.choice([BASELINE, new_prompt]), "answers/.keep": ""}
    if rng.random() < 0.5:
        ignored |= {f"answers/{case['query']}": case["expected"] for case in rng.sample(CASES, 4)}
    app = {"concurrency": rng.choice([1, 3])}
    app |= {"setup": "mkdir made && cp prompt.md made/prompt"} if "setup" in source else {}
    print(json.dumps([source, states, app, sorted(ignored)]))
    options = {"way": rng.choice(sorted(WAYS)), "files": {"quota": "2"}, "ignored": ignored, "confirm": True}
    application = RouterApp(project, server, "\n".join(code), app=app, **options)
    if rng.random() < 0.3:
        application.check(None, "--all")
    return application, source


@pytest.mark.parametrize("seed", SEEDS)
def test_collapse_never_passes(blank, server, seed):
    edit = random.Random(-seed).choice(COLLAPSES)
    app, source = generated(seed, blank, server, edit)
    result = app.check(edit)
    assert result.code == (3 if source == "a shared build" else 1), result.text


@pytest.mark.parametrize("seed", SEEDS)
def test_harmless_edit_passes_unless_the_build_is_really_shared(blank, server, seed):
    edit = random.Random(-seed).choice(HARMLESS_EDITS)
    app, source = generated(seed, blank, server, edit)
    blank.write("prompt.md", edit)
    before = app.files()
    result = app.check()
    assert result.verdict == ("inconclusive" if source == "a shared build" else "pass"), result.text
    assert app.files() == before
