"""Sets up and runs the tests. Other arguments go to pytest."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile

from bootstrap import CHECKOUT, PYTHON, RIGS, install

CONDA_PACKAGES = [
    "llama.cpp=*=cpu*",
    "act",
    "actionlint",
    "gitea",
    *([] if shutil.which("npm") else ["nodejs"]),
]
GITHUB_DESCRIPTION = "@octokit/openapi@24.0.0"


def install_programs() -> str:
    prefix = RIGS / "programs"
    stamp = prefix / "installed"
    if not (stamp.exists() and stamp.read_text().split() == CONDA_PACKAGES):
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if installer is None:
            sys.exit("--all installs its servers from conda-forge: put micromamba, mamba or conda on PATH.")
        print(f"Installing {', '.join(CONDA_PACKAGES)} into {prefix} ...", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        source = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            [installer, "create", "--yes", "--quiet", "--prefix", prefix, *source, *CONDA_PACKAGES],
            check=True,
        )
        stamp.write_text("\n".join(CONDA_PACKAGES))
    return str(prefix / "bin")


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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--all", action="store_true", help="also install real models and servers, and skip none"
    )
    arguments, for_pytest = parser.parse_known_args()
    environment = install(
        ["demo", "dotprompt", "test", "lint", *(["local", "test-all"] if arguments.all else [])]
    )
    if arguments.all:
        environment["PATH"] += os.pathsep + install_programs()
        environment["PROMPTREG_TEST_OPENAPI"] = fetch_github_description(environment)
        environment["PROMPTREG_TEST_ALL"] = "1"
    command = [
        PYTHON,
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
