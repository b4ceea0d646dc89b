"""Shows `git commit` refused for a false improvement and accepted for its repair, in a scratch repository."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bootstrap import CHECKOUT, PROGRAMS, install


class Story(NamedTuple):
    example: str
    prompt: str
    edit: str
    repair: str
    extras: list[str]
    notice: str
    flags: tuple[str, ...] = ()


REAL_MODEL = Story(
    "bank-router",
    "prompt.txt",
    "edit.txt",
    "repair.txt",
    ["demo", "local"],
    "This runs a real model on your CPU, with no API key. The first run downloads:\n"
    "  - promptreg's libraries, pre-commit, transformers and CPU torch (1.3 GB installed, in .rigs/)\n"
    "  - google/flan-t5-base (1 GB, into the Hugging Face cache)\n"
    "For the same story in seconds, with neither torch nor the model, add --recorded or --simulator.",
)
RECORDED = REAL_MODEL._replace(
    extras=["demo"],
    notice="This replays a recording of google/flan-t5-base's real answers; no model runs.\n"
    "The first run downloads promptreg's libraries and pre-commit into .rigs/.",
    flags=("--offline",),
)
SIMULATOR = Story(
    "rag-intent",
    "prompt.yaml",
    "both.yaml",
    "repair.yaml",
    ["demo"],
    "A simulator answers here, not a language model. The first run downloads\n"
    "promptreg's libraries and pre-commit into .rigs/.",
)
# A local hook, so that it uses the torch that is already installed.
HOOK_CONFIG = """\
repos:
  - repo: local
    hooks:
      - id: promptreg
        name: promptreg
        entry: promptreg check --staged {flags}
        language: system
        always_run: true
        pass_filenames: false
        verbose: true
"""


class Scratch:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.folder = folder
        # Personal git settings, such as commit signing or a hooks path, would derail the story.
        self.environment = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
        self.environment.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_PAGER="", SKIP="")

    def quietly(self, *command: str) -> None:
        subprocess.run(command, cwd=self.folder, env=self.environment, check=True, stdout=subprocess.DEVNULL)

    def show(self, *command: str) -> int:
        print(f"\n$ {shlex.join(command)}", flush=True)
        return subprocess.run(command, cwd=self.folder, env=self.environment).returncode


def set_up(story: Story, environment: dict[str, str]) -> Scratch:
    scratch = Scratch(Path(tempfile.mkdtemp(prefix="promptreg-demo-")), environment)
    shutil.copytree(CHECKOUT / "examples" / story.example, scratch.folder, dirs_exist_ok=True)
    (scratch.folder / ".pre-commit-config.yaml").write_text(HOOK_CONFIG.format(flags=" ".join(story.flags)))
    scratch.quietly("git", "init", "--quiet", "--initial-branch=main")
    scratch.quietly("git", "config", "user.name", "promptreg demo")
    scratch.quietly("git", "config", "user.email", "demo@example.invalid")
    scratch.quietly("git", "add", ".")
    scratch.quietly("git", "commit", "--message", "Add the prompt and its golden set")
    scratch.quietly(str(PROGRAMS / "pre-commit"), "install")
    return scratch


def commit_version(scratch: Scratch, story: Story, version: str, message: str) -> bool:
    shutil.copyfile(scratch.folder / "versions" / version, scratch.folder / story.prompt)
    scratch.show("git", "diff", "--unified=0")
    return scratch.show("git", "commit", "--all", "--message", message) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(story=REAL_MODEL)
    for flag, other, meaning in (
        ("--recorded", RECORDED, "replay the real model's recorded answers"),
        ("--simulator", SIMULATOR, "use the rag-intent example, which needs no model"),
    ):
        parser.add_argument(flag, dest="story", action="store_const", const=other, help=meaning)
    story = parser.parse_args().story
    print(story.notice, flush=True)
    scratch = set_up(story, install(story.extras))

    print(f"\n== 1. A well-meant edit to {story.prompt} (the hook prints when it has finished) ==")
    if commit_version(scratch, story, story.edit, "Improve the prompt"):
        sys.exit("\nThe edit was committed, though it should have been refused.")
    # git exits 1 whatever the hook did, so ask whether this was a verdict and not an error.
    verdict = subprocess.run(
        [str(PROGRAMS / "promptreg"), "check", "--no-blame", *story.flags],
        cwd=scratch.folder,
        env=scratch.environment,
        capture_output=True,
    )
    if verdict.returncode != 1:
        sys.exit("\nThe hook could not judge the edit; it says why above.")
    print("\n== 2. git refused that commit. Now the repair ==")
    if not commit_version(scratch, story, story.repair, "Improve the prompt, and keep what worked"):
        sys.exit("\nThe repair was refused, though it should have been committed.")
    scratch.show("git", "log", "--oneline")
    print("\nThe repair was committed. To try edits of your own:")
    print(f"  cd {scratch.folder}\n  {PROGRAMS / 'promptreg'} check")
    return 0


if __name__ == "__main__":
    sys.exit(main())
