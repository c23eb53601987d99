"""Slack, scripted: threads, limits and errors."""

import json

import pytest

from harness.alerts import crash_loop, resolved
from harness.model import CAUSE
from harness.slack import CHANNEL, CHANNEL_NAME, TOKEN, Slack


@pytest.fixture
def slack(cleanup):
    return cleanup.enter_context(Slack())


@pytest.fixture
def relay(start_relay, slack):
    routes = [
        {"matchers": ['namespace="lost"'], "slack_channel": "C0000000000"},
        {"matchers": [], "slack_channel": CHANNEL},
    ]
    return start_relay(slack=slack.config, routes=routes, env={"RUST_LOG": "trace"})


def announce(slack, alerts, age=0):
    """Posts as Alertmanager's default template does."""
    labels = alerts[0]["labels"]
    title = "[FIRING:1] {alertname} {namespace} ({pod} {severity})".format(**labels)
    return slack.add(age, text="", attachments=[{"title": title, "fallback": title}])


def test_a_report_and_its_follow_up_join_the_alerts_own_post(relay, slack):
    parent = announce(slack, crash_loop())
    for number in range(20):
        announce(slack, crash_loop(f"shop-{number}"))
        announce(slack, crash_loop(deployment=f"cart-v{number}"))

    relay.post(crash_loop())
    slack.wait_for_posts(1)
    relay.post(resolved(crash_loop()))

    report, follow_up = slack.wait_for_posts(2)
    assert report["thread_ts"] == follow_up["thread_ts"] == parent
    assert CAUSE in json.dumps(report["blocks"])
    assert "Resolved" in follow_up["text"]
    assert TOKEN not in relay.log


@pytest.mark.parametrize("history", [None, "missing_scope", "ratelimited"])
def test_with_no_sure_match_a_report_starts_the_thread(relay, slack, history):
    announce(slack, crash_loop(), age=3 * 3600)
    announce(slack, crash_loop("billing"))
    slack.errors["conversations.history"] = [history] if history else []

    relay.post(crash_loop())
    slack.wait_for_posts(1)
    relay.post(resolved(crash_loop()))

    report, follow_up = slack.wait_for_posts(2)
    assert "thread_ts" not in report
    assert follow_up["thread_ts"] == report["ts"]


def test_a_locked_thread_does_not_cost_the_report(relay, slack):
    announce(slack, crash_loop())
    slack.errors["chat.postMessage"] = ["restricted_action_thread_locked"]

    relay.post(crash_loop())

    assert "thread_ts" not in slack.wait_for_posts(1)[0]


def test_no_alert_pings_anyone(relay, slack):
    relay.post(crash_loop(alertname="<!channel> <@U1> @here"))

    [post] = slack.wait_for_posts(1)

    assert "&lt;!channel&gt; &lt;@U1&gt;" in post["text"]
    assert "<" not in json.dumps(post)
    assert all(block["text"]["verbatim"] for block in post["blocks"])
    assert not post["link_names"]


def test_retry_after_holds_the_whole_channel_and_not_the_mail(relay, slack, mailpit):
    slack.errors["chat.postMessage"], slack.retry_after = ["ratelimited"], 4
    relay.post(crash_loop("shop") + crash_loop("billing"))

    mailpit.wait_for_mails(2)
    slack.wait_for_posts(2)

    limited, *later = (at for method, at in slack.calls if method == "chat.postMessage")
    assert min(later) - limited >= 4


def test_an_error_under_a_200_is_tried_again(relay, slack, fake_holmes):
    slack.errors["chat.postMessage"] = ["invalid_auth"]
    relay.post(crash_loop())

    slack.wait_for_posts(1)

    assert relay.metric("deliveries_total", channel="slack", outcome="retried") == 1
    assert len(fake_holmes.runs) == 1


def test_what_an_unknown_channel_refuses_goes_to_default_to(relay, mailpit):
    relay.post(crash_loop("lost"))

    text = mailpit.wait_for_mail(to="sre@example.com").text

    assert "Meant for slack:C0000000000, which refused it: channel_not_found" in text


def test_a_channel_given_by_name_is_warned_of_and_threads_once_its_id_is_known(start_relay, slack):
    routes = [{"matchers": [], "slack_channel": CHANNEL_NAME}]
    relay = start_relay(slack=slack.config, routes=routes)
    check = relay.cli("check", "--config", relay.config_file, "--live")
    assert (check.returncode, "give the channel's id" in check.stdout) == (0, True)
    relay.post(crash_loop("shop"))
    slack.wait_for_posts(1)
    assert "give the channel's id" in relay.log

    parent = announce(slack, crash_loop("billing"))
    relay.post(crash_loop("billing"))

    assert slack.wait_for_posts(2)[1]["thread_ts"] == parent


def test_the_live_check_names_a_missing_scope(new_relay, slack):
    relay = new_relay(slack=slack.config, routes=[{"matchers": [], "slack_channel": CHANNEL}])

    def check():
        done = relay.cli("check", "--config", relay.config_file, "--live")
        return done.returncode, done.stdout

    code, said = check()
    assert (code, "warning" in said) == (0, False)
    slack.errors["conversations.history"] = ["missing_scope"]
    code, said = check()
    assert (code, "give the app channels:history" in said) == (0, True)
    slack.scopes = "channels:history,chat:write.customize"
    code, said = check()
    assert (code, "lacks chat:write" in said) == (1, True)
    assert slack.posted == []
