"""The figures for evidence in docs/performance.md. `cargo bench -- evidence` runs this."""

import re
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests

from harness.alerts import Alert
from harness.fake_holmes import FakeHolmes
from harness.kubelet import Kubelet
from harness.kubernetes import READ_EVIDENCE, Cluster
from harness.process import wait_for
from harness.relay import Relay
from harness.scene import Scene, requests_served

ROUNDS = 9
WORKLOADS, REPLICAS = 100, 20


def test_evidence(
    cluster: Cluster,
    kubelet: Kubelet,
    start_relay: Callable[..., Relay],
    fake_holmes: FakeHolmes,
    capsys: pytest.CaptureFixture[str],
) -> None:
    kubeconfig = cluster.account("holmes", "bench", cluster_rules=READ_EVIDENCE)

    def api_calls() -> int:
        """No other ServiceAccount is at work, and the API server does not count reads of logs."""
        url, ca = f"{cluster.url}/metrics", str(cluster.ca_file)
        metrics = requests.get(url, headers=cluster.admin, verify=ca, timeout=60).text
        series = r'flowcontrol_dispatched_requests_total\{flow_schema="service-accounts".* (\d+)'
        return sum(map(int, re.findall(series, metrics))) + len(kubelet.asked)

    def measure(what: str, alerts: list[Alert]) -> None:
        """From the post of the alerts to the request to Holmes, so intake is included."""
        budget = {"investigations_per_day": 1000}
        relay = start_relay(
            env={"KUBECONFIG": str(kubeconfig)},
            facts={"enabled": True, "timeout": "30s"},
            grouping={"join_within": "0s"},
            budget=budget,
        )
        times, calls = [], 0
        for number in range(ROUNDS):
            renamed = [
                {**it, "labels": {**it["labels"], "alertname": f"A{number}"}} for it in alerts
            ]
            calls, known, start = api_calls(), len(fake_holmes.runs), time.monotonic()
            relay.post(renamed)
            while len(fake_holmes.runs) == known:
                assert time.monotonic() < start + 60
                time.sleep(0.001)
            times.append(time.monotonic() - start)
            assert fake_holmes.runs[known].prompt.count("FATAL out of luck") == len(alerts)
            relay.wait_until_idle()
            calls = api_calls() - calls
        assert relay.process
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{relay.process.pid}/status").read_text())
        relay.stop()
        with capsys.disabled():
            took = f"{statistics.median(times) * 1000:.0f} ms (at most {max(times) * 1000:.0f})"
            print(f"\n{what}: {took}, {calls} API calls, peak {int(peak[0]) / 1024:.1f} MiB")

    log = [*requests_served(600), "FATAL out of luck"]
    small = Scene(cluster, kubelet, "small")
    small.deploy("app")
    pod = small.roll("app", image="app:2")
    small.crash(pod, log)
    alerts = [small.alert("", "It fails.", pod)]
    measure("one subject", alerts)

    for lines in (1_000_000, 1000):
        line = (datetime.now(UTC), "INFO " + "x y " * (100_000_000 // lines // 4))
        whole = [*[line] * lines, (line[0], log[-1])]
        kubelet.logs["small", pod["metadata"]["name"], "app", True] = whole
        measure(f"one subject, a 100 MB log of {lines:,} lines", alerts)

    large = Scene(cluster, kubelet, "large")
    names = [f"app{number}" for number in range(WORKLOADS)]
    for name in names:
        large.workload(name, spec={"replicas": REPLICAS})
    for name in names:
        wait_for(lambda: len(large.pods(name)) == REPLICAS, name, timeout=600)  # noqa: B023
    for name in names[:20]:
        large.crash(large.pods(name)[0], log)
    alerts = [large.alert("", "It fails.", large.pods(name)[0]) for name in names[:20]]
    measure(f"20 subjects among {WORKLOADS * REPLICAS:,} pods", alerts)
