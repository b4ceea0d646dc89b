"""Checkouts that lack content, in a private repository that left no credentials behind."""

import pytest
from rigs import needs
from rigs.fake_github import TOKEN
from rigs.git_server import private_git_server
from rigs.project import Project
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT


@pytest.fixture
def judge(runner):
    with private_git_server(runner.origin.root, TOKEN) as (url, header):

        def run(*, sparse=False, **variables):
            def check_out(folder, sha):
                clone, signed_in = Project(folder).init(), ("-c", f"http.extraheader={header}")
                clone.git("remote", "add", "origin", f"{url}/shop.git")
                clone.git(*signed_in, "fetch", "--depth=1", *["--filter=blob:none"] * sparse, "origin", sha)
                if sparse:
                    clone.git("sparse-checkout", "set", "--no-cone", "/README.md")
                clone.git(*signed_in, "checkout", "--quiet", "--detach", sha)
                return clone

            runner.check_out = check_out
            runner.push(FALSE_IMPROVEMENT)
            return runner.pull_request(GITHUB_SERVER_URL=url, **variables)

        yield run


def test_sparse_checkout(judge):
    result = judge(sparse=True)
    assert (result.verdict, (result.clone.root / "prompt.md").exists()) == ("false_improvement", False)


def test_checkout_that_belongs_to_another_user_as_in_a_container(judge):
    assert judge(GIT_TEST_ASSUME_DIFFERENT_OWNER="1").verdict == "false_improvement"


@pytest.mark.server
def test_prompt_in_lfs_is_fetched(runner, judge):
    needs.program("git-lfs")
    runner.origin.git("lfs", "install", "--local")
    runner.origin.git("lfs", "track", "prompt.md")
    runner.origin.git("branch", "--force", "main", runner.push(BASELINE + "\n"))
    result = judge()
    assert (result.verdict, "git-lfs" in result.clone.read("prompt.md")) == ("false_improvement", True)


def test_lfs_pointer_whose_content_cannot_be_had_is_never_judged(project, server):
    project.write(
        "prompt.md", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 17\n"
    )
    result = project.check()
    assert (result.code, "prompt.md: the file is a Git LFS pointer" in result.text, server.calls) == (
        2,
        True,
        [],
    )
