import os
import signal
from pathlib import Path

import pytest
from rigs import needs
from rigs.actions_job import Runner
from rigs.fake_github import FakeGitHub
from rigs.fake_model import FakeModel
from rigs.project import SCRIPTS, Project

from promptreg_action.change import remote
from promptreg_action.providers import client

_INHERITED = (
    "GIT_",
    "GITHUB_",
    "PRE_COMMIT",
    "OPENAI_",
    *("ANTHROPIC_", "AZURE_", "AWS_", "GEMINI_", "GOOGLE_", "OLLAMA_", "VERTEXAI_"),
    "SKIP",
    "CI",
    "COLUMNS",
    "FORCE_COLOR",
)
_OURS = ("PROMPTREG_CACHE_DIR", "PROMPTREG_PYTHON", "NO_COLOR")


@pytest.fixture(autouse=True, scope="session")
def isolated_environment(tmp_path_factory):
    """No personal git settings and no real key can reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(_INHERITED + _OURS)]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        patch.setenv("PATH", str(SCRIPTS), prepend=os.pathsep)
        patch.setenv("COLUMNS", "80")
        # Trees that are kept between runs go to a folder of their own. Downloads stay where they are.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        for name, folder in {"HF_HOME": "huggingface", "PIP_CACHE_DIR": "pip"}.items():
            patch.setenv(name, os.environ.get(name, str(cache / folder)))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(client, "FIRST_BACKOFF", 0.001)
        patch.setattr(remote, "SECONDS_BEFORE_LAST_TRY", 0)
        yield


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell's background job ignores Ctrl-C, and every process that a test starts would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def server():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def blank(tmp_path, server):
    """A repository with no commit."""
    return Project(
        tmp_path / "repo", {"provider": "openai", "name": "toy", "base_url": f"{server.url}/v1"}
    ).init()


@pytest.fixture
def project(blank):
    """A repository with the toy router's baseline committed."""
    blank.write_router()
    blank.commit("baseline")
    return blank


@pytest.fixture
def github():
    with FakeGitHub() as fake:
        yield fake
    assert fake.errors == []


@pytest.fixture
def runner(project, github, tmp_path):
    return Runner(project, github, tmp_path / "runner")


@pytest.fixture(scope="module")
def playwright():
    needs.unless("PROMPTREG_TEST_CHROMIUM" in os.environ, "needs Chromium: run scripts/test.py --all")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def browser(playwright):
    # No other name resolves, so the browser reaches nothing of its own accord.
    options = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]
    return playwright.chromium.launch(
        executable_path=os.environ["PROMPTREG_TEST_CHROMIUM"] or None, args=options
    )
