"""Every run of a case starts from the same files, the same memory and, with `reset`, the same services."""

import sqlite3
from contextlib import closing

import pytest
from rigs.router_app import COLLAPSED, PLAIN, WHOLE, RouterApp, outputs, said
from rigs.toy_model import HARMLESS, REGRESSION

from promptreg_action.sandbox import extras, watcher

pytestmark = pytest.mark.slow

COUNTS_RUNS = """
def answer(query):
    with open({0!r}, 'a+') as file:
        file.seek(0)
        seen = file.read()
        file.write('x')
    return ask(read('prompt.md'), query) + seen.removeprefix('seed')
"""
ONCE_ONLY = """
def answer(query):
    label = ask(read('prompt.md'), query)
    with sqlite3.connect({}) as database:
        database.execute('create table if not exists done (query primary key)')
        is_new = database.execute('insert or ignore into done values (?)', [query]).rowcount
    return label if is_new or label != 'fraud' else 'already reported'
"""
CACHES = """
def answer(query):
    file = os.path.join(os.environ['STORE'], query)
    if not os.path.exists(file):
        label = ask(read('prompt.md'), query)
        with open(file, 'w') as out: out.write(label)
    return read(file)
"""
NOTES_ITS_START = "open(os.environ['STARTS'], 'a').write('x')\n"


@pytest.mark.parametrize(
    ("way", "place"),
    [
        ("call", "new"),
        ("start", "tracked"),
        ("run", "ignored"),
        ("start", "made by setup"),
        ("call", "edited"),
    ],
)
def test_file_that_a_case_writes_is_restored(blank, server, way, place):
    options = {
        "new": {},
        "tracked": {"files": {"seen": "seed"}},
        "edited": {"files": {"seen": ""}},
        "ignored": {"ignored": {"seen": "seed"}},
        "made by setup": {"app": {"setup": "printf seed > seen"}},
    }[place]
    app = RouterApp(blank, server, COUNTS_RUNS.format("seen"), way=way, **options)
    if place == "edited":
        blank.write("seen", "seed")
    blank.write("prompt.md", HARMLESS)
    before = app.files()
    for _ in range(1 + (place == "made by setup")):  # a kept copy is like a new one
        assert app.check().table == WHOLE
    assert app.files() == before


def test_files_are_restored_where_the_system_reports_no_changes(blank, server, monkeypatch):
    monkeypatch.setattr(watcher.Watcher, "watch", lambda self, prefix: self.close())
    assert RouterApp(blank, server, COUNTS_RUNS.format("seen")).check(HARMLESS).table == WHOLE


def test_drop_is_confirmed_although_a_case_can_pass_only_once_in_a_database(blank, server):
    result = RouterApp(blank, server, ONCE_ONLY.format("'reports.db'"), confirm=True).check(REGRESSION)
    assert (result.verdict, result.table) == ("regression", COLLAPSED)
    assert "Cases changed reports.db, so the application was restarted" in said(result)


@pytest.mark.parametrize(
    "work",
    [
        "os.makedirs('logs', exist_ok=True); open('logs/today', 'a').write(query); "
        "open('a.log', 'a').write('x')",
        "os.makedirs('.next/server', exist_ok=True); open('.next/server/page.js', 'w').write(query)",
        "os.makedirs('uploads', exist_ok=True); open('uploads/last', 'w').write(query)",
        "open('scratch', 'w').write(query); os.remove('scratch')",
        "kept_open.execute('select * from orders').fetchall()",
    ],
    ids=["logs", "a dev server's cache", "what ignore matches", "a temporary file", "reading a database"],
)
def test_stateless_application_is_not_restarted(blank, server, tmp_path, work):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("pragma journal_mode = wal; create table orders (id)")
    start = "open('built-at-start', 'w').write('x')\nkept_open = sqlite3.connect('shop.db')\n"
    code = f"{NOTES_ITS_START}{start}def answer(query):\n    {work}\n    return ask(read('prompt.md'), query)"
    ignored, env = {"shop.db": (tmp_path / "shop.db").read_bytes()}, {"STARTS": str(tmp_path / "starts")}
    app = RouterApp(
        blank, server, code, way="start", ignored=ignored, app={"env": env}, ignore=["uploads/**"]
    )
    assert (app.check(HARMLESS).table, (tmp_path / "starts").read_text()) == (WHOLE, "xx")


def test_no_process_gets_the_same_case_twice(blank, server):
    code = "seen = set()\ndef answer(query):\n    is_new = query not in seen\n    seen.add(query)\n"
    code += "    return ask(read('prompt.md'), query) if is_new else 'again'"
    result = RouterApp(blank, server, code, way="start", app={"concurrency": 2}, repeat=3).check(HARMLESS)
    assert (result.table, len(server.calls)) == (WHOLE, 36)


@pytest.mark.parametrize("memory", ["'\\n'.join(past)", "json.dumps(past[-1:])"])
def test_application_that_remembers_a_conversation_gets_a_process_for_each_case(blank, server, memory):
    code = (
        f"past = []\ndef answer(query):\n    system = read('prompt.md') + {memory}\n    past.append(query)\n"
    )
    app = RouterApp(blank, server, code + "    return ask(system, query)")
    result = app.check(HARMLESS)
    assert "each case was given a new process" in said(result)
    assert [str(call.body).count(" (") for call in server.calls] == [1] * 12
    assert (app.check().table, server.calls) == (WHOLE, [])


def test_example_in_the_prompt_is_not_taken_for_memory(blank, server, tmp_path):
    code = NOTES_ITS_START + "def answer(q): return ask(read('prompt.md') + q[:4] + read('example'), q)"
    files, env = {"example": "my card was stolen (1)"}, {"STARTS": str(tmp_path / "starts")}
    result = RouterApp(blank, server, code, files=files, app={"env": env}).check(HARMLESS)
    assert (result.verdict, "new process" in said(result)) == ("pass", False)
    assert len((tmp_path / "starts").read_text()) <= 4


def test_reset_runs_before_each_case_with_one_case_at_a_time(blank, server, tmp_path):
    code = "def answer(query):\n    label = ask(read('prompt.md'), query)\n"
    code += "    open(os.environ['EVENTS'], 'a').write('case ')\n    return label"
    app = RouterApp(blank, server, code, app={"concurrency": 4, "env": {"EVENTS": str(tmp_path / "events")}})
    # The baseline has neither the setting nor its scripts.
    blank.write("tools/reset.sh", "sh tools/note.sh")
    blank.write("tools/note.sh", 'test -f prompt.md && printf "reset " >> "$EVENTS"')
    app.configure(reset="sh tools/reset.sh")
    assert app.check(REGRESSION).table == COLLAPSED
    assert (tmp_path / "events").read_text() == "reset case " * 12


def test_reset_may_replace_a_file_that_the_server_holds_open(blank, server):
    code = (
        "held = open('state')\n"
        "def answer(query): return ask(read('prompt.md'), query) * (held.read() == 'new')"
    )
    app = RouterApp(blank, server, code, way="start", app={"reset": "rm -f state; printf new > state"})
    assert app.check(HARMLESS).table == WHOLE


def test_failing_reset_stops_the_run(blank, server):
    result = RouterApp(blank, server, app={"reset": "echo no database >&2; exit 5"}).check(HARMLESS)
    assert (result.code, server.calls) == (2, [])
    assert "`reset` exited with status 5 for working tree; it last printed: no database" in result.text


@pytest.mark.parametrize(
    "code", [CACHES, ONCE_ONLY.format("os.environ['STORE'] + '/db'")], ids=["cache", "ledger"]
)
def test_state_outside_the_copy_never_passes_until_reset_clears_it(blank, server, tmp_path, code):
    (store := tmp_path / "store").mkdir()
    app = RouterApp(blank, server, code, app={"env": {"STORE": str(store)}}, confirm=True)
    for result in (app.check(REGRESSION), app.check()):
        assert (result.verdict, "keeps state outside its files" in said(result)) == ("inconclusive", True)
    app.configure(reset='rm -f "$STORE"/*')
    assert (app.check().verdict, app.check(HARMLESS).verdict) == ("regression", "pass")


def test_cache_outside_the_copy_that_an_earlier_check_filled_is_noticed(blank, server, tmp_path):
    (store := tmp_path / "store").mkdir()
    app = RouterApp(blank, server, CACHES, app={"env": {"STORE": str(store)}})
    assert (app.check(None, "--all").verdict, app.check(REGRESSION).verdict) == ("pass", "inconclusive")


def test_conversation_that_is_kept_outside_the_copy_is_noticed(blank, server, tmp_path):
    code = "def answer(query):\n    label = ask(read('prompt.md') + read(os.environ['PAST']), query)\n"
    code += "    open(os.environ['PAST'], 'a').write(f'{query}: {label}\\n')\n    return label"
    (tmp_path / "past").touch()
    result = RouterApp(blank, server, code, way="run", app={"env": {"PAST": str(tmp_path / "past")}}).check(
        HARMLESS
    )
    assert (result.verdict, "other cases' queries" in said(result)) == ("inconclusive", True)


def test_shortcut_that_a_change_adds_is_not_taken_for_a_cache(blank, server):
    app = RouterApp(blank, server)
    app.check(None, "--all")
    app.write_code("def answer(q): return 'billing' if 'refund' in q else ask(read('prompt.md'), q)")
    assert (app.check().verdict, blank.commit() and app.check(HARMLESS).verdict) == ("pass", "pass")


def test_data_that_is_too_large_to_copy_is_read_in_place_and_never_written(blank, server, monkeypatch):
    monkeypatch.setattr(extras, "MOST_BYTES", 100)
    code = "def answer(q):\n    try: open('data/big', 'a')\n"
    code += "    except OSError as error: return f\"{len(read('data/big'))} {error.strerror} {ask('', q)}\""
    result = RouterApp(blank, server, code, ignored={"data/big": "x" * 101}).check(HARMLESS)
    assert outputs(result)[0] == "101 promptreg does not let the tested code write to your checkout unknown"
    assert "Too large to copy, and so used in place: data." in said(result)


def test_setting_that_cannot_apply_is_named(blank, server):
    result = RouterApp(blank, server, PLAIN, unrecorded="error", freeze=False).check(HARMLESS)
    assert "no use for unrecorded and freeze" in said(result)


def test_search_that_finds_more_of_the_other_questions_is_not_taken_for_a_conversation(blank, server):
    code = "def answer(q): return ask(read('prompt.md') + ''.join(list(open('faq'))[:{}]), q)"
    app = RouterApp(
        blank, server, code.format(1), ignored={"faq": "a refund please (1)\na refund please (2)\n"}
    )
    app.write_code(code.format(2))
    assert app.check().verdict == "pass"
