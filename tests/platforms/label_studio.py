"""Drives a real Label Studio: its own program, from the environment that `make test-label-studio` installs."""

import json
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.service.running import eventually
from tests.shared import ROOT

HOME = Path(os.environ.get("LABEL_STUDIO_ENVIRONMENT", ROOT / ".venv" / "label-studio"))
OWNER, PASSWORD = "owner@example.org", "a-password-for-tests"
# Django's own shell makes the accounts, and a personal token for each.
ACCOUNTS = """
from jwt_auth.models import LSAPIToken
from users.models import User
team = User.objects.get(email="{owner}").active_organization
for at in range({n}):
    user = User.objects.create_user(f"annotator{{at}}@example.org", "{password}", active_organization=team)
    team.add_user(user)
for user in User.objects.order_by("id"):
    print("TOKEN", LSAPIToken.for_user(user).get_full_jwt())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class LabelStudio:
    def __init__(self, folder, n_annotators):
        self.port, self.folder = free_port(), folder
        self.url = f"http://127.0.0.1:{self.port}"
        # It must report to nobody, and must reach the tests' own webhooks and backend on loopback.
        off = "COLLECT_ANALYTICS", "LATEST_VERSION_CHECK", "SSRF_PROTECTION_ENABLED", "ML_BLOCK_LOCAL_IP"
        self.environment = os.environ | dict.fromkeys(off, "false") | {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
        self.environment |= {"LABEL_STUDIO_BASE_DATA_DIR": str(folder), "FEATURE_FLAGS_OFFLINE": "true"}
        self.start()
        [manage] = HOME.glob("lib/*/site-packages/label_studio/manage.py")
        code = ACCOUNTS.format(owner=OWNER, password=PASSWORD, n=n_annotators)
        command = [HOME / "bin" / "python", manage, "shell", "-c", code]
        said = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=True).stdout
        self.tokens = [line.split()[1] for line in said.splitlines() if line.startswith("TOKEN ")]
        self.owner, *self.annotators = (User(self.url, token) for token in self.tokens)

    def start(self):
        words = (
            f"start --no-browser --internal-host 127.0.0.1 --port {self.port} --username {OWNER} --password {PASSWORD}"
        )
        with (self.folder / "log").open("ab") as log:
            command = [HOME / "bin" / "label-studio", *words.split()]
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/health", trust_env=False).is_success

        eventually(answers, 900)

    def kill(self):
        self.process.kill()
        self.process.wait()


class User:
    def __init__(self, url, token):
        self.client, self.token = httpx.Client(base_url=url, timeout=120, trust_env=False), token

    def __call__(self, method, path, content=None, **more):
        for _ in range(2):
            if (response := self.client.request(method, path, json=content, **more)).status_code != 401:
                break
            self.client.headers.pop("authorization", None)
            access = self.client.post("/api/token/refresh/", json={"refresh": self.token}).json()["access"]
            self.client.headers["authorization"] = f"Bearer {access}"
        assert response.is_success or response.status_code == 404, response.text[:2000]
        return json.loads(response.content or "null") if response.is_success else None

    def new_project(self, config, data, **settings):
        """Its id, and its tasks' ids."""
        number = self("POST", "/api/projects/", {"title": "simulated", "label_config": config, **settings})["id"]
        return number, self("POST", f"/api/projects/{number}/import?return_task_ids=true", data)["task_ids"]

    def annotate(self, task, **choices):
        return self("POST", f"/api/tasks/{task}/annotations/", {"result": results(**choices)})["id"]


def results(**choices):
    values = {name: {"choices": [said] if isinstance(said, str) else said} for name, said in choices.items()}
    return [
        {"from_name": name, "to_name": "image", "type": "choices", "value": value} for name, value in values.items()
    ]
