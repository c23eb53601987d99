"""Postfix refuses a client with no login only at RCPT, in words that blame the recipient."""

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
