"""Skips a test whose model, server or data is absent, unless the run may skip nothing."""

import os
import shutil
from importlib.util import find_spec

import pytest

from rigs.project import CHECKOUT


def unless(present, reason):
    if not present:
        (pytest.fail if os.environ.get("PROMPTREG_TEST_ALL") else pytest.skip)(reason)


def local_models():
    unless(find_spec("torch") and find_spec("gguf"), "needs real models: run scripts/test.py --all")


def program(name):
    unless(shutil.which(name), f"needs the program {name}: run scripts/test.py --all")
    return shutil.which(name)


def outside_data(name):
    folder = CHECKOUT.parent / "shared" / "data" / name
    # Not ours to ship, so even a full run goes on without it, except in CI.
    if not folder.is_dir():
        (pytest.fail if os.environ.get("PROMPTREG_TEST_DATA") else pytest.skip)(
            f"needs ../shared/data/{name}"
        )
    return folder
