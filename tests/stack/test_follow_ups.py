"""What happens to a subject after, or instead of, its first mail."""

from harness.alerts import crash_loop, resolved
from harness.model import CAUSE


def assert_in_thread(follow_up, first):
    assert follow_up.header("In-Reply-To") == first.message_id
    assert first.message_id in follow_up.header("References")


def test_an_investigation_resolves_when_all_its_subjects_have(start_relay, mailpit):
    relay = start_relay()
    cart, checkout = crash_loop(deployment="cart"), crash_loop(deployment="checkout")
    relay.post(cart + checkout)
    report = mailpit.wait_for_mail("report")

    relay.post(resolved(cart) + checkout)
    relay.wait_until_idle()
    assert mailpit.mails("resolved") == []

    relay.restart()
    relay.post(resolved(checkout))
    assert_in_thread(mailpit.wait_for_mail("resolved"), report)


def test_flapping_costs_no_run_and_no_mail_until_it_is_over(start_relay, fake_holmes, mailpit):
    relay = start_relay(grouping={"resolve_after": None})
    alerts = crash_loop()
    for _ in range(6):
        relay.post(alerts)
        relay.wait_until_idle()
        relay.post(resolved(alerts))
        relay.wait_until_idle()

    assert len(fake_holmes.runs) == 1
    assert [mail.kind for mail in mailpit.mails()] == ["report"]


def test_a_subject_that_resolves_before_its_run_costs_nothing(start_relay, fake_holmes, mailpit):
    relay = start_relay(grouping={"wait": "30m"})
    relay.post(crash_loop("shop"))
    relay.post(resolved(crash_loop("shop")))
    relay.post(crash_loop("billing"))

    relay.configure(grouping={"wait": "0s"})
    relay.wait_until_idle()

    assert [mail.namespace for mail in mailpit.mails()] == ["billing"]
    assert len(fake_holmes.runs) == 1


def test_a_rise_in_severity_follows_up_and_new_recipients_get_the_stored_report(
    start_relay, fake_holmes, mailpit
):
    route = {"matchers": ['severity="critical"'], "to": ["shop@example.com", "oncall@example.com"]}
    relay = start_relay(routes=[route])
    relay.post(crash_loop(severity="warning"))
    report = mailpit.wait_for_mail("report")

    relay.post(crash_loop(severity="critical"))

    assert_in_thread(mailpit.wait_for_mail("escalated", to="shop@example.com"), report)
    assert CAUSE in mailpit.wait_for_mail(to="oncall@example.com").text
    assert len(fake_holmes.runs) == 1
