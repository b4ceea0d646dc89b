"""Runs tests/promptfoo_suite in promptfoo and, imported, in promptreg, and compares outcomes and requests.

promptfoo contacts its makers, so this runs only where loopback is the one interface:

    unshare --net sh -c 'ip link set lo up && python benchmarks/promptfoo_parity.py PATH/TO/promptfoo'
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from scratch import commit_all, promptreg_json, require_loopback_only

SUITE = Path(__file__).resolve().parents[1] / "tests" / "promptfoo_suite"
RECORDING = SUITE / "recording.json"
KEYS = {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
# `outcomes` has the description, the answer and the outcome of each case; `requests` each distinct body.
Results = dict[str, list[Any]]


def _comparable(value: Any) -> Any:
    """Anthropic's API takes a text and a list of one text block for the same, and does not stream unasked."""
    if isinstance(value, dict):
        return {
            key: _comparable(item) for key, item in sorted(value.items()) if (key, item) != ("stream", False)
        }
    if isinstance(value, list):
        is_text = len(value) == 1 and isinstance(value[0], dict) and value[0].keys() == {"type", "text"}
        return value[0]["text"] if is_text else list(map(_comparable, value))
    return value


def echo(body: dict[str, Any]) -> str:
    match = re.search("<<(.*)>>", _comparable(body)["messages"][-1]["content"], re.DOTALL)
    return match[1] if match else "nothing to repeat"


@contextmanager
def _server(bodies: list[Any]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(body := json.loads(self.rfile.read(int(self.headers["content-length"]))))
            reply = {  # in both protocols at once
                "choices": [{"message": {"content": echo(body)}, "finish_reason": "stop"}],
                "content": [{"type": "text", "text": echo(body)}],
                "usage": {"input_tokens": 1, "output_tokens": 1},
            }
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def place_suite(suite: Path, folder: Path, url: str) -> None:
    shutil.copytree(suite, folder)
    config = folder / "promptfooconfig.yaml"
    config.write_bytes(config.read_bytes().replace(b"http://127.0.0.1:9", url.encode()))


def results(outcomes: list[list[str]], bodies: list[Any]) -> Results:
    distinct = {json.dumps(_comparable(body)) for body in bodies}
    return {"outcomes": sorted(outcomes), "requests": list(map(json.loads, sorted(distinct)))}


def our_outcomes(folder: Path) -> list[list[str]]:
    commit_all(folder)
    command = [sys.executable, "-c", "from promptreg_action.cli.main import run; run()"]
    subprocess.run([*command, "import", "promptfoo", "promptfooconfig.yaml"], cwd=folder, check=True)
    suites = yaml.safe_load((folder / "promptreg.yaml").read_bytes())["suites"]
    outcomes = []
    for suite in promptreg_json(folder, "check", "--no-cache")["suites"]:
        golden = yaml.safe_load((folder / suites[suite["name"]]["golden"]).read_bytes())
        described = {case["id"]: case["description"] for case in golden}
        outcomes += [
            [described[case["id"]], case["candidate"]["output"], case["candidate"]["outcome"]]
            for case in suite["cases"]
        ]
    return outcomes


def _their_outcomes(program: str, folder: Path) -> tuple[str, list[list[str]]]:
    quiet = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
    environment = {**os.environ, **quiet, "PROMPTFOO_CONFIG_DIR": str(folder.with_name("home"))}
    output = folder.with_name("results.json")
    options = ["--no-cache", "--no-table", "--no-progress-bar", "--output", str(output)]
    subprocess.run(
        [program, "eval", *options], cwd=folder, env=environment, check=False
    )  # a failed test exits 100
    if not output.exists():
        sys.exit("promptfoo wrote no results; its own lines above say why")
    document = json.loads(output.read_bytes())
    return document["metadata"]["promptfooVersion"], [
        [
            row["testCase"]["description"],
            echo({"messages": _messages(row["prompt"]["raw"])}),  # its `output` is the transformed one
            ("pass", "fail", "error")[row["failureReason"]],
        ]
        for row in document["results"]["results"]
    ]


def _messages(prompt: str) -> Any:
    is_listed = prompt.lstrip().startswith(("[", "- role:"))
    parse = json.loads if prompt.lstrip().startswith("[") else yaml.safe_load
    return parse(prompt) if is_listed else [{"content": prompt}]


def _print_agreement(theirs: Results, ours: Results) -> bool:
    for kind in theirs:
        first, second = (Counter(map(json.dumps, each[kind])) for each in (theirs, ours))
        print(f"{kind}: {(first & second).total()} of promptfoo's {first.total()} are the same")
        for tool, extra in (("promptfoo", first - second), ("promptreg", second - first)):
            for line in extra:
                print(f"  only {tool}: {line}")
    print("promptfoo's outcomes:", dict(Counter(outcome for *_, outcome in theirs["outcomes"])))
    return theirs == ours


def _record(version: str, theirs: Results) -> None:
    label = f"A recording of promptfoo {version} on this suite, by benchmarks/promptfoo_parity.py --record"
    lists = (f'"{kind}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for kind, rows in theirs.items())
    RECORDING.write_bytes((f'{{"about": "{label}",\n' + ",\n".join(lists) + "}\n").encode())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("promptfoo", type=os.path.abspath, help="the path of the program")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--record", action="store_true", help=f"write promptfoo's results to {RECORDING.name}"
    )
    choice.add_argument("--suite", type=Path, default=SUITE, help="another folder, laid out alike")
    arguments = parser.parse_args()
    require_loopback_only()
    os.environ.update(KEYS)
    bodies: list[Any] = []
    with TemporaryDirectory() as scratch, _server(bodies) as url:
        place_suite(arguments.suite, folder := Path(scratch, "suite"), url)
        version, outcomes = _their_outcomes(arguments.promptfoo, folder)
        theirs = results(outcomes, bodies)
        bodies.clear()
        ours = results(our_outcomes(folder), bodies)
    if arguments.record:
        _record(version, theirs)
    print(f"promptfoo {version}")
    return 0 if _print_agreement(theirs, ours) else 1


if __name__ == "__main__":
    sys.exit(main())
