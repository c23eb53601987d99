"""Fixtures. Slow services are shared by the session; each test has its own relay and inbox."""

import itertools
from contextlib import ExitStack

import pytest

from harness.alertmanager import Alertmanager
from harness.clock import Clock
from harness.fake_holmes import FakeHolmes
from harness.holmes import Holmes
from harness.kubelet import Kubelet
from harness.kubernetes import Cluster, rule
from harness.mailpit import Mailpit
from harness.model import ScriptedModel
from harness.postgres import Postgres
from harness.process import program, run, wait_for
from harness.promises import launch_new_life
from harness.relay import Relay
from harness.scene import NODES, Scene


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kubelet(tmp_path_factory, cluster):
    """Gives the cluster three nodes, whose pods' logs it serves."""
    with Kubelet(tmp_path_factory.mktemp("kubelet")) as kubelet:
        scene = Scene(cluster, kubelet, "default")
        for node in NODES:
            scene.add_node(node)
        yield kubelet


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture(scope="session")
def model_server():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(model_server):
    """The scripted model. Unless told otherwise, it lists the pods of `shop` and answers."""
    model_server.reset()
    return model_server


@pytest.fixture(scope="session")
def holmes(tmp_path_factory, cluster, model_server):
    """The real engine. It may read `shop`, `billing` and the nodes, and no other namespace."""
    cluster.deploy("shop", "cart", replicas=2)
    cluster.deploy("billing", "ledger")
    kubeconfig = cluster.account("holmes", "holmes", cluster_rules=[rule("get list", "nodes")])
    for namespace in ("shop", "billing"):
        grant = ["--clusterrole=view", "--serviceaccount=holmes:holmes"]
        cluster.kubectl("create", "rolebinding", "holmes", f"--namespace={namespace}", *grant)
    with Holmes(tmp_path_factory.mktemp("holmes"), model_server.url, kubeconfig) as holmes:
        yield holmes


@pytest.fixture
def fake_holmes():
    with FakeHolmes() as holmes:
        yield holmes


@pytest.fixture
def mailpit(tmp_path):
    with Mailpit(tmp_path / "mailpit") as mailpit:
        yield mailpit


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture
def cleanup():
    """`cleanup.enter_context(service)` starts a service that ends with the test."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_relay(tmp_path, fake_holmes, mailpit, cleanup):
    """Makes a relay that asks `fake_holmes` and mails `mailpit`, without starting it.

    Keywords are sections of the config: `holmes={"url": holmes.url}` asks the real engine.
    """
    numbers = itertools.count()

    def finish(relay):
        if relay.process:
            relay.kill()
            print(f"The end of {relay.log_file}:\n{relay.log[-6000:]}")
            assert "panicked" not in relay.log

    def new(env=None, **config):
        wiring = {"holmes": {"url": fake_holmes.url}, "mail": {"smtp": mailpit.smtp}}
        relay = Relay(tmp_path / f"relay-{next(numbers)}", wiring, env)
        relay.configure(**config)
        cleanup.callback(finish, relay)
        return relay

    return new


@pytest.fixture
def start_relay(new_relay):
    """As `new_relay`, and waits until the relay is ready."""
    return lambda **options: new_relay(**options).start()


@pytest.fixture
def start_alertmanager(tmp_path, cleanup):
    """Starts an Alertmanager that posts to the given relay."""

    def start(relay):
        token = relay.config.get("webhook", {}).get("token")
        return cleanup.enter_context(Alertmanager(tmp_path / "alertmanager", relay.url, token))

    return start


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A CA, and a certificate for `localhost` that it signed."""
    folder = tmp_path_factory.mktemp("pki")

    def certificate(name, *options):
        new = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
        run(*new, "-subj", f"/CN={name}", *files, *options)

    certificate("ca")
    certificate(
        "server",
        *("-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"),
        *("-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"),
    )
    return folder


@pytest.fixture
def start_replicas(new_relay, postgres):
    """Starts three relays at once on a new database, or on the one at `url`."""

    def start(url=None, count=3, **config):
        store = {"url": url or postgres.new_database()}
        replicas = [new_relay(store=store, **config) for _ in range(count)]
        for replica in replicas:
            launch_new_life(replica)
        for replica in replicas:
            wait_for(replica.ready, "a replica", timeout=60)
        return replicas

    return start
