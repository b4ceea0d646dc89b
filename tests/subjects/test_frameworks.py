"""Applications on the OpenAI Agents SDK, pydantic-ai, the Anthropic SDK and the Vercel AI SDK."""

import os

import pytest
from rigs import needs
from rigs.llama import chat_model_folder
from rigs.sealed import run_sealed


@pytest.mark.server
@pytest.mark.model
def test_applications_are_gated_with_no_way_out(tmp_path):
    needs.unless(
        os.environ.get("PROMPTREG_TEST_FRAMEWORKS"), "needs the frameworks: run scripts/test.py --all"
    )
    needs.local_models()
    needs.program("llama-server")
    chat_model_folder()  # while there is a network
    run_sealed("frameworks_story.py", tmp_path / "story", {"HF_HUB_OFFLINE": "1"})
