"""Each side runs its own code, packages and submodules, and a change is skipped only if it cannot matter."""

import json
import os
import venv

import pytest
from rigs import needs
from rigs.project import Project

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import working_tree
from promptreg_action.sandbox import trees
from promptreg_action.sandbox.packages import changed_packages

pytestmark = pytest.mark.slow

LOOP = (
    "import json, sys\nfor r in map(json.loads, sys.stdin):\n"
    "    print(json.dumps({{'id': r['id'], 'output': {}}}), flush=True)"
)
PYTHON, COMMAND = (
    {"provider": "python", "name": "app.py:answer"},
    {"provider": "command", "name": "python loop.py"},
)


def project_with(folder, files, model=PYTHON, within="", **settings):
    project = Project(folder / "repo", model).init()
    project.write(f"{within}prompt.md", "Answer.")
    project.write_cases([{"query": query, "expected": "good"} for query in "ab"], f"{within}golden.jsonl")
    project.configure(f"{within}promptreg.yaml", **settings)
    for path, text in {".gitignore": "node_modules\n.venv\ndist\n__pycache__\n", **files}.items():
        project.write(path, text)
    project.commit()
    return project


def answering(expression):
    return {"app.py": f"import glob, os, pathlib, subprocess\ndef answer(request): return {expression}\n"}


def scores(result):
    return result.table["golden"]


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(
    "sees_it",
    [
        "os.path.exists('x' + '.md')",
        "pathlib.Path('x' + '.md').is_file()",
        "glob.glob('x*')",
        "subprocess.getoutput('ls').count('x' + '.md')",
    ],
)
def test_added_file_is_noticed_however_the_code_looks_for_it(tmp_path, sees_it, is_warm):
    project = project_with(tmp_path, answering(f"'bad' if {sees_it} else 'good'"))
    if is_warm:
        project.check("--all")
    project.write("x.md", "")
    assert scores(project.check()) == (2, 0)


def test_unread_file_runs_as_a_precaution_until_there_is_a_complete_record(tmp_path):
    project = project_with(tmp_path, answering("'good'"))
    project.write("notes/todo.txt", "a")
    result = project.check()
    assert (result.verdict, result.suite["calls"]["live"]) == ("pass", 2)
    assert "as a precaution: notes/todo.txt changed" in str(result.suite["notes"])
    project.write("notes/todo.txt", "b")
    assert project.check().verdict == "skipped"


@pytest.mark.parametrize(
    ("path", "verdict"),
    [
        *((path, "skipped") for path in ("bot/README.md", "bot/docs/a.md", "bot/web/a.css", "other/a.js")),
        *((path, "pass") for path in ("bot/a.txt", "libs/words/a.js", "libs/deeper/a.js")),
    ],
)
def test_what_counts_for_a_command(tmp_path, path, verdict):
    manifests = {"bot": ["@acme/words"], "libs/words": ["@acme/deeper"], "libs/deeper": [], "other": []}
    files = {
        f"{folder}/package.json": json.dumps(
            {"name": f"@acme/{folder.split('/')[-1]}", "dependencies": dict.fromkeys(needed, "*")}
        )
        for folder, needed in manifests.items()
    }
    project = project_with(
        tmp_path, {**files, "bot/loop.py": LOOP.format("'good'")}, COMMAND, "bot/", ignore=["web/**"]
    )
    project.check("--all", cwd="bot")
    project.write(path, "new")
    result = project.check(cwd="bot")
    assert (result.verdict, result.suite["calls"]["live"]) == (verdict, 2 * (verdict == "pass"))


@pytest.mark.parametrize(("folder", "is_warm"), [("'docs'", False), ("'do' + 'cs'", True)])
def test_documentation_counts_if_the_code_reads_it(tmp_path, folder, is_warm):
    reads = f"open({folder} + '/' + __import__('os').listdir({folder})[0]).read()"
    project = project_with(tmp_path, {"loop.py": LOOP.format(reads), "docs/a.md": "good"}, COMMAND)
    if is_warm:
        project.check("--all")
    project.write("docs/a.md", "bad")
    assert scores(project.check()) == (2, 0)


def test_change_cannot_ignore_its_own_edit(tmp_path):
    project = project_with(
        tmp_path,
        {"loop.py": LOOP.format("__import__('subprocess').getoutput('cat d*/a')"), "data/a": "good"},
        COMMAND,
    )
    project.write("data/a", "bad")
    project.configure(ignore=["data"])
    result = project.check()
    assert (scores(result), result.suite["loosened"][0]["text"]) == ((2, 0), "Now ignored: data.")


NODE_LOOP = (
    "require('readline').createInterface({input: process.stdin}).on('line', (line) =>"
    " console.log(JSON.stringify({id: JSON.parse(line).id, output: require('words')})));"
)


@pytest.fixture
def workspace(tmp_path):
    needs.program("node")
    files = {"loop.cjs": NODE_LOOP, "packages/words/index.js": "module.exports = 'good';"}
    project = project_with(tmp_path, files, {"provider": "command", "name": "node loop.cjs"})
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/words").symlink_to("../packages/words", target_is_directory=True)
    return project


def test_workspace_link_leads_to_each_sides_own_package(workspace):
    workspace.write("packages/words/index.js", "module.exports = 'bad';")
    assert scores(workspace.check()) == (2, 0)


def test_build_that_both_sides_share_is_inconclusive_until_there_is_a_setup(workspace):
    workspace.write("packages/words/package.json", '{"main": "dist/index.js"}')
    workspace.commit()
    for path in ("index.js", "dist/index.js"):
        workspace.write(f"packages/words/{path}", "module.exports = 'good'; // built")
    for _ in ("cold", "warm"):
        result = workspace.check()
        assert (result.verdict, "packages/words/dist/index.js" in result.suite["summary"]) == (
            "inconclusive",
            True,
        )
    workspace.write("packages/words/index.js", "module.exports = 'bad';")
    build = "mkdir -p node_modules/words && cp packages/words/index.js node_modules/words"
    workspace.configure(model={"setup": build})
    assert scores(workspace.check()) == (2, 0)
    assert (workspace.root / "node_modules/words").is_symlink()


def test_editable_install_under_a_command(tmp_path):
    files = {"loop.py": LOOP.format("__import__('words').WORD"), "src/words.py": "WORD = 'good'"}
    project = project_with(tmp_path, files, {"provider": "command", "name": ".venv/bin/python loop.py"})
    venv.create(project.root / ".venv")
    next(project.root.glob(".venv/lib/*/site-packages")).joinpath("own.pth").write_text(
        str(project.root / "src")
    )
    project.write("src/words.py", "WORD = 'bad'")
    assert scores(project.check()) == (2, 0)


def test_each_side_gets_its_own_commit_of_a_submodule(tmp_path):
    inner = Project(tmp_path / "inner").init()
    inner.write("word", "good")
    inner.commit()
    project = project_with(tmp_path, answering("open('shared/word').read()"))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "shared")
    project.commit()
    project.write("shared/word", "bad")
    Project(project.root / "shared").commit()
    result = project.check_with_blame()
    assert (scores(result), "The submodule shared changed" in str(result.suite["notes"])) == ((2, 0), True)
    project.git("add", "shared")
    hook = {"GIT_INDEX_FILE": str(project.root / ".git/index"), "GIT_DIR": str(project.root / ".git")}
    assert scores(
        project.run("promptreg", "check", "--staged", "--no-cache", "--format", "json", env=hook)
    ) == (2, 0)


@pytest.fixture
def bumped(tmp_path, monkeypatch):
    """The one installed version of a package is an environment variable here."""
    project = project_with(
        tmp_path, {**answering("os.environ['INSTALLED']"), "requirements.txt": "words==1\n"}
    )
    monkeypatch.setenv("INSTALLED", "good")

    def bump(now):
        monkeypatch.setenv("INSTALLED", now)
        project.write("requirements.txt", "words==2\n")
        return project.check()

    return project, bump


@pytest.mark.parametrize(("now", "verdict"), [("bad", "regression"), ("good", "pass")])
def test_after_a_bump_the_baseline_has_only_its_cached_answers(bumped, now, verdict):
    project, bump = bumped
    project.check("--all")
    assert bump(now).verdict == verdict


def test_bump_with_no_cache_is_inconclusive_and_points_to_setup(bumped):
    result = bumped[1]("good")
    assert (result.verdict, "give the suite a `setup` command" in str(result.suite["notes"])) == (
        "inconclusive",
        True,
    )


def test_setup_installs_each_sides_own_packages_once(tmp_path):
    record = tmp_path / "installs"
    site = "$(python -c 'import site; print(site.getsitepackages()[0])')"
    setup = f"echo >> {record} && cp requirements.txt {site}/words.py && mkdir -p {site}/words-1.dist-info"
    files = {**answering("__import__('words').words"), "requirements.txt": "words='good'"}
    project = project_with(tmp_path, files, {**PYTHON, "setup": setup})
    project.write("requirements.txt", "words='bad'")
    assert [scores(project.check("--no-cache")) for _ in range(2)] == [(2, 0), (2, 0)]
    assert record.read_text() == "\n\n"
    project.configure(model={"setup": "echo no such package >&2; exit 7"})
    assert (
        "`setup` exited with status 7 for working tree; it last printed: no such package"
        in project.check().text
    )


def test_kept_tree_is_cleaned_and_updated(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "FILES_WORTH_KEEPING", 1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    code = (
        "import os, pathlib\n"
        "found = sorted(f'{p} {p.read_text()}' for p in pathlib.Path().glob('d/**/*') if p.is_file())\n"
        "open('d/stray', 'w'), open('d/a', 'a').write('edited'), os.remove('d/b')\n"
        "def answer(request): return found"
    )
    project = project_with(
        tmp_path, {"app.py": code, "d/a": "1", "d/b": "2", "d/c/d": "3"}, {**PYTHON, "concurrency": 1}
    )
    project.check("--all")
    kept = min(tmp_path.glob("cache/promptreg/trees/*/files"))
    untouched = os.stat(kept / "prompt.md").st_ino
    project.git("rm", "-r", "d/c")
    project.write("d/c", "4")
    (case, _) = project.check("--no-cache").suite["cases"]
    assert json.loads(case["baseline"]["output"]) == ["d/a 1", "d/b 2", "d/c/d 3"]
    assert json.loads(case["candidate"]["output"]) == ["d/a 1", "d/b 2", "d/c 4"]
    assert os.stat(kept / "prompt.md").st_ino == untouched
    assert ("Removed 2 folders" in project.promptreg("cache", "prune").text, kept.exists()) == (True, False)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("requirements.txt", "# OWN\nLib_A[x] == VERSION \\\n  --hash=sha256:OWN\nNEW"),
        ("pyproject.toml", '[project]\nversion = "OWN"\ndependencies = ["lib-a>=VERSION", "NEW"]'),
        (
            "uv.lock",
            '[[package]]\nname = "lib-a"\nversion = "VERSION"\n'
            '[[package]]\nname = "me"\nversion = "OWN"\nsource = {editable = "."}',
        ),
        (
            "package.json",
            '{"dependencies": {"lib-a": "^VERSION", "NEW": "1"}, "devDependencies": {"lint": "OWN"}}',
        ),
        (
            "package-lock.json",
            '{"packages": {"": {"version": "OWN"}, "node_modules/lib-a": {"version": "VERSION"}}}',
        ),
        ("yarn.lock", '# OWN\n"lib-a@^1":\n  version "VERSION"\n\nNEW@1:\n  version "1"'),
        ("pnpm-lock.yaml", "# OWN\npackages:\n  lib-a@VERSION:\n    x: y\n  '@s/NEW@1.0.0':"),
    ],
)
def test_only_another_version_of_a_package_counts_as_a_bump(blank, name, template):
    def with_text(version, own, new):
        text = template.replace("VERSION", version).replace("OWN", own).replace("NEW", new)
        return working_tree(Repository(blank.root)).with_overlay({name: text.encode()})

    old = with_text("1.0", "3", "left")
    assert changed_packages(old, with_text("1.0", "4", "added"), name) == []
    assert changed_packages(old, with_text("2.0", "3", "left"), name) == ["lib-a"]
    assert changed_packages(old, old.with_overlay({name: b"\xff{["}), name) == []
