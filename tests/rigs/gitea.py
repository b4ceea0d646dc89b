"""A real Gitea on loopback."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from rigs.http import Reply, free_port, wait_until_up

SETTINGS = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
"""
NOBODY = 65534


class Gitea:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.login_header = f"Authorization: Basic {base64.b64encode(f'acme:{token}'.encode()).decode()}"

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        try:
            response = urllib.request.urlopen(
                urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
            )
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            text = response.read().decode()
        return Reply(
            response.status, json.loads(text) if "json" in response.headers.get_content_type() else text
        )


@contextmanager
def gitea_server():
    """With one user, `acme`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        port = free_port()
        Path(folder, "app.ini").write_text(SETTINGS.format(port=port))
        command = [shutil.copy(shutil.which("gitea"), folder), "-c", f"{folder}/app.ini"]
        options = {"cwd": folder, "env": {"GITEA_WORK_DIR": folder, "HOME": folder, "PATH": os.defpath}}
        if os.geteuid() == 0:  # Gitea runs only as an ordinary user
            for path in (folder, f"{folder}/app.ini"):
                os.chown(path, NOBODY, NOBODY)
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])

        def administer(words):
            return subprocess.check_output([*command, *words.split()], text=True, **options).strip()

        administer("migrate")
        account = f"--username acme --password {secrets.token_hex()} --email acme@example.invalid"
        administer(f"admin user create {account} --must-change-password=false")
        token = administer("admin user generate-access-token -u acme --scopes all --raw")
        with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options) as process:
            try:
                wait_until_up(f"http://127.0.0.1:{port}/api/healthz", process)
                yield Gitea(f"http://127.0.0.1:{port}", token)
            finally:
                process.kill()
