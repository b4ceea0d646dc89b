"""Applications on real frameworks, and on each vendor's own SDK."""

import os

import pytest
from rigs import needs
from rigs.llama import chat_model_folder
from rigs.sealed import run_sealed


@pytest.mark.server
@pytest.mark.model
@pytest.mark.parametrize(
    ("story", "server"), [("frameworks", "llama-server"), ("vendors", "ollama"), ("conversations", "node")]
)
def test_applications_are_gated_with_no_way_out(story, server, tmp_path):
    needs.unless(
        os.environ.get("PROMPTREG_TEST_FRAMEWORKS"), "needs the frameworks: run scripts/test.py --all"
    )
    needs.local_models()
    needs.program(server)
    chat_model_folder()  # while there is a network
    run_sealed(f"{story}_story.py", tmp_path / "story", {"HF_HUB_OFFLINE": "1"})
