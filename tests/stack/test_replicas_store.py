"""The store's own tests on PostgreSQL, and moving between stores with the real commands."""

import os
import stat
import subprocess

import pytest

from harness.alerts import crash_loop
from harness.process import REPOSITORY, free_port, status_of


def test_the_conformance_suite_passes_on_postgresql(postgres):
    cargo = [os.environ.get("CARGO", "cargo"), "test", "--locked", "--lib"]
    done = subprocess.run(
        [*cargo, "engine::", "--", "--include-ignored", "--test-threads=4"],
        cwd=REPOSITORY,
        env={**os.environ, "HOLMES_RELAY_TEST_DATABASE": postgres.new_database()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "engine::tests::replicas::" in done.stdout


@pytest.mark.parametrize("source", ["running sled", "stopped sled", "running postgres"])
def test_a_move_keeps_windows_spend_and_waiting_deliveries(
    source, postgres, start_relay, new_relay, fake_holmes, mailpit, tmp_path
):
    shared = {"url": postgres.new_database()}
    before, after = (shared, {}) if "postgres" in source else ({}, shared)
    old = start_relay(store=before, mail={"smtp": {"port": free_port()}})
    old.post(crash_loop())
    old.wait_for_metric("deliveries_total", outcome="retried")
    budget_left = old.metric("budget_left_usd")

    backup = tmp_path / "backup.jsonl"
    if source == "stopped sled":
        assert "locked" in old.cli("store", "export", "--config", old.config_file).stderr
        old.stop()
        exported = old.cli("store", "export", "--config", old.config_file, backup)
    else:
        exported = old.cli("store", "export", "--url", old.admin_url, backup)
    assert exported.returncode == 0, exported.stderr
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    old.kill()

    new = new_relay(store=after)
    cut_off = tmp_path / "cut-off.jsonl"
    cut_off.write_bytes(backup.read_bytes()[:-100])
    refused = new.cli("store", "import", "--config", new.config_file, cut_off)
    assert (refused.returncode, "cut off" in refused.stderr) == (2, True)
    assert new.cli("store", "import", "--config", new.config_file, backup).returncode == 0
    assert "not empty" in new.cli("store", "import", "--config", new.config_file, backup).stderr

    new.start()
    assert new.post(crash_loop())["duplicate"] == 1
    assert new.metric("budget_left_usd") == pytest.approx(budget_left)
    assert fake_holmes.runs[0].mark in mailpit.wait_for_mail("report").text
    assert len(fake_holmes.runs) == 1


def test_an_export_needs_the_admin_token_and_a_failed_one_spares_the_last_backup(
    start_relay, tmp_path
):
    relay = start_relay(admin={"token": "admin-secret"})
    backup, token = tmp_path / "backup.jsonl", tmp_path / "token"
    backup.write_text("yesterday")
    token.write_text("admin-secret\n")

    assert status_of(f"{relay.admin_url}/api/v1/export") == 401
    assert relay.cli("store", "export", "--url", relay.admin_url, backup).returncode == 1
    assert backup.read_text() == "yesterday"
    exported = relay.cli("store", "export", "--url", relay.admin_url, "--token-file", token)
    assert exported.stdout.startswith('{"holmes_relay_export":2')


def test_exporting_a_store_that_does_not_exist_is_an_error(new_relay):
    relay = new_relay()
    exported = relay.cli("store", "export", "--config", relay.config_file)
    assert (exported.returncode, exported.stdout) == (2, "")
    assert not (relay.folder / "data").exists()
