"""The relay under test: the binary that HOLMES_RELAY_BIN names, or the debug build."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import requests
import yaml

from harness.alerts import Alert, webhook_body
from harness.process import REPOSITORY, Service, free_port, status_of, wait_for

BINARY = Path(os.environ.get("HOLMES_RELAY_BIN", REPOSITORY / "target/debug/holmes-relay"))

SWITCH_CONFIGMAP = {"file": None, "configmap": "holmes/holmes-react-switch"}


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` laid over `base` at every depth, where None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


class Relay(Service):
    """`holmes-relay serve`, by default with a file switch that is on and no `grouping` waits."""

    def __init__(
        self, folder: Path, config: Mapping[str, Any], env: Mapping[str, str] | None = None
    ) -> None:
        listen, admin = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.url, self.admin_url = f"http://{listen}", f"http://{admin}"
        self.config_file = folder / "relay.yaml"
        self.switch_file = folder / "switch"
        super().__init__(
            folder,
            [BINARY.resolve(strict=True), "serve", "--config", self.config_file],
            ready=lambda: status_of(f"{self.url}/readyz") == 200,
            env=env,
        )
        self.config: dict[str, Any] = {
            "listen": listen,
            "admin": {"listen": admin},
            "store": {"path": str(folder / "data")},
            "switch": {"file": str(self.switch_file)},
            "grouping": {"wait": "0s", "resolve_after": "0s"},
            "mail": {
                "from": "holmes@example.com",
                "domain": "example.com",
                "default_to": "sre@example.com",
            },
        }
        self.configure(**config)
        replace_file(self.switch_file, "on")

    def configure(self, **changes: Any) -> None:
        self.config = merged(self.config, changes)
        replace_file(self.config_file, yaml.safe_dump(self.config, allow_unicode=True))

    def restart(self) -> None:
        assert self.stop() == 0
        self.start()

    def cli(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs another subcommand in the same folder and environment."""
        return subprocess.run(
            [BINARY.resolve(), *arguments],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def ask(self, *arguments: str) -> str:
        """The output of a command that asks this relay, and must succeed."""
        done = self.cli(*arguments, "--url", self.admin_url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def flip(self, state: str) -> None:
        """Sets the file switch, and waits until the relay has seen it."""
        replace_file(self.switch_file, state)
        self.wait_for_switch(state)

    def wait_for_switch(self, state: str, timeout: float = 30) -> None:
        wait_for(lambda: self.metric("switch_on") == (state == "on"), f"switch {state}", timeout)

    def try_post(self, alerts: Sequence[Alert]) -> requests.Response:
        token = self.config.get("webhook", {}).get("token")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = webhook_body(alerts)
        return requests.post(f"{self.url}/alerts", json=body, headers=headers, timeout=30)

    def post(self, alerts: Sequence[Alert]) -> dict[str, Any]:
        """Posts one body as Alertmanager would, and returns the counts of its 200."""
        response = self.try_post(alerts)
        assert response.status_code == 200, f"{response.status_code}: {response.text}"
        return dict(response.json())

    @property
    def metrics(self) -> str:
        return requests.get(f"{self.url}/metrics", timeout=10).text

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels. `name` is without its prefix."""
        total = 0.0
        for line in self.metrics.splitlines():
            series, _, value = line.rpartition(" ")
            if series.partition("{")[0] == f"holmes_relay_{name}" and all(
                f'{label}="{wanted}"' in series for label, wanted in labels.items()
            ):
                total += float(value)
        return total

    def wait_for_metric(
        self, name: str, at_least: float = 1, timeout: float = 60, **labels: str
    ) -> None:
        what = f"{name}{labels or ''} to reach {at_least}"
        wait_for(lambda: self.metric(name, **labels) >= at_least, what, timeout)

    def wait_until_idle(self, timeout: float = 60) -> None:
        """Waits until nothing is queued, running or undelivered."""
        # The gauges would not do: none counts a notice that is being prepared.
        stages = ("queued", "running", "preparing_notices", "waiting_deliveries")
        login = ("tests", self.config["admin"].get("token", ""))

        def is_idle() -> bool:
            status = requests.get(f"{self.admin_url}/api/v1/status", auth=login, timeout=timeout)
            return status.ok and not any(status.json()[stage] for stage in stages)

        wait_for(is_idle, "the relay to be idle", timeout)

    @property
    def events(self) -> list[dict[str, Any]]:
        *lines, _half_written = self.log.split("\n")
        return [json.loads(line) for line in lines if line.startswith("{")]

    def wait_for_reload(self) -> None:
        """Waits until the first good edit is in force."""
        wait_for(lambda: any(each["message"] == "reloaded" for each in self.events), "the reload")


def replace_file(path: Path, text: str) -> None:
    """In one step, so that a reader never sees half of it."""
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.replace(path)
