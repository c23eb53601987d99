"""One symptom in many namespaces, from the real API server: one investigation for the operators."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.alerts import alert, resolved
from harness.incidents import STARTING, crash_looping, memory, mismatch
from harness.kubernetes import READ_EVIDENCE
from harness.scene import Scene

OWNERS = [f"client{number:02}" for number in range(25)]
DATABASE = [
    "FATAL dial tcp pg.data:5432: connect: connection refused",
    'psycopg2.OperationalError: connection to server at "pg.data.svc" (10.96.0.7), port 5432'
    " failed: Connection refused",
    "Error: connect ECONNREFUSED 10.96.0.7:5432",
    "ERROR Connection to pg.data.svc.cluster.local:5432 refused.\nFATAL giving up",
]
DNS = [
    "FATAL dial tcp: lookup redis on 10.96.0.10:53: read udp 10.244.0.4:4211->10.96.0.10:53:"
    " i/o timeout",
    "Error: getaddrinfo EAI_AGAIN api.example.com",
    "socket.gaierror: [Errno -3] Temporary failure in name resolution",
]


def each(work, items):
    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(work, items))


@pytest.fixture(scope="module")
def clients(cluster, kubelet):
    """A scene for each owner, with the one pod of its Deployment `web`."""

    def stage(owner):
        scene = Scene(cluster, kubelet, owner)
        scene.workload("web", spec={"replicas": 1})
        return scene, scene.settle("web")[0]

    return each(stage, OWNERS)


@pytest.fixture
def relay(cluster, start_relay):
    kubeconfig = cluster.account("holmes", "symptom-reader", cluster_rules=READ_EVIDENCE)
    facts, grouping = {"enabled": True, "timeout": "30s"}, {"resolve_after": "0s"}
    return start_relay(env={"KUBECONFIG": str(kubeconfig)}, facts=facts, grouping=grouping)


def play(relay, mailpit, *waves):
    """Posts each wave of alerts, then resolves them all. Returns the notices of the owners."""
    for wave in waves:
        for fired in wave:
            relay.post([fired])
        relay.wait_until_idle()
    for wave in waves:
        for fired in wave:
            relay.post(resolved([fired]))
    for owner in OWNERS:
        mailpit.wait_for_mail("resolved", to=f"{owner}@example.com")
    mails = [mail for mail in mailpit.mails() if mail.namespace in OWNERS]
    assert Counter(mail.namespace for mail in mails) == dict.fromkeys(OWNERS, 2)
    for mail in mails:
        assert mail.everything.count("client") == mail.everything.count(mail.namespace)
    return [mail for mail in mails if mail.kind == "plain"]


@pytest.mark.parametrize(
    ("errors", "symptom"), [(DATABASE, "refuses connections"), (DNS, "DNS lookups fail")]
)
def test_an_outage_under_25_namespaces_is_three_runs_and_two_mails_an_owner(
    clients, relay, fake_holmes, mailpit, errors, symptom
):
    for number, (scene, pod) in enumerate(clients):
        scene.crash(pod, [*STARTING, errors[number % len(errors)]])
    crashes = [crash_looping(scene, pod) for scene, pod in clients]
    mismatches = [mismatch(scene, "web") for scene, _ in clients]

    # The second client's log ties the database's name to its address.
    notices = play(relay, mailpit, crashes[:2], crashes[2:], mismatches)

    assert len(fake_holmes.runs) == 3
    assert len(notices) == 23
    assert all(symptom in it.text and "FROM THE LOG" in it.text for it in notices)
    (shared,) = (run.prompt for run in fake_holmes.runs if "SharedCause" in run.prompt)
    assert "You may query any namespace" in shared
    assert symptom in mailpit.wait_for_mail("report", to="sre@example.com").text
    mailpit.wait_for_mail("resolved", to="sre@example.com")


def test_a_client_that_fails_for_its_own_reason_meanwhile_gets_its_run(
    clients, relay, cluster, kubelet, fake_holmes
):
    for scene, pod in clients[:3]:
        scene.crash(pod, [DATABASE[0]])
        relay.post([crash_looping(scene, pod)])
    relay.wait_until_idle()
    (panicking, its_pod), (hungry, other_pod) = clients[3:5]
    panicking.crash(its_pod, [DATABASE[0], "panic: assignment to entry in nil map"])
    hungry.crash(other_pod, [DATABASE[0]], 137, "OOMKilled")
    changed = Scene(cluster, kubelet, "changed")
    changed.deploy("web")
    new_pod = changed.roll("web", resources=memory("1Gi"))
    changed.crash(new_pod, [DATABASE[0]])

    for scene, pod in ((panicking, its_pod), (hungry, other_pod), (changed, new_pod)):
        relay.post([crash_looping(scene, pod)])
        relay.wait_until_idle()
        assert f"`{scene.home}`" in fake_holmes.runs[-1].prompt
    assert len(fake_holmes.runs) == 6


def test_a_wave_of_reclaimed_nodes_is_three_runs_and_two_mails_an_owner(
    clients, relay, fake_holmes, mailpit
):
    def strand(scene):
        scene.workload("worker", spec={"replicas": 1})
        pod = scene.new_pod("worker")
        why = "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available."
        scene.leave_unscheduled(pod, why)
        return scene.alert("KubePodNotReady", "Pod is not ready.", pod)

    pending = each(strand, (scene for scene, _ in clients))
    nodes = [[alert(alertname="KubeNodeNotReady", node=f"spot-{number}")] for number in range(6)]

    notices = play(relay, mailpit, *nodes, pending)

    assert len(fake_holmes.runs) == 3
    assert len(notices) == 25
    assert all("pods have no node to run on" in notice.text for notice in notices)
