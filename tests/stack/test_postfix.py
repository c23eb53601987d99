"""Postfix refuses a client with no login only at RCPT, in words that blame the recipient."""

import requests

from harness.alerts import crash_loop
from harness.postfix import LOGIN, Postfix

REPLY = "Recipient address rejected: Access denied"


def test_the_live_check_fails_until_there_is_a_login(new_relay, mailpit, cleanup):
    postfix = cleanup.enter_context(Postfix(mailpit.smtp_port))
    relay = new_relay(mail={"smtp": postfix.smtp})

    check = relay.cli("check", "--config", relay.config_file, "--live")
    assert check.returncode == 1
    assert f"no login, to sre@example.com: 554 5.7.1 <sre@example.com>: {REPLY}" in check.stdout

    relay.configure(mail={"smtp": LOGIN})
    check = relay.cli("check", "--config", relay.config_file, "--live")
    assert check.returncode == 0, check.stdout
    assert mailpit.mails() == []


def test_a_report_waits_for_the_login_and_then_reaches_its_owner(
    start_relay, fake_holmes, mailpit, cleanup
):
    postfix = cleanup.enter_context(Postfix(mailpit.smtp_port))
    relay = start_relay(mail={"smtp": postfix.smtp})
    relay.post(crash_loop())
    relay.wait_for_metric("deliveries_total", at_least=2, outcome="retried")
    [fault] = requests.get(f"{relay.admin_url}/api/v1/status", timeout=10).json()["delivery_faults"]
    assert REPLY in fault["reply"]

    relay.configure(mail={"smtp": LOGIN})

    assert mailpit.wait_for_mail("report").to == ["shop@example.com"]
    relay.wait_until_idle()
    assert (len(fake_holmes.runs), relay.metric("deliveries_total", outcome="refused")) == (1, 0)
