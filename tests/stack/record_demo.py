"""Records what `demo` replays: the real API server's objects, and the real engine's stream.

The kubelet and the model are scripted. Run it by name: tests/stack/run tests/stack/record_demo.py
"""

import json

import requests

from harness.holmes import Holmes
from harness.incidents import memory
from harness.kubelet import Kubelet
from harness.kubernetes import Cluster
from harness.model import ScriptedModel, list_pods
from harness.process import REPOSITORY, wait_for
from harness.scene import Scene, ago

FOLDER = REPOSITORY / "src/cli/demo"
REPLICAS = 12

ANSWER = """\
**Cause:** Release 2.4.0 cut checkout's memory limit from 512Mi to 128Mi, \
so its pods are OOM-killed.

**Confidence:** high

## Evidence
- All 12 pods last ended with `OOMKilled` (pod list).
- Each run ends while it warms the price cache, at 121 MiB (log).

## Fix
1. Roll back: `kubectl -n shop rollout undo deployment/checkout`
2. Set `resources.limits.memory` back to 512Mi before releasing 2.4.0 again.

## Not checked
Memory metrics, so how much 2.4.0 really needs is not known.
"""

LOG = [
    "INFO checkout 2.4.0 starting",
    "INFO connected to the database",
    *(f"INFO warming the price cache: {n * 10_000} of 210000 prices" for n in range(1, 7)),
    *(f"WARN memory is nearly exhausted: {used} of 128 MiB" for used in (109, 116, 121)),
]


def stage(scene: Scene) -> None:
    spec = {"replicas": REPLICAS, "strategy": {"type": "Recreate"}}
    scene.deploy("checkout", spec=spec, image="checkout:2.3.1")
    scene.change(
        "checkout", cause="release 2.4.0", image="checkout:2.4.0", resources=memory("128Mi")
    )

    def are_replaced() -> bool:
        images = [pod["spec"]["containers"][0]["image"] for pod in scene.pods("checkout")]
        return images == ["checkout:2.4.0"] * REPLICAS

    wait_for(are_replaced, "the new pods", timeout=120)
    scene.time_passes(minutes=31)
    for pod in scene.pods("checkout"):
        scene.crash(pod, LOG, 137, "OOMKilled", seconds=20)


def record_cluster(cluster: Cluster, kubelet: Kubelet) -> None:
    """One object a line, after the time of the recording and the log."""
    kinds = "deployments,replicasets,pods"
    objects = json.loads(cluster.kubectl("get", kinds, "-n=shop", "-o=json"))["items"]
    warnings = ("events", "-n=shop", "--field-selector=type=Warning", "-o=json")
    objects += json.loads(cluster.kubectl("get", *warnings))["items"]
    for each in objects:
        if each["kind"] == "Pod":
            each["spec"] = {name: each["spec"][name] for name in ("containers", "nodeName")}
    log = next(
        log for (home, *_), log in kubelet.logs.items() if home == "shop" and log[-1][1] == LOG[-1]
    )
    lines = [f"{at:%Y-%m-%dT%H:%M:%SZ} {line}" for at, line in log]
    head = {"recorded_at": ago(seconds=0), "log": "\n".join(lines)}
    rows = (json.dumps(row, separators=(",", ":")) + "\n" for row in (head, *objects))
    (FOLDER / "cluster.jsonl").write_text("".join(rows))


def trimmed(line: str) -> str:
    """Without Holmes's own prompt and shell scripts, which the relay does not read."""
    if not line.startswith("data: "):
        return line
    data = json.loads(line.removeprefix("data: "))
    data.pop("conversation_history", None)
    data.get("result", {}).pop("invocation", None)
    return f"data: {json.dumps(data)}"


def test_record(cluster: Cluster, kubelet: Kubelet, holmes: Holmes, model: ScriptedModel) -> None:
    cluster.kubectl("delete", "deployment", "cart", "-n=shop")
    stage(Scene(cluster, kubelet, "shop"))
    record_cluster(cluster, kubelet)
    last_end = "LAST:.status.containerStatuses[0].lastState.terminated.reason"
    model.play([list_pods("shop", f"NAME:.metadata.name,{last_end}")], ANSWER)
    ask = {"ask": "Why is checkout in shop crash-looping?", "stream": True}
    headers = {"Accept": "text/event-stream"}
    stream = requests.post(f"{holmes.url}/api/chat", json=ask, headers=headers, timeout=120).text
    assert model.tool_output.count("OOMKilled") == REPLICAS
    (FOLDER / "holmes.sse").write_text("\n".join(map(trimmed, stream.split("\n"))))
