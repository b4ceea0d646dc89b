"""A run leaves the checkout, the user's environment and the computer's processes as they were."""

import os
import sys
import venv
import zipfile

import pytest
from rigs import needs
from rigs.processes import are_all_gone
from rigs.router_app import COLLAPSED, PLAIN, WHOLE, RouterApp, outputs
from rigs.toy_model import BASELINE, HARMLESS, REGRESSION

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("way", "options"), [("call", ""), ("run", ", env={}"), ("start", ", env={}")])
def test_child_that_left_its_process_group_is_ended(blank, server, tmp_path, way, options):
    start = f"child = subprocess.Popen(['/bin/sleep', '600'], start_new_session=True{options})\n"
    code = f"{start}open(os.environ['PIDS'], 'a').write(f'{{child.pid}} ')\n{PLAIN}"
    daemon = f"setsid sleep 600 & echo $! >> {tmp_path / 'pids'}"
    app = {
        "env": {"PIDS": str(tmp_path / "pids")},
        **({"setup": daemon, "reset": daemon} if way == "call" else {}),
    }
    assert RouterApp(blank, server, code, way=way, app=app).check(HARMLESS).table == WHOLE
    assert are_all_gone(tmp_path / "pids")


@pytest.fixture
def with_virtualenv(blank, monkeypatch):
    """Gives the project an active virtual environment that holds one module."""

    def make(app, **options):
        venv.create(blank.root / ".venv", **options)
        blank.write(".venv/.gitignore", "*")
        packages = next(blank.root.glob(".venv/lib/*/site-packages"))
        blank.write(packages / "helper.py", "NAME = 'helper'")
        monkeypatch.setenv("VIRTUAL_ENV", str(blank.root / ".venv"))
        monkeypatch.setenv("PATH", str(blank.root / ".venv/bin"), prepend=os.pathsep)
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        return app

    return make


def test_python_writes_nothing_to_the_checkout(blank, server, with_virtualenv):
    attempts = [
        f"open({str(blank.root / 'new')!r}, 'w')",
        f"sqlite3.connect({str(blank.root / 'new.db')!r})",
        f"os.remove({str(blank.root / 'llm.py')!r})",
        "open(helper.__file__, 'a').write('#')",
        "open('data/cache', 'w').write('new')",
    ]
    code = "import helper\n" + "".join(f"try: {each}\nexcept OSError: pass\n" for each in attempts) + PLAIN
    app = with_virtualenv(RouterApp(blank, server, code, ignored={"data/cache": "old"}))
    blank.write("prompt.md", HARMLESS)
    before = app.files()
    assert (app.check().table, app.files() == before) == (WHOLE, True)


def test_node_writes_nothing_to_the_checkout(blank, server):
    needs.program("node")
    script = """
    import fs from "node:fs";
    import { promisify } from "node:util";
    fs.writeFileSync("node_modules/.cache-note", "new");
    fs.mkdirSync("node_modules/.cache", { recursive: true });
    fs.writeFileSync("node_modules/.cache/a", "new");
    const attempts = [
      async () => fs.writeFileSync("node_modules/lib/a", "new"),
      () => fs.promises.mkdir("node_modules/lib/b"),
      () => promisify(fs.unlink)("node_modules/lib/index.js"),
    ];
    const endings = await Promise.allSettled(attempts.map((each) => each()));
    console.log(endings.map((each) => each.reason?.code).join());
    """
    ignored = dict.fromkeys(
        ("node_modules/.cache/a", "node_modules/.cache-note", "node_modules/lib/index.js"), "old"
    )
    options = {"run": "node cli.mjs", "env": {"NODE_OPTIONS": "--no-warnings"}}
    app = RouterApp(blank, server, way="run", files={"cli.mjs": script}, ignored=ignored, app=options)
    before = app.files()
    assert (outputs(app.check(None, "--all"))[0], app.files() == before) == ("EACCES,EACCES,EACCES", True)


def test_provider_code_writes_to_its_own_copy_of_an_ignored_file(blank):
    blank.model = {"provider": "python", "name": "own.py:answer"}
    blank.write("own.py", "def answer(request):\n    open('notes', 'a').write('x')\n    return 'fraud'")
    blank.write(".gitignore", "notes")
    blank.write("notes", "old")
    blank.write_router()
    assert (blank.check().suite["overall"]["candidate"], blank.read("notes")) == (4, "old")


def test_setup_that_installs_in_a_script_leaves_the_users_packages_alone(
    blank, server, with_virtualenv, tmp_path
):
    with zipfile.ZipFile(tmp_path / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        wheel.writestr(
            "extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("extra-1.dist-info/RECORD", "")
    script = (
        f"python -c 'import helper' && pip install -q --no-index --disable-pip-version-check {wheel.filename}"
    )
    app = RouterApp(
        blank,
        server,
        "import helper, extra\n" + PLAIN,
        files={"install.sh": script},
        app={"setup": "sh install.sh"},
    )
    before = with_virtualenv(app, with_pip=True).files()
    assert (app.check(None, "--all").table, app.files() == before) == (WHOLE, True)


@pytest.mark.parametrize("folder", ["build", "node_modules/own"])
def test_kept_copy_holds_nothing_of_an_earlier_revision(blank, server, monkeypatch, folder):
    monkeypatch.setattr("promptreg_action.sandbox.trees.SETUPS_KEPT", 2)
    code = f"import glob\ndef answer(q): return ask(''.join(map(read, sorted(glob.glob('{folder}/*')))), q)"
    files, setup = {"rules/a": REGRESSION, "rules/b": BASELINE}, f"mkdir -p {folder} && cp rules/* {folder}"
    app = RouterApp(blank, server, code, files=files, app={"setup": setup})
    blank.write("rules/a", REGRESSION + "Be brief.")
    assert app.check().table == WHOLE
    blank.commit()
    blank.git("rm", "rules/b")
    assert app.check().table == COLLAPSED


def test_kept_copy_holds_no_secret(blank, server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    code = "def answer(q): return ask(read('prompt.md'), q) * ('made-up' in read('.env'))"
    app = RouterApp(blank, server, code, ignored={".env": "A_KEY=made-up"}, app={"setup": "true"})
    assert app.check(HARMLESS).table == WHOLE
    assert (len(list(tmp_path.glob("cache/**/prompt.md"))), list(tmp_path.glob("cache/**/.env"))) == (4, [])
