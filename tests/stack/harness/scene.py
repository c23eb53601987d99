"""Gives real pods a status, logs and a past, as a scheduler, a kubelet and time would."""

import base64
import itertools
import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import requests

from harness.alerts import Alert, alert
from harness.kubelet import Kubelet
from harness.kubernetes import Cluster, Object, namespace, resource
from harness.process import wait_for

NODES = ("node-a", "node-b", "node-c")
PLURALS = {"StorageClass": "storageclasses", "NetworkPolicy": "networkpolicies"}
VERSIONS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
    "StorageClass": "storage.k8s.io/v1",
    "NetworkPolicy": "networking.k8s.io/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
}
AGEING = "deployments statefulsets daemonsets replicasets controllerrevisions jobs pods events"
TIMESTAMP = re.compile(r'(?<=")\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=(\.\d+)?Z")')


def ago(**span: float) -> str:
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


def requests_served(count: int) -> list[str]:
    """The routine lines of a web service."""
    paths = itertools.cycle(("/api/items", "/api/items/4711", "/healthz", "/api/session"))
    return [f"INFO GET {next(paths)} 200 {5 + n * 7 % 40}ms" for n in range(count)]


class Scene:
    """One namespace. Every change goes through the API server, and real controllers react to it."""

    def __init__(self, cluster: Cluster, kubelet: Kubelet, home: str) -> None:
        self.cluster, self.kubelet, self.home = cluster, kubelet, home
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.verify = str(cluster.ca_file)
        self._http.headers.update(cluster.admin)
        self._numbers = itertools.count()
        self._send("POST", "/api/v1/namespaces", namespace(home), allow=409)
        account = f"{self._path('ServiceAccount')}/default"
        wait_for(lambda: self._send("GET", account, allow=404)["kind"] != "Status", account, 60)

    def _send(self, method: str, path: str, body: Object | None = None, allow: int = 0) -> Object:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        url, headers = self.cluster.url + path, {"Content-Type": kind}
        response = self._http.request(method, url, json=body, headers=headers, timeout=60)
        assert response.ok or response.status_code == allow, f"{method} {path}: {response.text}"
        return dict(response.json())

    def _path(self, kind: str) -> str:
        api = f"/apis/{VERSIONS[kind]}" if kind in VERSIONS else "/api/v1"
        scope = (
            ""
            if kind in ("Node", "StorageClass", "PersistentVolume")
            else f"/namespaces/{self.home}"
        )
        return f"{api}{scope}/{PLURALS.get(kind, kind.lower() + 's')}"

    def create(self, kind: str, name: str, metadata: Object | None = None, **rest: Any) -> Object:
        body = resource(VERSIONS.get(kind, "v1"), kind, name, **rest)
        body["metadata"] |= metadata or {}
        return self._send("POST", self._path(kind), body)

    def get(self, kind: str, name: str) -> Object:
        return self._send("GET", f"{self._path(kind)}/{name}")

    def patch(self, kind: str, name: str, **changes: Any) -> None:
        self._send("PATCH", f"{self._path(kind)}/{name}", changes)

    def add_node(self, name: str, pool: str = "general") -> None:
        size = {"cpu": "4", "memory": "16374584Ki", "pods": "110"}
        status = {
            "capacity": size,
            "allocatable": size,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet.port}},
        }
        self.create("Node", name, {"labels": {"pool": pool}}, status=status)
        self.patch("Node", name, spec={"taints": None})

    def time_passes(self, **span: float) -> None:
        """Moves every time in the namespace back, in etcd. Events expire after an hour."""
        passed = timedelta(**span)
        if passed >= timedelta(hours=1):
            self._send("DELETE", self._path("Event"))

        def earlier(found: re.Match[str]) -> str:
            return (datetime.fromisoformat(found[0]) - passed).isoformat()

        def etcd(call: str, **body: Any) -> Object:
            url = f"{self.cluster.etcd_url}/v3/kv/{call}"
            response = requests.post(url, json=body, timeout=60)
            response.raise_for_status()
            return dict(response.json())

        def encode(text: str) -> str:
            return base64.b64encode(text.encode()).decode()

        for plural in AGEING.split():
            prefix = f"/registry/{plural}/{self.home}"
            found = etcd("range", key=encode(f"{prefix}/"), range_end=encode(f"{prefix}0"))
            stored = found.get("kvs", [])
            while stored:
                key, value, version = map(stored.pop().get, ("key", "value", "mod_revision"))
                aged = encode(TIMESTAMP.sub(earlier, base64.b64decode(value).decode()))
                unchanged = {"key": key, "target": "MOD", "mod_revision": version}
                put = {"request_put": {"key": key, "value": aged}}
                if not etcd("txn", compare=[unchanged], success=[put]).get("succeeded"):
                    stored += etcd("range", key=key).get("kvs", [])

    def template(self, name: str, pod: Object | None = None, **container: Any) -> Object:
        """`container` holds fields of the one container, which has the workload's name."""
        usual = {
            "name": name,
            "image": f"registry.example.com/{name}:1.4.0",
            "ports": [{"containerPort": 8080}],
            "resources": {"limits": {"memory": "512Mi"}, "requests": {"cpu": "100m"}},
        }
        # With a grace period, only a kubelet could finish deleting a pod.
        spec = {"containers": [usual | container], "terminationGracePeriodSeconds": 0}
        return {"metadata": {"labels": {"app": name}}, "spec": spec | (pod or {})}

    def workload(
        self, name: str, kind: str = "Deployment", spec: Object | None = None, **template: Any
    ) -> None:
        own = {
            "selector": {"matchLabels": {"app": name}},
            "template": self.template(name, **template),
        }
        self.create(
            kind, name, spec=own | ({} if kind == "DaemonSet" else {"replicas": 2}) | (spec or {})
        )

    def deploy(self, name: str, kind: str = "Deployment", **workload: Any) -> list[Object]:
        """A workload that has been well for nine days. Returns its pods."""
        self.workload(name, kind, **workload)
        self.settle(name, kind)
        self.time_passes(days=9)
        return self.pods(name)

    def settle(self, name: str, kind: str = "Deployment") -> list[Object]:
        """Makes each new pod ready until the rollout is complete."""

        def is_complete() -> bool:
            for pod in self._unstarted(name):
                self.run(pod)
            found = self.get(kind, name)
            status = found["status"]
            counts = ("replicas", "updatedReplicas", "readyReplicas")
            if kind == "DaemonSet":
                counts = ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")
            wanted = found["spec"].get("replicas", len(NODES))
            is_seen = status.get("observedGeneration") == found["metadata"]["generation"]
            return is_seen and all(status.get(count) == wanted for count in counts)

        wait_for(is_complete, f"the rollout of {name}", timeout=120)
        return self.pods(name)

    def change(
        self, name: str, kind: str = "Deployment", cause: str | None = None, **changes: Any
    ) -> None:
        """Edits the pod template: `annotations`, the fields in `pod`, and the container's."""
        template = self.get(kind, name)["spec"]["template"]
        template["metadata"]["annotations"] = changes.pop("annotations", {})
        template["spec"] |= changes.pop("pod", {})
        template["spec"]["containers"][0] |= changes
        metadata = {"annotations": {"kubernetes.io/change-cause": cause}}
        self.patch(kind, name, metadata=metadata, spec={"template": template})

    def roll(self, name: str, kind: str = "Deployment", **changes: Any) -> Object:
        """Begins a rollout 18 minutes ago, and returns its first pod, which has not started."""
        self.change(name, kind, **changes)
        pod = self.new_pod(name)
        self.time_passes(minutes=18)
        return pod

    def pods(self, name: str) -> list[Object]:
        return list(self._send("GET", f"{self._path('Pod')}?labelSelector=app={name}")["items"])

    def _unstarted(self, name: str) -> list[Object]:
        return [pod for pod in self.pods(name) if "startTime" not in pod["status"]]

    def new_pod(self, name: str) -> Object:
        return wait_for(lambda: self._unstarted(name), f"a new pod of {name}", timeout=120)[0]

    def set_status(self, pod: Object, state: Object, phase: str = "Running", **more: Any) -> None:
        """Places the pod, and gives its first container, or its `init` container, this state."""
        name, spec = pod["metadata"]["name"], pod["spec"]
        pinned = re.search(r'"values": \["(node-\w+)"', json.dumps(spec.get("affinity")))
        node = more.pop("node", pinned[1] if pinned else NODES[next(self._numbers) % len(NODES)])
        binding = resource("v1", "Binding", name, target={"kind": "Node", "name": node})
        self._send("POST", f"{self._path('Pod')}/{name}/binding", binding, allow=409)

        def status(container: Object, **fields: Any) -> Object:
            known = {"name": container["name"], "image": container["image"], "imageID": ""}
            return {**known, "ready": False, "restartCount": 0, "lastState": None, **fields}

        started = self.get("Pod", name)["metadata"]["creationTimestamp"]
        first, *sidecars = spec["containers"]
        running = {"running": {"startedAt": started}}
        # A merge patch replaces lists whole.
        statuses = {"containerStatuses": [status(first, **state)]}
        statuses["containerStatuses"] += [status(it, ready=True, state=running) for it in sidecars]
        if more.pop("init", False):
            waiting = status(first, state={"waiting": {"reason": "PodInitializing"}})
            init = status(spec["initContainers"][0], **state)
            statuses = {"containerStatuses": [waiting], "initContainerStatuses": [init]}
            phase = "Pending"
        ready = {
            "type": "Ready",
            "status": str(state.get("ready", False)),
            "lastTransitionTime": ago(seconds=1),
        }
        conditions = [ready, {"type": "PodScheduled", "status": "True"}]
        whole = {"phase": phase, "startTime": started, "conditions": conditions, **statuses, **more}
        self.patch("Pod", f"{name}/status", status=whole)

    def write_log(
        self,
        pod: Object,
        lines: Sequence[str],
        seconds: float = 1500,
        until: float = 2,
        container: str | None = None,
        runs: Sequence[bool] = (False,),
    ) -> None:
        """Spreads the lines over `seconds`, to `until` ago. In `runs`, True is the previous one."""
        lines = "\n".join(lines).splitlines()
        end, step = (
            datetime.now(UTC) - timedelta(seconds=until),
            timedelta(seconds=seconds) / len(lines),
        )
        log = [(end - step * (len(lines) - 1 - place), line) for place, line in enumerate(lines)]
        container = container or pod["spec"]["containers"][0]["name"]
        for is_previous in runs:
            self.kubelet.logs[self.home, pod["metadata"]["name"], container, is_previous] = log

    def run(self, pod: Object, log: Sequence[str] = (), ready: bool = True, **more: Any) -> None:
        running = {
            "running": {
                "startedAt": self.get("Pod", pod["metadata"]["name"])["metadata"][
                    "creationTimestamp"
                ]
            }
        }
        container = pod["spec"]["initContainers"][0]["name"] if more.get("init") else None
        self.write_log(pod, log or requests_served(60), seconds=1000, container=container)
        self.set_status(pod, {"ready": ready, "state": running}, **more)

    def crash(
        self,
        pod: Object,
        log: Sequence[str],
        code: int = 1,
        reason: str = "Error",
        seconds: int = 4,
        init: bool = False,
        message: str = "",
    ) -> None:
        """A crash loop, whose last run took `seconds` and wrote `log`."""
        container = pod["spec"]["initContainers" if init else "containers"][0]["name"]
        end = {"exitCode": code, "reason": reason, "message": message}
        end |= {"startedAt": ago(seconds=100 + seconds), "finishedAt": ago(seconds=100)}
        waiting = {
            "reason": "CrashLoopBackOff",
            "message": "back-off 5m0s restarting failed container",
        }
        state = {"restartCount": 8, "state": {"waiting": waiting}, "lastState": {"terminated": end}}
        if log:
            self.write_log(pod, log, seconds, until=100, container=container, runs=(False, True))
        self.set_status(pod, state, init=init)
        where = f"{pod['metadata']['name']}_{self.home}({pod['metadata']['uid']})"
        self.warn(
            pod, "BackOff", f"Back-off restarting failed container {container} in pod {where}"
        )

    def hold(self, pod: Object, reason: str, message: str = "") -> None:
        """The container waits, and has never run."""
        self.set_status(
            pod, {"state": {"waiting": {"reason": reason, "message": message}}}, "Pending"
        )

    def end(self, pod: Object, log: Sequence[str], code: int, reason: str = "Error") -> None:
        """A Job's pod that has run to its end."""
        end = {"exitCode": code, "reason": reason if code else "Completed"}
        end |= {"startedAt": ago(seconds=40), "finishedAt": ago(seconds=1)}
        self.write_log(pod, log, seconds=39, until=960)
        self.set_status(pod, {"state": {"terminated": end}}, "Failed" if code else "Succeeded")

    def leave_unscheduled(self, pod: Object, why: str) -> None:
        refusal = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": why,
        }
        self.patch("Pod", f"{pod['metadata']['name']}/status", status={"conditions": [refusal]})
        self.warn(pod, "FailedScheduling", why)

    def warn(self, pod: Object, reason: str, message: str, count: int = 12) -> None:
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        about = {
            "kind": "Pod",
            "apiVersion": "v1",
            "namespace": self.home,
            "name": name,
            "uid": uid,
        }
        times = {
            "firstTimestamp": ago(minutes=17),
            "lastTimestamp": ago(seconds=40),
            "count": count,
        }
        event = {"involvedObject": about, "type": "Warning", "reason": reason, "message": message}
        self.create("Event", f"{name}.{next(self._numbers)}", None, **event, **times)

    def wait_for_event(self, reason: str) -> None:
        """For one that a real controller writes."""
        path = f"{self._path('Event')}?fieldSelector=reason={reason}"
        wait_for(lambda: self._send("GET", path)["items"], f"a {reason} event", timeout=120)

    def forget_events(self, reason: str) -> None:
        self._send("DELETE", f"{self._path('Event')}?fieldSelector=reason={reason}")

    def alert(self, name: str, summary: str, pod: Object | None = None, **labels: str) -> Alert:
        """It has been firing for two minutes."""
        if pod:
            labels["pod"] = pod["metadata"]["name"]
        fired = alert(alertname=name, summary=summary, namespace=self.home, **labels)
        return fired | {"startsAt": ago(minutes=2)}
