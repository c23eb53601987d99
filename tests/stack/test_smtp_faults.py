"""Whatever the mail server does, a report arrives and its run is not repeated."""

import re
import signal
import subprocess

import pytest

from harness.alerts import crash_loop
from harness.mailpit import Mailpit
from harness.model import CAUSE
from harness.process import wait_for
from harness.relay import replace_file
from harness.smtp_server import SmtpServer


@pytest.fixture
def scripted(cleanup):
    return cleanup.enter_context(SmtpServer())


def recipients(server):
    return sorted(re.search(r"^To: (\w+)@", mail, re.MULTILINE)[1] for _, mail in server.mails)


@pytest.mark.parametrize(("step", "code"), [("Sender", 421), ("Recipient", 451)])
def test_a_passing_refusal_only_delays_the_mail(start_relay, fake_holmes, mailpit, step, code):
    mailpit.chaos(**{step: code})
    relay = start_relay()
    relay.post(crash_loop())
    relay.wait_for_metric("deliveries_total", outcome="retried")

    mailpit.chaos()

    assert mailpit.wait_for_mail("report").to == ["shop@example.com"]
    relay.wait_until_idle()
    assert (len(fake_holmes.runs), len(mailpit.mails())) == (1, 1)


def test_a_report_outlives_a_dead_server_a_crash_and_the_switch_going_off(
    start_relay, fake_holmes, mailpit
):
    mailpit.kill()
    relay = start_relay()
    relay.post(crash_loop())
    relay.wait_for_metric("deliveries_total", outcome="retried")
    relay.flip("off")
    relay.kill()

    mailpit.start()
    relay.start()

    assert CAUSE in mailpit.wait_for_mail("report").text
    assert len(fake_holmes.runs) == 1


def test_a_wrong_password_loses_nothing(start_relay, fake_holmes, cleanup, tmp_path):
    users, password = tmp_path / "users", tmp_path / "password"
    users.write_text("relay:right-quokka\n")
    password.write_text("wrong-quokka\n")
    login = [f"--smtp-auth-file={users}", "--smtp-auth-allow-insecure"]
    server = cleanup.enter_context(Mailpit(tmp_path / "with-login", *login))
    smtp = {**server.smtp, "username": "relay", "password_file": str(password)}
    relay = start_relay(mail={"smtp": smtp}, env={"RUST_LOG": "trace"})
    relay.post(crash_loop())
    relay.wait_for_metric("deliveries_total", outcome="retried")
    assert server.mails() == []

    replace_file(password, "right-quokka\n")

    assert server.wait_for_mail("report").to == ["shop@example.com"]
    assert len(fake_holmes.runs) == 1
    assert "quokka" not in relay.log


def test_a_mailbox_that_does_not_exist_falls_back_to_default_to(
    start_relay, fake_holmes, cleanup, tmp_path
):
    known = "--smtp-allowed-recipients=^(sre|oncall)@"
    server = cleanup.enter_context(Mailpit(tmp_path / "few-mailboxes", known))
    route = {"matchers": ['namespace="shop"'], "to": ["shop@example.com", "oncall@example.com"]}
    relay = start_relay(mail={"smtp": server.smtp}, routes=[route])
    relay.post(crash_loop("shop"))

    fallback = server.wait_for_mail(to="sre@example.com")

    for told in (CAUSE, "shop@example.com", "550"):
        assert told in fallback.text
    assert CAUSE in server.wait_for_mail(to="oncall@example.com").text
    relay.wait_until_idle()
    assert (len(fake_holmes.runs), len(server.mails())) == (1, 2)


def test_addresses_that_stall_at_rcpt_delay_no_other_and_lose_nothing(start_relay, scripted):
    scripted.stalls = {"slow@example.com": "RCPT", "slower@example.com": "RCPT"}
    relay = start_relay(mail={"smtp": scripted.smtp})
    relay.post(crash_loop("slow") + crash_loop("slower"))
    wait_for(lambda: len(scripted.stalled) >= 2, "both connections to stall")

    for count, namespace in enumerate(["billing", "shop"], 1):
        relay.post(crash_loop(namespace))
        wait_for(lambda n=count: len(scripted.mails) == n, "another team's mail")
        wait_for(lambda: len(scripted.stalled) >= 3, "a longer try")

    scripted.goes_on.set()
    relay.wait_until_idle()
    assert recipients(scripted) == ["billing", "shop", "slow", "slower"]


def test_a_stop_waits_for_a_slow_confirmation_but_not_for_a_stalled_recipient(
    start_relay, scripted
):
    scripted.stalls = {"shop@example.com": "."}
    relay = start_relay(mail={"smtp": scripted.smtp}, shutdown_grace="2m")
    relay.post(crash_loop("shop"))
    wait_for(lambda: scripted.stalled, "the content to be sent")

    relay.signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        relay.wait(timeout=6)
    scripted.goes_on.set()
    assert relay.wait() == 0

    scripted.goes_on.clear()
    scripted.stalls = {"billing@example.com": "RCPT"}
    relay.start().post(crash_loop("billing"))
    wait_for(lambda: len(scripted.stalled) >= 3, "the longer try")
    assert relay.stop() == 0
    assert recipients(scripted) == ["shop"]


def test_an_address_that_is_slow_to_confirm_holds_only_one_connection(start_relay, scripted):
    scripted.stalls = {"slow@example.com": "."}
    relay = start_relay(mail={"smtp": scripted.smtp})
    for count, deployment in enumerate(["cart", "search"], 1):
        relay.post(crash_loop("slow", deployment))
        relay.wait_for_metric("waiting_deliveries", at_least=count)

    relay.post(crash_loop("shop"))

    wait_for(lambda: recipients(scripted) == ["shop", "slow"], "another team's mail")
    scripted.goes_on.set()
    relay.wait_until_idle()
    assert recipients(scripted) == ["shop", "slow", "slow"]


@pytest.mark.parametrize(
    "reply",
    ["554 5.2.0 STOREDRV.Submission.Exception:OutboundSpamException", "554 5.7.1 Looks like spam"],
)
def test_mail_that_is_refused_for_all_reaches_its_owner_from_the_corrected_sender(
    start_relay, scripted, reply
):
    scripted.replies["."] = reply
    relay = start_relay(mail={"smtp": scripted.smtp})
    relay.post(crash_loop())
    relay.wait_for_metric("deliveries_total", outcome="retried")
    assert relay.stop() == 0

    scripted.replies.clear()
    relay.configure(mail={"from": "right@example.com"})
    relay.start().wait_until_idle()

    [(_, mail)] = scripted.mails
    assert "From: right@example.com" in mail and "To: shop@example.com" in mail
