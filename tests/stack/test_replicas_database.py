"""The database is away, silent, of a newer format or behind TLS."""

import shutil
import time
from pathlib import Path
from urllib.parse import quote

import pytest
import requests

from harness.alerts import crash_loop
from harness.postgres import PgBouncer, Postgres, sql
from harness.process import program, run, status_of, wait_for
from harness.proxy import Proxy
from harness.relay import replace_file

PASSWORD = "hunter2 @/?ö"


def wait_until_down(relay):
    wait_for(lambda: status_of(f"{relay.url}/readyz") == 503, "the relay not to be ready")


@pytest.fixture
def database(tmp_path, cleanup):
    """A server of its own, to stop and start."""
    return cleanup.enter_context(Postgres(tmp_path / "postgres"))


def test_a_relay_that_starts_without_its_database_refuses_alerts_until_it_is_there(
    database, new_relay, mailpit
):
    relay = new_relay(store={"url": database.new_database()})
    database.kill()
    relay.launch()
    wait_until_down(relay)
    assert relay.try_post(crash_loop()).status_code == 503
    assert status_of(f"{relay.url}/healthz") == 200
    assert "Connection refused" in relay.log

    database.start()
    wait_for(relay.ready, "the relay")
    # Intake has its own connection, which may be the last to come back.
    receipt = wait_for(lambda: relay.try_post(crash_loop()), "a 200").json()
    assert receipt["queued"] == 1
    mailpit.wait_for_mail("report")


def test_a_finished_report_is_held_until_the_database_is_back(
    database, start_replicas, fake_holmes, mailpit
):
    fake_holmes.behaviour = "stall"
    url = database.new_database()
    replicas = start_replicas(url)
    replicas[0].post(crash_loop())
    fake_holmes.wait_for_model_call()
    lease_over = time.monotonic() + 20

    database.kill()
    fake_holmes.release()
    wait_for(lambda: any("investigation ended" in each.log for each in replicas), "the answer")
    for replica in replicas:
        wait_until_down(replica)
        assert replica.try_post(crash_loop()).status_code == 503, "even a repeat"
    wait_for(lambda: time.monotonic() > lease_over, "the lease to run out")
    database.start()

    assert fake_holmes.runs[0].mark in mailpit.wait_for_mail("report").text
    assert len(fake_holmes.runs) == 1


def test_a_silent_database_is_given_up_and_reached_again(postgres, start_relay, mailpit, cleanup):
    network = cleanup.enter_context(Proxy([postgres.port]))
    url = postgres.new_database().replace(f":{postgres.port}", f":{network.port}")
    relay = start_relay(store={"url": url})
    relay.post(crash_loop("shop"))
    relay.wait_until_idle()

    network.go_silent()
    assert relay.try_post(crash_loop("billing")).status_code == 503
    wait_until_down(relay)
    network.come_back()

    wait_for(lambda: relay.try_post(crash_loop("billing")).status_code == 200, "a 200", 60)
    mailpit.wait_for_mail("report", to="billing@example.com")


def test_what_got_200_survives_a_crash_though_the_server_does_not_wait_for_its_disk(
    start_relay, fake_holmes, cleanup, tmp_path
):
    careless = {"synchronous_commit": "off", "wal_writer_delay": "10s"}
    database = cleanup.enter_context(Postgres(tmp_path / "postgres", **careless))
    url = database.url("postgres")
    relay = start_relay(store={"url": url}, grouping={"wait": "10m"})
    sql(url, "CHECKPOINT")
    assert relay.post(crash_loop())["queued"] == 1

    database.kill()
    database.start()
    wait_for(lambda: relay.try_post(crash_loop("billing")).status_code == 200, "a 200")
    assert relay.post(crash_loop())["duplicate"] == 1


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_the_live_check_passes_a_pooler_only_if_the_relay_works_behind_it(
    postgres, new_relay, mailpit, cleanup, tmp_path, mode
):
    pooler = cleanup.enter_context(PgBouncer(tmp_path / "pooler", postgres, mode))
    url = postgres.new_database().replace(f":{postgres.port}", f":{pooler.port}")
    relay = new_relay(store={"url": url})

    check = relay.cli("check", "--config", relay.config_file, "--live")

    if mode == "session":
        assert check.returncode == 0, check.stdout
        relay.start().post(crash_loop())
        mailpit.wait_for_mail("report")
    else:
        assert (check.returncode, "pool_mode to session" in check.stdout) == (1, True)


def test_a_database_of_a_newer_format_is_refused(postgres, start_relay):
    url = postgres.new_database()
    relay = start_relay(store={"url": url})
    relay.stop()
    sql(url, "UPDATE holmes_relay_format SET format = 3")
    relay.launch()
    assert relay.wait() == 1
    assert "has format 3, newer than" in relay.log


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, pki):
    """A server whose user `guest` needs TLS and a password, and `server` a certificate."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "hba").write_text(
        "host all relay all trust\n"
        "hostssl all guest all scram-sha-256\n"
        "hostssl all server all cert\n"
    )
    Path(shutil.copy(pki / "server.key", folder)).chmod(0o600)
    tls = {"ssl_cert_file": pki / "server.pem", "ssl_key_file": folder / "server.key"}
    trust = {"ssl_ca_file": pki / "ca.pem", "hba_file": folder / "hba"}
    with Postgres(folder, ssl="on", **tls, **trust) as server:
        sql(server.url("postgres"), f"CREATE USER guest PASSWORD '{PASSWORD}'; CREATE USER server")
        sql(server.url("postgres"), "CREATE DATABASE guest OWNER guest")
        sql(server.url("postgres"), "CREATE DATABASE server OWNER server")
        yield server


def guest_url(server, host="localhost", password=PASSWORD):
    return f"postgres://guest:{quote(password, safe='')}@{host}:{server.port}/guest"


@pytest.mark.parametrize(
    ("host", "options", "refusal"),
    [
        ("127.0.0.1", "", None),
        ("127.0.0.1", "sslmode=require&channel_binding=require", None),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert={pki}/ca.pem", None),
        ("localhost", "sslmode=verify-full&sslrootcert={pki}/ca.pem", None),
        ("localhost", "sslmode=verify-full&sslrootcert={pki}/server.pem", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert={pki}/ca.pem", "not valid for name"),
        ("localhost", "sslmode=verify-full", "UnknownIssuer"),
        ("localhost", "sslmode=require&sslrootcert={other}", "UnknownIssuer"),
        ("localhost", "sslmode=disable", "no encryption"),
    ],
)
def test_sslmode_means_what_it_does_to_libpq(guarded, pki, new_relay, host, options, refusal):
    options = options.format(pki=pki, other=requests.certs.where())
    relay = new_relay(store={"url": f"{guest_url(guarded, host)}?{options}"})
    relay.launch()
    if refusal:
        wait_until_down(relay)
        assert refusal in relay.log
    else:
        wait_for(relay.ready, "the relay")
    assert "hunter2" not in relay.log


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_a_version_1_certificate_serves_unless_it_must_be_verified(
    pki, new_relay, cleanup, tmp_path, protocol
):
    """It is made as PostgreSQL's manual makes one."""
    key, request, certificate = (tmp_path / name for name in ("key", "request", "certificate"))
    new = ["req", "-new", "-nodes", "-subj", "/CN=localhost", "-keyout", key, "-out", request]
    run(program("openssl"), *new)
    signer = ["-CA", pki / "ca.pem", "-CAkey", pki / "ca.key"]
    # From 3.2 on, OpenSSL makes version 3 here; Debian's is older.
    run("/usr/bin/openssl", "x509", "-req", "-in", request, *signer, "-out", certificate)
    assert "Version: 1 " in run(program("openssl"), "x509", "-text", "-in", certificate)
    tls = {"ssl_cert_file": certificate, "ssl_key_file": key, "ssl_max_protocol_version": protocol}
    server = cleanup.enter_context(Postgres(tmp_path / "postgres", ssl="on", **tls))

    def check(options):
        relay = new_relay(store={"url": f"{server.url('postgres')}?{options}"})
        return relay.cli("check", "--config", relay.config_file, "--live").stdout

    libpqs = "sslmode=require&sslsni=0&gssencmode=disable&target_session_attrs=primary"
    for options in ("", libpqs, f"sslmode=verify-ca&sslrootcert={certificate}"):
        assert "ok       store" in check(options)
    assert "X.509 version 1" in check(f"sslmode=verify-ca&sslrootcert={pki}/ca.pem")


def test_a_client_certificate_logs_in(guarded, pki, start_relay):
    files = f"sslcert={pki}/server.pem&sslkey={pki}/server.key"
    relay = start_relay(store={"url": f"postgres://server@localhost:{guarded.port}?{files}"})
    assert relay.post(crash_loop())["queued"] == 1


def test_sslmode_require_refuses_a_server_without_tls(postgres, new_relay):
    relay = new_relay(store={"url": f"{postgres.new_database()}?sslmode=require"})
    relay.launch()
    wait_until_down(relay)
    assert "does not support TLS" in relay.log


def test_a_corrected_url_file_needs_no_restart(guarded, new_relay, tmp_path):
    secret = tmp_path / "url"
    secret.write_text(guest_url(guarded, password="hunter2-old"))
    relay = new_relay(store={"url_file": str(secret)})
    relay.launch()
    wait_until_down(relay)
    refusal = relay.try_post(crash_loop()).text
    assert "password authentication failed" in relay.log
    assert "hunter2" not in relay.log + refusal

    replace_file(secret, f"\ufeff{guest_url(guarded)}\r\n")
    wait_for(relay.ready, "the relay")
