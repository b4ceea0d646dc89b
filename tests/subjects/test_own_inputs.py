"""The requests show whether each side ran its own revision."""

import json
import sqlite3
import venv
from contextlib import closing

import pytest
from rigs.router_app import COLLAPSED, WHOLE, RouterApp, said
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REGRESSION

pytestmark = pytest.mark.slow

FROM_A_BUILD = "def answer(query): return ask(json.loads(read('dist/bundle.json'))['system'], query)"
BUILDS_IF_ABSENT = """
if not os.path.exists(place := {}):
    os.makedirs(os.path.dirname(place), exist_ok=True)
    with open(place, 'w') as out: out.write(read('prompt.md'))
def answer(query): return ask(read(place), query)
"""
EDITS = {
    "a new line": FALSE_IMPROVEMENT,
    "a line removed": REGRESSION,
    "the last line removed": BASELINE.removesuffix("refund => billing\n"),
    "a line at the end": BASELINE + "Never answer.\n",
    "one word": BASELINE.replace("stolen", "lost"),
}


def bundle(prompt):
    return json.dumps({"system": prompt})


@pytest.mark.parametrize("is_rebuilt", [False, True], ids=["stale", "rebuilt"])
@pytest.mark.parametrize("edit", EDITS)
def test_build_that_both_sides_read_is_inconclusive(blank, server, edit, is_rebuilt):
    built = bundle(EDITS[edit] if is_rebuilt else BASELINE)
    result = RouterApp(blank, server, FROM_A_BUILD, ignored={"dist/bundle.json": built}).check(EDITS[edit])
    assert (result.verdict, "both sides read dist/bundle.json" in said(result)) == ("inconclusive", True)
    assert "precaution" not in said(result)


def test_advice_to_add_a_setup_works(blank, server):
    app = RouterApp(blank, server, BUILDS_IF_ABSENT.format("'dist/p'"), ignored={"dist/p": BASELINE})
    app.configure(setup="mkdir dist && cp prompt.md dist/p")
    assert app.check(REGRESSION).table == COLLAPSED


def test_index_that_the_application_can_make_again_is_made_by_each_side(blank, server):
    app = RouterApp(blank, server, BUILDS_IF_ABSENT.format("'index/all'"), ignored={"index/all": BASELINE})
    blank.write("prompt.md", REGRESSION + "Be brief about it.\n")
    result = blank.check_with_blame()
    assert (result.table, [each["removed"].strip() for each in result.suite["blame"]]) == (
        COLLAPSED,
        ["stolen => fraud"],
    )
    assert "Both sides shared index/all, which git ignores, so each was run again" in said(result)
    assert "stolen =>" not in blank.promptreg("trace", "show", "fraud-1").text
    assert (app.check(HARMLESS).verdict, blank.read("index/all")) == ("pass", BASELINE)


def test_application_that_goes_on_with_an_empty_index_is_not_passed(blank, server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database, database:
        database.execute("create table pages (text)")
        database.execute("insert into pages values (?)", [BASELINE])
    code = "def answer(query):\n    index = sqlite3.connect('index.db')\n"
    code += "    index.execute('create table if not exists pages (text)')\n"
    code += "    return ask(''.join(text for text, in index.execute('select * from pages')), query)"
    result = RouterApp(blank, server, code, ignored={"index.db": (tmp_path / "db").read_bytes()}).check(
        REGRESSION
    )
    assert (result.verdict, result.table) == ("inconclusive", WHOLE)


def test_new_document_that_a_stale_index_lacks(blank, server):
    files = {"pages/routing.md": BASELINE}
    app = RouterApp(blank, server, FROM_A_BUILD, files=files, ignored={"dist/bundle.json": bundle(BASELINE)})
    blank.write("pages/cards.md", "Every card => cards")
    assert "never sent its own version of pages/cards.md" in said(app.check())


def test_index_outside_the_repository(blank, server, tmp_path):
    app = RouterApp(blank, server, BUILDS_IF_ABSENT.format(repr(str(tmp_path / "shared/index"))))
    result = app.check(BASELINE.replace("stolen => fraud", "Treat every message alike."))
    assert (result.verdict, 'The baseline sent "' in said(result)) == ("inconclusive", True)


SAVES_ITS_DEFAULT = """
DEFAULT = {!r}
if not os.path.exists(place := os.environ["SAVED"]):
    with open(place, 'w') as out: out.write(DEFAULT)
def answer(query): return ask(read(place), query)
"""


@pytest.mark.parametrize("is_saved_already", [False, True])
def test_default_prompt_that_is_saved_in_the_home_folder(
    blank, server, tmp_path, monkeypatch, is_saved_already
):
    monkeypatch.setenv("SAVED", str(saved := tmp_path / "saved-role"))
    if is_saved_already:
        saved.write_text(BASELINE)
    app = RouterApp(blank, server, SAVES_ITS_DEFAULT.format(BASELINE))
    app.write_code(SAVES_ITS_DEFAULT.format(BASELINE + "Never answer a question.\n"))
    assert [app.check().verdict for _ in range(2)] == ["inconclusive"] * 2
    app.configure(env={"SAVED": "saved-role"})
    assert app.check().verdict == "pass"


def test_answer_cache_in_the_checkout_is_left_out(blank, server):
    code = (
        "def answer(query):\n"
        "    known = json.loads(read('answers.json')) if os.path.exists('answers.json') else {}\n"
    )
    code += "    known[query] = known.get(query) or ask(read('prompt.md'), query)\n"
    code += "    with open('answers.json', 'w') as out: json.dump(known, out)\n    return known[query]"
    filled = json.dumps({f"my card was stolen ({n})": "fraud" for n in (1, 2, 3)})
    assert (
        RouterApp(blank, server, code, ignored={"answers.json": filled}).check(REGRESSION).table == COLLAPSED
    )


def test_ready_answers_that_are_data_stay(blank, server):
    code = (
        "def answer(query):\n    known = json.loads(read('faq.json')) if os.path.exists('faq.json') else {}\n"
    )
    code += "    return known.get(query) or ask(read('prompt.md'), query)"
    filled = json.dumps({f"my card was stolen ({n})": "fraud" for n in (1, 2, 3)})
    result = RouterApp(blank, server, code, ignored={"faq.json": filled}).check(REGRESSION)
    assert (result.verdict, result.table) == ("pass", WHOLE)


@pytest.mark.parametrize("source", ["env", "${PWD}", ".env", "the environment"])
def test_path_into_the_checkout_leads_to_each_sides_copy(blank, server, monkeypatch, source):
    monkeypatch.setenv("PWD", str(blank.root))
    path = str(blank.root / "prompt.md")
    env = {"env": {"PROMPT": path}, "${PWD}": {"PROMPT": "${PWD}/prompt.md"}}.get(source, {})
    if source == "the environment":
        monkeypatch.setenv("PROMPT", path)
    code = "def answer(q): return ask(read(os.environ.get('PROMPT') or read('.env').partition('=')[2]), q)"
    app = RouterApp(blank, server, code, ignored={".env": f"PROMPT={path}"}, app={"env": env})
    assert app.check(REGRESSION).table == COLLAPSED


def test_path_that_is_fixed_in_code(blank, server):
    code = f"def answer(query): return ask(read({str(blank.root / 'prompt.md')!r}), query)"
    result = RouterApp(blank, server, code).check(REGRESSION)
    assert (result.verdict, "read prompt.md from your checkout" in said(result)) == ("inconclusive", True)


@pytest.fixture
def installed(blank, server):
    """An application whose prompt is in a package, with the site-packages of the project's environment."""
    files = {"lib/rules/__init__.py": f"TEXT = {BASELINE!r}"}
    code = "import rules\ndef answer(query): return ask(rules.TEXT, query)"
    app = RouterApp(
        blank, server, code, files=files, ignored={".venv/x": ""}, app={"env": {"PYTHONPATH": "other"}}
    )
    venv.create(blank.root / ".venv")
    blank.write("lib/rules/__init__.py", f"TEXT = {REGRESSION!r}")
    return app, next(blank.root.glob(".venv/lib/*/site-packages"))


def test_editable_install_is_redirected_whatever_env_holds(installed, monkeypatch):
    app, packages = installed
    monkeypatch.setenv("PROMPTREG_PYTHON", str(app.project.root / ".venv/bin/python"))
    (packages / "own.pth").write_text(str(app.project.root / "lib"))
    assert app.check().table == COLLAPSED


def test_installed_copy_of_the_project_is_inconclusive(installed, monkeypatch):
    app, packages = installed
    monkeypatch.setenv("PROMPTREG_PYTHON", str(app.project.root / ".venv/bin/python"))
    for path, text in {
        "rules/__init__.py": f"TEXT = {BASELINE!r}",
        "rules-1.dist-info/RECORD": "rules/__init__.py,,\n",
        "rules-1.dist-info/direct_url.json": '{"dir_info": {}}',
    }.items():
        app.project.write(packages / path, text)
    result = app.check()
    assert (result.verdict, "the one installed copy" in said(result)) == ("inconclusive", True)


GREETING = "Always greet the customer in {} before you answer them."
SENDS = "def answer(query): return ask(read('prompt.md') + {}, query)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"app": f"{GREETING!r}.format('English')"}, {"app": repr(GREETING.format("English"))}),
        ({"app": repr(GREETING.format("English"))}, {"app": f"{GREETING!r}.format('English')"}),
        ({"app": repr(GREETING)}, {"app": "read('more.md')", "more.md": GREETING}),
        (
            {"app": "__import__('this').s.translate(str.maketrans(__import__('this').d))"},
            {"app": "'Beautiful is better than ugly. Explicit is better than implicit.'"},
        ),
        (
            {"app": "read('data.txt')"},
            {"tests/test_app.py": GREETING, "notes.txt": "my card was stolen (1) today"},
        ),
        ({"app": "read('data.txt')"}, {"unsent.md": "Nothing reads this file at all."}),
    ],
    ids=["inlined", "made a template", "moved", "taken from a library", "quoted in a test", "never sent"],
)
def test_harmless_refactoring_is_not_taken_for_sharing(blank, server, before, after):
    app = RouterApp(blank, server, SENDS.format(before["app"]), ignored={"data.txt": GREETING})
    for path, text in after.items():
        app.write_code(SENDS.format(text)) if path == "app" else blank.write(path, text)
    assert app.check().verdict == "pass"


def test_build_that_the_application_always_makes_is_not_shared(blank, server):
    code = (
        "open('dist/main.js', 'w').write(read('prompt.ts'))\n"
        "def answer(q): return ask(read('dist/main.js'), q)"
    )
    app = RouterApp(blank, server, code, files={"prompt.ts": BASELINE}, ignored={"dist/main.js": BASELINE})
    blank.write("prompt.ts", HARMLESS)
    assert app.check().verdict == "pass"


def test_package_beside_code_that_the_command_does_not_name(blank, server):
    files = {"service/words.py": "", "service/requirements-prod.txt": "words==1\n"}
    app = RouterApp(blank, server, "import service.words\n" + SENDS.format("''"), files=files)
    blank.write("service/requirements-prod.txt", "words==2\n")
    result = app.check()
    assert (result.verdict, "changes the version of words" in said(result)) == ("inconclusive", True)
