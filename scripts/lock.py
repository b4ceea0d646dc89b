"""Rewrites the action's lock files from pyproject.toml. Needs uv on PATH."""

from __future__ import annotations

import re
import subprocess

from bootstrap import CHECKOUT, TORCH

# torch's builds come from two indexes, so the action pins it by version alone.
_WITH_TORCH = re.compile(r"(torch|triton|nvidia-[\w-]+|cuda-[\w-]+)==")
_OPTIONS = "--quiet --universal --python-version=3.10 --generate-hashes --no-header --no-annotate"

for name, extra, more in (
    ("action", [], ""),
    ("action-aws", ["--extra=aws"], ""),
    ("action-dotprompt", ["--extra=dotprompt"], ""),
    ("action-litellm", ["--extra=litellm"], ""),
    ("action-local", ["--extra=local"], TORCH),
):
    command = ["uv", "pip", "compile", *_OPTIONS.split(), *extra, "pyproject.toml", "-"]
    pinned = subprocess.check_output(command, cwd=CHECKOUT, input=f"hatchling\n{more}", encoding="utf-8")
    kept = [entry for entry in re.split(r"(?m)^(?=\w)", pinned) if not _WITH_TORCH.match(entry)]
    lock = CHECKOUT / "scripts" / "locks" / f"{name}.txt"
    lock.write_text("".join(["# Written by scripts/lock.py.\n", *kept]), encoding="utf-8")
