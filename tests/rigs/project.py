"""A scratch git repository, and promptreg run in it."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import yaml

from promptreg_action.cli.main import main
from rigs import toy_model

CHECKOUT = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        """Everything printed, with line wrapping undone."""
        return " ".join(f"{self.out} {self.err}".split())

    @property
    def report(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def is_error(self):
        """Whether the exit code is 2 and the JSON holds an error in place of a verdict."""
        return self.code == 2 and "error" in self.report and "verdict" not in self.report

    @property
    def verdict(self):
        return self.report["verdict"]

    @property
    def suite(self):
        (suite,) = self.report["suites"]
        return suite

    @property
    def table(self):
        return table_of(self.suite)

    def case(self, name):
        return next(case for case in self.suite["cases"] if case["id"] == name)


def table_of(suite):
    return {row["name"]: (row["baseline"], row["candidate"]) for row in suite["categories"]}


class Project:
    def __init__(self, root, model=None):
        self.root = Path(root)
        self.model = model

    def init(self, *options):
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main", *options)
        return self

    def run(self, *command, env=None):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def start(self, *arguments, env=None):
        """promptreg in a process group of its own, as a shell starts it."""
        return subprocess.Popen(
            ["promptreg", *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def git(self, *arguments):
        result = self.run("git", *arguments)
        assert result.code == 0, result.text
        return result.out.strip()

    def write(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def commit(self, message="change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-verify", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def suite(self, **settings):
        model = {**self.model, **settings.pop("model", {})}
        model = {key: value for key, value in model.items() if value is not None}
        return {"prompt": "prompt.md", "golden": "golden.jsonl", "model": model, **settings}

    def configure(self, path="promptreg.yaml", **settings):
        self.write_suites({"router": self.suite(**settings)}, path)

    def write_suites(self, suites, path="promptreg.yaml"):
        self.write(path, yaml.safe_dump({"suites": suites}, sort_keys=False, allow_unicode=True))

    def write_cases(self, cases, path="golden.jsonl"):
        self.write(path, "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases))

    def write_router(self, folder="", **settings):
        self.write(f"{folder}prompt.md", toy_model.BASELINE)
        self.write_cases(toy_model.cases(), f"{folder}golden.jsonl")
        self.configure(f"{folder}promptreg.yaml", **settings)

    def promptreg(self, *arguments, cwd="."):
        """Runs in this process, which spares each test the imports."""
        out, err, before = io.StringIO(), io.StringIO(), Path.cwd()
        os.chdir(self.root / cwd)
        try:
            with redirect_stdout(out), redirect_stderr(err):
                code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        finally:
            os.chdir(before)
        return Result(code, out.getvalue(), err.getvalue())

    def check(self, *arguments, **options):
        return self.promptreg("check", "--format", "json", "--no-blame", *arguments, **options)

    def check_with_blame(self, *arguments):
        return self.promptreg("check", "--format", "json", *arguments)


def result_of(process):
    out, err = process.communicate(timeout=300)
    return Result(process.returncode, out, err)


def release_repository(folder):
    """This checkout as it is on disk, committed in a repository of its own."""
    for path in Project(CHECKOUT).git("ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (CHECKOUT / path).is_file():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / path, folder / path)
    release = Project(folder).init()
    release.commit("release")
    return release


def passed_by_version(comparisons):
    """For each category, the cases that the first version passed, and then each of the others."""
    tables = [table_of(report["suites"][0]) for report in comparisons]
    return {name: [first, *(table[name][1] for table in tables)] for name, (first, _) in tables[0].items()}
