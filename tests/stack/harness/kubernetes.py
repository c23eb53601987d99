"""A Kubernetes control plane. It has no scheduler or kubelet, so pods exist but never run."""

import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import yaml

from harness.process import Service, free_port, program, run, status_of, wait_for

Object = dict[str, Any]

RBAC = "rbac.authorization.k8s.io"


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.ca_file = folder / "certs/apiserver.crt"
        self.etcd_url = etcd_url = f"http://127.0.0.1:{free_port()}"
        token = secrets.token_hex(16)
        self.admin = admin = {"Authorization": f"Bearer {token}"}
        self.kubeconfig = self.write_kubeconfig("admin", token)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        key = folder / "service-account.key"
        run(program("openssl"), "genrsa", "-out", key, "2048")

        self.etcd = Service(
            folder / "etcd",
            [
                program("etcd"),
                "--data-dir=data",
                f"--listen-client-urls={etcd_url}",
                f"--advertise-client-urls={etcd_url}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            ],
            ready=lambda: status_of(f"{etcd_url}/health") == 200,
        )
        self.api_server = Service(
            folder / "api-server",
            [
                program("kube-apiserver"),
                f"--etcd-servers={etcd_url}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                f"--secure-port={port}",
                f"--cert-dir={self.ca_file.parent}",
                f"--token-auth-file={folder / 'tokens.csv'}",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                f"--service-account-key-file={key}",
                f"--service-account-signing-key-file={key}",
                "--service-cluster-ip-range=10.96.0.0/16",
                # For `scene.py`, which edits times in etcd and serves logs on loopback.
                "--storage-media-type=application/json",
                "--kubelet-preferred-address-types=InternalIP",
                # This etcd is too old for streaming lists.
                "--feature-gates=WatchList=false",
            ],
            ready=lambda: status_of(f"{self.url}/readyz", admin, self.ca_file) == 200,
        )
        self.controller_manager = Service(
            folder / "controller-manager",
            [
                program("kube-controller-manager"),
                f"--kubeconfig={self.kubeconfig}",
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=200",
                "--kube-api-burst=200",
                # With no kubelet, it would evict the pods that tests place on nodes.
                "--controllers=*,-node-lifecycle-controller",
                f"--flex-volume-plugin-dir={folder / 'volume-plugins'}",
                f"--service-account-private-key-file={key}",
                f"--root-ca-file={self.ca_file}",
            ],
            ready=lambda: "default" in self.kubectl("get", "serviceaccounts", "-o=name"),
        )

    def __enter__(self) -> Self:
        with ExitStack() as services:
            for service in (self.etcd, self.api_server, self.controller_manager):
                services.enter_context(service)
            self._services = services.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._services.close()

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        """Runs kubectl as the cluster's admin."""
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        return run(program("kubectl"), *own, *arguments, stdin=stdin)

    def apply(self, *objects: Object) -> None:
        items = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=items)

    def write_kubeconfig(self, name: str, token: str) -> Path:
        server = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    def kubeconfig_of(self, home: str, account: str) -> Path:
        """A kubeconfig that acts as an existing ServiceAccount."""
        token = self.kubectl("create", "token", account, f"--namespace={home}", "--duration=24h")
        return self.write_kubeconfig(f"{home}.{account}", token.strip())

    def account(
        self,
        home: str,
        name: str,
        rules: Sequence[Object] = (),
        cluster_rules: Sequence[Object] = (),
    ) -> Path:
        """Makes a ServiceAccount with just these rights, and returns its kubeconfig."""
        objects = [namespace(home), resource("v1", "ServiceAccount", name, home)]
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": home}]
        for kind, where, granted in (("Role", home, rules), ("ClusterRole", None, cluster_rules)):
            role = f"{home}-{name}"
            reference = {"apiGroup": RBAC, "kind": kind, "name": role}
            grant = {"subjects": subjects, "roleRef": reference}
            objects.append(resource(f"{RBAC}/v1", kind, role, where, rules=granted))
            objects.append(resource(f"{RBAC}/v1", f"{kind}Binding", role, where, **grant))
        self.apply(*objects)
        return self.kubeconfig_of(home, name)

    def allows(self, account: str, request: str) -> bool:
        """Whether an account, as NAMESPACE:NAME, may do what `kubectl auth can-i` is asked."""
        try:
            self.kubectl("auth", "can-i", *request.split(), f"--as=system:serviceaccount:{account}")
        except RuntimeError as refusal:
            assert "exited 1: " in str(refusal) and "rror" not in str(refusal)
            return False
        return True

    def wait_for_crd(self, name: str) -> None:
        """Until discovery lists it, as PLURAL.GROUP, which is later than its being established."""
        wait_for(lambda: name in self.kubectl("api-resources", "-o=name").split(), name, timeout=60)

    def deploy(self, home: str, name: str, replicas: int = 1, **pod_spec: Any) -> list[str]:
        """Makes a Deployment, and returns the names that the controllers give its pods."""
        self.apply(namespace(home), deployment(home, name, replicas, **pod_spec))

        def pods() -> list[str] | None:
            names = [pod["metadata"]["name"] for pod in self.pods(f"-n={home}", f"-l=app={name}")]
            return names if len(names) == replicas else None

        return wait_for(pods, f"the pods of {name}", timeout=60)

    def pods(self, *selection: str) -> list[Object]:
        return list(json.loads(self.kubectl("get", "pods", "-o=json", *selection))["items"])

    def set_switch(self, data: Mapping[str, str]) -> None:
        """Replaces what the switch's ConfigMap holds, as in `{"react": "on"}`."""
        switch = resource("v1", "ConfigMap", "holmes-react-switch", "holmes", data=data)
        self.apply(namespace("holmes"), switch)


def resource(version: str, kind: str, name: str, home: str | None = None, **rest: Any) -> Object:
    metadata = {"name": name, **({"namespace": home} if home else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}


def namespace(name: str) -> Object:
    return resource("v1", "Namespace", name)


def deployment(home: str, name: str, replicas: int = 1, **pod_spec: Any) -> Object:
    labels = {"app": name}
    pod = {"containers": [{"name": "app", "image": "app:1"}], **pod_spec}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    return resource("apps/v1", "Deployment", name, home, spec=spec)


def rule(verbs: str, resources: str, group: str = "", name: str | None = None) -> Object:
    """An RBAC rule, as in `rule("get list", "pods events")`."""
    names = {"resourceNames": [name]} if name else {}
    return {"apiGroups": [group], "verbs": verbs.split(), "resources": resources.split(), **names}


READ_SWITCH = rule("get list watch", "configmaps", name="holmes-react-switch")
READ_EVIDENCE = [
    rule("get list", "pods pods/log events services persistentvolumeclaims resourcequotas nodes"),
    rule("get list", "deployments statefulsets daemonsets replicasets controllerrevisions", "apps"),
    rule("get list", "jobs cronjobs", "batch"),
    rule("list", "storageclasses", "storage.k8s.io"),
    rule("get", "horizontalpodautoscalers", "autoscaling"),
    rule("get", "poddisruptionbudgets", "policy"),
    rule("get", "rollouts", "argoproj.io"),
]
