"""HEAD is worked out from the index, and must equal git's own listing whatever the index holds."""

import pytest

from promptreg_action.change import snapshot
from promptreg_action.change.change import uncommitted
from promptreg_action.change.repository import Repository

CONFLICTS = """
git switch -qc theirs; echo 1 | tee edited added > deleted; git rm -q empty; git add .; git commit -qm theirs
git switch -q main; echo 2 | tee edited added > empty; git rm -q deleted; git add .; git commit -qm ours
! git merge theirs
"""


@pytest.mark.parametrize(
    "commands",
    [
        "echo 1 > edited; git add edited; echo 2 > edited",
        "git rm -q deleted; git rm -q --cached edited",
        "git mv edited moved; chmod +x deleted; git add deleted",
        "echo 1 > added; git add -N added",
        "git rm -q --cached edited empty; git add -N edited empty",
        "rm edited; mkdir edited; echo 1 > edited/file; ln -sf empty deleted; git add .",
        "git sparse-checkout set --sparse-index nothing",
        CONFLICTS,
    ],
)
def test_baseline_of_the_working_tree_is_head(blank, commands):
    for name, text in {"edited": "a", "deleted": "b", "empty": "", "folder/file": "c"}.items():
        blank.write(name, text)
    blank.commit()
    assert blank.run("bash", "-ec", commands).code == 0
    repo = Repository(blank.root)
    head = snapshot.at_commit(repo, repo.find_commit("HEAD"))
    assert dict(uncommitted(repo, staged=False).baseline.entries) == dict(head.entries)
