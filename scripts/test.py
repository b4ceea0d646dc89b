"""Sets up and runs the tests. With no argument, the quick ones. Other arguments go to pytest."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

from bootstrap import CHECKOUT, PYTHON, RIGS, install, install_checkout, pip

CONDA_PACKAGES = [
    "llama.cpp=*=cpu*",
    "act",
    "actionlint",
    "gitea",
    "git-lfs",
    *([] if shutil.which("npm") else ["nodejs"]),
]
FRAMEWORKS = [
    *("openai-agents>=0.28,<1", "pydantic-ai-slim[openai]>=2,<3", "anthropic<3", "fastapi", "uvicorn"),
    *("google-genai>=3,<4", "boto3", "ollama<1", "aiohttp"),
    *("langgraph>=1,<2", "langchain>=1,<2", "langchain-openai", "mcp"),
]
# Besides those of the TypeScript example.
NODE_PACKAGES = ["@ai-sdk/google@3", "openai@7", "ollama@0", "typescript@5"]
QUICK = "not (slow or model or server)"
GITHUB_DESCRIPTION = "@octokit/openapi@24.0.0"


def install_programs(name: str, packages: list[str]) -> Path:
    prefix = RIGS / name
    stamp = prefix / "installed"
    if not (stamp.exists() and stamp.read_text().split() == packages):
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if installer is None:
            sys.exit("This installs programs from conda-forge: put micromamba, mamba or conda on PATH.")
        print(f"Installing {', '.join(packages)} into {prefix} ...", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        source = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            [installer, "create", "--yes", "--quiet", "--prefix", prefix, *source, *packages], check=True
        )
        stamp.write_text("\n".join(packages))
    return prefix / "bin"


def install_python(version: str) -> str:
    python = str(install_programs(f"python-{version}", [f"python={version}", "pip"]) / "python")
    install_checkout(python, ["dotprompt", "test"])
    return python


def fetch_github_description(environment: dict[str, str]) -> str:
    target = RIGS / "api.github.com.json"
    if not target.exists():
        print(f"Fetching {GITHUB_DESCRIPTION} ...", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            command = ["npm", "pack", "--silent", GITHUB_DESCRIPTION]
            name = subprocess.check_output(command, cwd=folder, env=environment, encoding="utf-8").strip()
            with tarfile.open(os.path.join(folder, name)) as archive:
                member = archive.extractfile(f"package/generated/{target.name}")
                assert member
                target.write_bytes(member.read())
    return str(target)


def install_frameworks(environment: dict[str, str]) -> str:
    """In an environment of their own, as a user's application would have them."""
    folder, manifest = RIGS / "frameworks", CHECKOUT / "examples" / "typescript-agent" / "package.json"
    stamp, wanted = (
        folder / "installed",
        "\n".join([*FRAMEWORKS, *NODE_PACKAGES, manifest.read_text(encoding="utf-8")]),
    )
    if not (stamp.exists() and stamp.read_text(encoding="utf-8") == wanted):
        print(f"Installing application frameworks into {folder} ...", flush=True)
        venv.create(folder / "venv", with_pip=True, symlinks=True, clear=True)
        if (result := pip(str(folder / "venv" / "bin" / "python"), *FRAMEWORKS)).returncode:
            sys.exit(result.stderr)
        shutil.copy(manifest, folder)
        subprocess.run(
            ["npm", "install", "--silent", *NODE_PACKAGES], cwd=folder, env=environment, check=True
        )
        stamp.write_text(wanted, encoding="utf-8")
    return str(folder)


def install_browser(python: str) -> str:
    """Gives its path, or nothing for Playwright's own build."""
    if not shutil.which("chromium") and shutil.which("apt-get") and os.geteuid() == 0:
        print("Installing chromium with apt-get ...", flush=True)
        for words in (["update"], ["install", "--yes", "--no-install-recommends", "chromium"]):
            subprocess.run(["apt-get", "--quiet", *words], check=True, stdout=subprocess.DEVNULL)
    if not (path := shutil.which("chromium")):
        subprocess.run([python, "-m", "playwright", "install", "chromium"], check=True)
    return path or ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--all", action="store_true", help="also install real models and servers; skip none")
    choice.add_argument("--python", metavar="VERSION", help="use this Python, from conda-forge")
    arguments, for_pytest = parser.parse_known_args()
    if arguments.python:
        python, environment = install_python(arguments.python), dict(os.environ)
    else:
        extras = [
            "demo",
            "dotprompt",
            "test",
            "lint",
            *(["litellm", "local", "test-all"] if arguments.all else []),
        ]
        python, environment = PYTHON, install(extras)
    if arguments.all:
        environment["PATH"] += f"{os.pathsep}{install_programs('programs', CONDA_PACKAGES)}"
        # Apart from llama.cpp, whose libraries have the same names as Ollama's.
        environment["PATH"] += f"{os.pathsep}{install_programs('ollama', ['ollama=*=cpu*'])}"
        environment["PROMPTREG_TEST_OPENAPI"] = fetch_github_description(environment)
        environment["PROMPTREG_TEST_FRAMEWORKS"] = install_frameworks(environment)
        environment["PROMPTREG_TEST_CHROMIUM"] = install_browser(python)
        environment["PROMPTREG_TEST_FIREFOX"] = str(install_programs("firefox", ["firefox"]) / "firefox")
        environment["PROMPTREG_TEST_ALL"] = "1"
    elif not for_pytest:
        for_pytest = ["-m", QUICK]
    # The tests start thousands of processes, which would each compile the package again.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [
        python,
        "-m",
        "pytest",
        "--quiet",
        "--numprocesses=auto",
        "--maxprocesses=4",
        "--dist=loadgroup",
    ]
    return subprocess.run([*command, *for_pytest], cwd=CHECKOUT, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
