"""The litellm provider, with the real library, against a fake Bedrock and a fake OpenAI."""

from importlib.util import find_spec

import pytest
from rigs import needs, toy_model
from rigs.http import Reply
from rigs.toy_model import FALSE_IMPROVEMENT

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("litellm")]
BEDROCK = {"provider": "litellm", "name": "bedrock/converse/anthropic.claude-3-5-haiku-20241022-v1:0"}


@pytest.fixture
def edited(project, monkeypatch):
    needs.unless(find_spec("litellm"), "needs LiteLLM: run scripts/test.py --all")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def make(**model):
        project.write(".gitignore", ".env\n")
        project.write(
            ".env",
            "AWS_ACCESS_KEY_ID=test-id\nAWS_SECRET_ACCESS_KEY=test\nAWS_REGION_NAME=us-east-1\nOPENAI_API_KEY=x",
        )
        project.configure(model=model)
        project.commit()
        project.write("prompt.md", FALSE_IMPROVEMENT)
        return project

    return make


def converse(call):
    texts = [call.body["system"][0]["text"], call.body["messages"][0]["content"][0]["text"]]
    message = {
        "role": "assistant",
        "content": [{"text": toy_model.route([{"content": text} for text in texts])}],
    }
    usage = {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12}
    return Reply(200, {"output": {"message": message}, "stopReason": "end_turn", "usage": usage})


def test_bedrock_requests_are_signed_and_judged(edited, server):
    server.intercept = converse
    result = edited(**BEDROCK, base_url=server.url).check()
    assert (result.verdict, result.suite["usage"]["candidate"]["input_tokens"]) == ("false_improvement", 140)
    assert server.calls[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=test-id/")


def test_refused_credentials_stop_the_run(edited, server):
    server.intercept = lambda call: Reply(
        403, {"message": "The security token included in the request is invalid."}
    )
    result = edited(**BEDROCK, base_url=server.url).check()
    assert (result.is_error, "security token" in result.err) == (True, True)


def test_streamed(edited):
    assert (
        edited(provider="litellm", name="openai/toy", params={"stream": True}).check().verdict
        == "false_improvement"
    )
