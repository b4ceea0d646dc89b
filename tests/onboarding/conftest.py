import pytest
import yaml
from promptfoo_parity import echo
from rigs.promptfoo import case


@pytest.fixture
def imported(blank, server):
    """Writes a config with these keys, and imports it."""
    server.intercept = lambda call: echo(call.body)

    def run(*options, source="promptfooconfig.yaml", cwd=".", **keys):
        config = {
            "prompts": ["Say <<{{reply}}>>"],
            "providers": [{"id": "openai:echo", "config": {"apiBaseUrl": f"{server.url}/v1"}}],
            "tests": [case()],
            **keys,
        }
        blank.write(f"{cwd}/{source}", yaml.safe_dump(config, sort_keys=False))
        return blank.promptreg("import", "promptfoo", source, *options, cwd=cwd)

    return run
