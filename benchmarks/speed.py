"""Times promptreg and its peers on the same work, against a simulated server. See docs/speed.md."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scratch import commit_all, require_loopback_only

HERE = Path(__file__).parent
CONCURRENCY = 32
LABELS = ("fraud", "billing", "cards", "login", "transfer", "loans", "limits", "other")
RULES = "".join(
    f"- Answer {label} when the message is mostly about {label} in any way.\n" for label in LABELS
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path, port: int) -> None:
        self.arguments, self.scratch, self.url = arguments, scratch, f"http://127.0.0.1:{port}/v1"
        self.promptreg = str(Path(arguments.python).with_name("promptreg"))

    def project(self, size: int, latency: int = 0, rules: str = RULES) -> Path:
        """Make a suite whose prompt is edited. A fifth of the cases fail under both versions."""
        folder, model = Path(tempfile.mkdtemp(dir=self.scratch)), f"{latency}ms"
        cases = [
            {
                "id": f"case-{n}",
                "category": (label := LABELS[n % len(LABELS)]),
                "query": f"Hello, this is message number {n}, which is about {label if n % 5 else 'nothing'}",
                "expected": label,
            }
            for n in range(size)
        ]
        tests = [
            {"vars": {"query": c["query"]}, "assert": [{"type": "equals", "value": c["expected"]}]}
            for c in cases
        ]
        ours = {"provider": "openai", "name": model, "base_url": self.url, "concurrency": CONCURRENCY}
        theirs = {"id": f"openai:chat:{model}", "config": {"apiBaseUrl": self.url, "apiKey": "none"}}
        suite = {"prompt": "prompt.txt", "golden": "golden.jsonl", "model": ours}
        peer = {"prompts": ["file://before.txt", "file://prompt.txt"], "providers": [theirs], "tests": tests}
        for name, text in {
            "golden.jsonl": "".join(f"{json.dumps(case)}\n" for case in cases),
            "promptreg.yaml": json.dumps({"suites": {"router": suite}}),
            "promptfooconfig.json": json.dumps(peer),
            **dict.fromkeys(("before.txt", "prompt.txt"), f"Route it.\n{rules}Message: {{{{ query }}}}"),
        }.items():
            (folder / name).write_text(text)
        commit_all(folder)
        (folder / "prompt.txt").write_text(f"Route it, please.\n{rules}Message: {{{{ query }}}}")
        return folder

    def run(self, command: Sequence[str], folder: Path, calls: int, exit_code: int = 0) -> Cost:
        """A run that made other calls than it should, or failed, is no measurement."""
        environment = {
            **os.environ,
            **{f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")},
            "PROMPTFOO_CONFIG_DIR": str(folder / ".git" / "promptfoo"),
            "XDG_CACHE_HOME": str(self.scratch / "cache"),
        }
        before, began = self.served(), time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        cost = Cost(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6)
        found = os.waitstatus_to_exitcode(status), self.served() - before
        if found != (exit_code, calls):
            sys.exit(f"{command}: exit code and calls are {found}, not {exit_code, calls}")
        return cost

    def served(self) -> int:
        with urllib.request.urlopen(self.url) as reply:
            return int(json.load(reply)["served"])

    def ours(self, folder: Path, calls: int) -> Cost:
        if calls:
            shutil.rmtree(folder / ".git" / "promptreg", ignore_errors=True)
        return self.run([self.promptreg, "check"], folder, calls)

    def promptfoo(self, folder: Path, calls: int) -> Cost:
        if calls:
            shutil.rmtree(folder / ".git" / "promptfoo", ignore_errors=True)
        fastest = ("--no-write", "--no-table", "--no-progress-bar", "-j", str(CONCURRENCY))
        return self.run([self.arguments.promptfoo, "eval", *fastest], folder, calls, exit_code=100)

    def pydantic_evals(self, folder: Path, calls: int) -> Cost:
        script = str(HERE / "peer_pydantic_evals.py")
        return self.run([self.arguments.pydantic_evals, script, self.url, "0ms"], folder, calls)

    def medians(self, *runs: Callable[[], Cost], times: int = 1) -> list[Cost]:
        """In turns, so that a slow moment of the machine falls on all alike."""
        rounds = [[run() for run in runs] for _ in range(self.arguments.rounds * times)]
        return [
            Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)
        ]


def show(work: str, ours: float, other: str, theirs: float, unit: str = "s") -> None:
    ratios = f"{ours / theirs:.3f} of it; {theirs / ours:.2f} times better"
    print(f"{work}: {ours:.3f} {unit}; {other} {theirs:.3f} {unit}; {ratios}", flush=True)


def write_modules(folder: Path, count: int) -> None:
    for n in range(count):
        (folder / f"src/{n // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"src/{n // 100}/module_{n}.py").write_text(f"NUMBER = {n}\n")


def untouched(bench: Bench) -> None:
    folder = bench.project(10_000)
    write_modules(folder, 20_000)
    commit_all(folder)
    (folder / "src/0/module_0.py").write_text("NUMBER = -1\n")
    subprocess.run(["git", "add", "src/0"], cwd=folder, check=True)
    hook, imports = [bench.promptreg, "check", "--staged"], [bench.arguments.python, "-c", "import git, yaml"]
    first = bench.run(hook, folder, 0)
    ours, theirs = bench.medians(
        lambda: bench.run(hook, folder, 0), lambda: bench.run(imports, folder, 0), times=5
    )
    show("no suite touched", ours.seconds, "import git, yaml", theirs.seconds)
    show("no suite touched, first run in a clone", first.seconds, "import git, yaml", theirs.seconds)


def cached(bench: Bench) -> None:
    for size in (40, 1000):
        folder = bench.project(size)
        runs = bench.ours, bench.promptfoo
        cold = [run(folder, 2 * size) for run in runs]
        warm = bench.medians(*(partial(run, folder, 0) for run in runs))
        show(f"{size} cases, cached", warm[0].seconds, "promptfoo", warm[1].seconds)
        for state, (ours, theirs) in (("cached", warm), ("uncached", cold)) if size == 1000 else ():
            show(f"{size} cases, {state}, peak memory", ours.megabytes, "promptfoo", theirs.megabytes, "MB")


def uncached(bench: Bench) -> None:
    folder = bench.project(1000)
    ours, theirs = bench.medians(*(partial(run, folder, 2000) for run in (bench.ours, bench.pydantic_evals)))
    show("1000 cases, uncached, instant", ours.seconds, "pydantic-evals", theirs.seconds)


def slow_server(bench: Bench) -> None:
    (ours,) = bench.medians(partial(bench.ours, bench.project(1000, latency=200), 2000))
    show("1000 cases, uncached, 200 ms", ours.seconds, "the ideal", 2000 * 0.2 / CONCURRENCY)


def scale(bench: Bench) -> None:
    folders = {size: bench.project(size) for size in (10_000, 1000)}
    for state, calls in (("uncached", 2), ("cached", 0)):
        large, small = bench.medians(*(partial(bench.ours, f, size * calls) for size, f in folders.items()))
        show(f"10000 cases, {state}, in {large.megabytes:.0f} MB", large.seconds, "1000 cases", small.seconds)


def large_prompt(bench: Bench) -> None:
    rules = "".join(
        f"Rule {n}: when the \u201ccustomer\u201d writes about topic {n}, be brief.\n" for n in range(2000)
    )
    layouts = {
        "1 KB": rules[:1000],
        "100 KB": rules[:100_000],
        "100 KB, query first": f"{{{{ query }}}}\n{rules[:100_000]}",
    }
    folders = [bench.project(5000, rules=text) for text in layouts.values()]
    for folder in folders:
        bench.ours(folder, 10_000)
    small, *large = bench.medians(*(partial(bench.ours, folder, 0) for folder in folders))
    for name, cost in zip(list(layouts)[1:], large, strict=True):
        show(f"5000 cases, cached, {name}", cost.seconds, "1 KB", small.seconds)


def proxy(bench: Bench) -> None:
    def measured() -> list[float]:
        folder = Path(tempfile.mkdtemp(dir=bench.scratch))
        shutil.copy(HERE / "timed_application.py", folder)
        app = {"run": f"{sys.executable} timed_application.py {bench.url}", "upstream": bench.url}
        suites = {"timed": {"app": app, "golden": "golden.json"}}
        (folder / "golden.json").write_text(json.dumps([{"query": "Go", "expected_patterns": [","]}]))
        (folder / "promptreg.yaml").write_text(json.dumps({"suites": suites}))
        commit_all(folder)
        report = subprocess.check_output([bench.promptreg, "check", "--all", "--format", "json"], cwd=folder)
        return list(json.loads(json.loads(report)["suites"][0]["cases"][0]["candidate"]["output"]))

    rounds = [measured() for _ in range(bench.arguments.rounds)]
    direct, proxied = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    show("an uncached call through the proxy", proxied, "direct", direct, "ms")


def application(bench: Bench) -> None:
    """Needs --second-release."""
    app = {"start": f"{sys.executable} stateless_server.py", "url": "http://127.0.0.1:{port}/"}
    suite = {
        "app": {**app, "body": {"message": "{{ query }}"}, "upstream": bench.url},
        "golden": "golden.jsonl",
    }
    runs = []
    for program in (bench.promptreg, bench.arguments.second_release):
        folder = bench.project(400)
        write_modules(folder, bench.arguments.modules)
        shutil.copy(HERE / "stateless_server.py", folder)
        (folder / "promptreg.yaml").write_text(json.dumps({"suites": {"router": suite}}))
        commit_all(folder)
        (folder / "prompt.txt").write_text(f"Route it now.\n{RULES}Message: {{{{ query }}}}")
        bench.run([program, "check"], folder, 800)
        runs.append(partial(bench.run, [program, "check"], folder, 0))
    ours, theirs = bench.medians(*runs)
    show("a stateless server with 400 cached cases", ours.seconds, "the second release", theirs.seconds)


def large_tree(bench: Bench) -> None:
    folder = bench.project(40)
    write_modules(folder, 200_000)
    suite = {
        "prompt": "prompt.txt",
        "golden": "golden.jsonl",
        "model": {"provider": "python", "name": "app.py:f"},
    }
    (folder / "promptreg.yaml").write_text(json.dumps({"suites": {"router": suite}}))
    (folder / "app.py").write_text("def f(request): return request['vars']['query'].split()[-1]")
    commit_all(folder)
    for state in ("first run", "after another edit", "after a third"):
        (folder / "prompt.txt").write_text(f"Route it ({state}): {{{{ query }}}}")
        seconds = bench.run([bench.promptreg, "check"], folder, 0).seconds
        print(f"200,000 files and a python provider, {state}: {seconds:.1f} s", flush=True)


def page(bench: Bench) -> None:
    """Needs Playwright and Chromium."""
    from playwright.sync_api import sync_playwright

    bench.ours(folder := bench.project(10_000), 20_000)
    file = folder / ".git" / "promptreg" / "last-run.html"
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for action, act in (
            ("opens", partial(tab.goto, file.as_uri())),
            ("searches", partial(tab.fill, "input", "number 9999")),
        ):
            began = time.perf_counter()
            act()
            tab.wait_for_selector(".cases b")
            print(f"the page of 10000 cases {action} in {time.perf_counter() - began:.2f} s", flush=True)


def install(bench: Bench) -> None:
    (packages,) = Path(bench.arguments.python).parents[1].glob("lib/*/site-packages")
    own = (
        each
        for each in packages.iterdir()
        if not each.name.startswith(("pip", "setuptools", "pkg_resources"))
    )
    size = sum(file.stat().st_size for each in own for file in (each, *each.rglob("*")) if file.is_file())
    print(f"the default install, with its bytecode: {size / 1e6:.1f} MB")


def main() -> None:
    in_order = (
        untouched,
        cached,
        uncached,
        slow_server,
        scale,
        large_prompt,
        proxy,
        application,
        large_tree,
        page,
        install,
    )
    parts = {part.__name__: part for part in in_order}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="of an environment that has only promptreg")
    parser.add_argument("--promptfoo", help="its program")
    parser.add_argument("--pydantic-evals", help="the Python that has it, and openai")
    parser.add_argument("--second-release", help="the promptreg program of commit b780b10")
    parser.add_argument(
        "--modules", type=int, default=200, help="further files in the application's repository"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    arguments = parser.parse_args()
    require_loopback_only()
    command = [sys.executable, str(HERE / "instant_server.py")]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        assert server.stdout
        bench = Bench(arguments, Path(scratch), int(server.stdout.readline()))
        for name in arguments.only:
            parts[name](bench)


if __name__ == "__main__":
    main()
