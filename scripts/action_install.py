"""Installs the action's own checkout into a private environment, and names its cache."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import sys
import venv
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
from bootstrap import CHECKOUT, TORCH, install_cpu_torch, pip

LOCKS = CHECKOUT / "scripts" / "locks"


def short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def install(folder: Path, extras: list[str]) -> Path:
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    python, stamp = str(programs / "python"), folder / "installed"

    def must(*arguments: str) -> None:
        if (result := pip(python, *arguments)).returncode:
            sys.exit(f"{result.stderr}\npromptreg could not be installed.")

    if not stamp.exists():  # a job may use the action once for each of its configs
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        for name in [f"action-{extra}" for extra in extras] or ["action"]:  # each lock is whole
            must("--require-hashes", "--no-deps", "--only-binary=:all:", "-r", str(LOCKS / f"{name}.txt"))
        if "local" in extras:
            install_cpu_torch(python)
            must(TORCH)
        must("--no-deps", "--no-build-isolation", str(CHECKOUT))
        stamp.touch()
    return programs / "promptreg"


def main(config: str, written_extras: str) -> None:
    extras = sorted(set(re.findall(r"[^\s,]+", written_extras.lower())))
    if not set(extras) <= {"aws", "dotprompt", "litellm", "local"}:
        sys.exit(
            f"The action's `extras` input takes `aws`, `dotprompt`, `litellm` and `local`, "
            f"not {written_extras!r}."
        )
    temporary = Path(os.environ["RUNNER_TEMP"])
    prefix = f"promptreg-{short_digest(config)}-"
    outputs = {
        "program": install(temporary / f"promptreg-{short_digest(repr([CHECKOUT, extras]))}", extras),
        "cache-folder": temporary / f"{prefix}answers",
        "cache-prefix": prefix,
        "cache-key": prefix + secrets.token_hex(8),  # a saved cache can never be changed, only succeeded
    }
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in outputs.items())


if __name__ == "__main__":
    main(*sys.argv[1:])
