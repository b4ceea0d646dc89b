"""Runs a workflow under act. Fakes stand in for the official actions, which cannot be fetched."""

import json
import re
import sys

import yaml

from rigs.project import Project


def _fake_action(project, path, inputs, script, outputs=()):
    step = {
        "id": "step",
        "shell": "bash",
        "run": script,
        "env": {f"IN_{name.replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in inputs},
    }
    action = {
        "name": "fake",
        "description": "fake",
        "inputs": {name: {"description": name} for name in inputs},
        "outputs": {
            name: {"description": name, "value": f"${{{{ steps.step.outputs.{name} }}}}"} for name in outputs
        },
        "runs": {"using": "composite", "steps": [step]},
    }
    project.write(f"{path}/action.yml", yaml.safe_dump(action))


def local_actions(folder, release):
    """The options that map each action to a folder."""
    fakes, shelf = Project(folder), folder / "saved-caches"
    shelf.mkdir(parents=True)
    script = f"echo python-path={sys.executable} >> $GITHUB_OUTPUT"
    _fake_action(fakes, "setup-python", ["python-version", "update-environment"], script, ["python-path"])
    # As the real one: the newest entry with the prefix is restored, and a key can be saved only once.
    newest = f'$(ls -dt "{shelf}/$IN_restore_keys"* 2>/dev/null | head -1)'
    script = f'saved={newest} || true; [ -z "$saved" ] || cp -rT "$saved" "$IN_path"'
    _fake_action(fakes, "cache/restore", ["path", "key", "restore-keys"], script)
    script = f'[ ! -d "$IN_path" ] || {{ mkdir "{shelf}/$IN_key" && mv "$IN_path"/* "{shelf}/$IN_key"; }}'
    _fake_action(fakes, "cache/save", ["path", "key"], script)
    _fake_action(fakes, "upload-artifact", ["name", "path", "archive", "overwrite"], 'test -f "$IN_path"')
    pins = set(re.findall(r"uses: actions/([\w-]+)[\w/]*@(\w+)", release.read("action.yml")))
    mappings = [f"actions/{name}@{pin}={folder / name}" for name, pin in pins]
    mappings.append(f"OWNER/promptreg-action@COMMIT={release.root}")
    return [word for mapping in mappings for word in ("--local-repository", mapping)]


def act(checkout, gitea, event, *options):
    """Gives the exit code and the log."""
    beside = checkout.root.parent
    (beside / "event.json").write_text(json.dumps(event))
    variables = {
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_SERVER_URL": gitea.url,
        "GITHUB_API_URL": f"{gitea.url}/api/v1",
    }
    return checkout.run(
        *[
            "act",
            "pull_request",
            "--eventpath",
            beside / "event.json",
            "--secret",
            f"GITHUB_TOKEN={gitea.token}",
        ],
        *["--platform", "ubuntu-latest=-self-hosted", "--no-cache-server", "--container-daemon-socket", "-"],
        *(word for name, value in variables.items() for word in ("--env", f"{name}={value}")),
        *options,
        env={"ACT_DISABLE_VERSION_CHECK": "1", "XDG_CACHE_HOME": str(beside), "XDG_CONFIG_HOME": str(beside)},
    )
