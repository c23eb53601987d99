use insta::assert_snapshot;

use crate::{
    holmes::{Holmes, closed_port, stream},
    sandbox::{Mail, Sandbox, addressed, case},
};

fn mails(sandbox: &Sandbox) -> Vec<Mail> {
    let folder = sandbox.names().into_iter().find(|name| name.starts_with("holmes-relay-demo-"));
    sandbox.mails(&folder.unwrap())
}

#[test]
fn from_an_empty_folder_it_tells_one_incident_and_leaves_nothing_else() {
    let sandbox = Sandbox::empty();
    assert_snapshot!("demo", sandbox.run("demo").transcript());
    let mails = mails(&sandbox);
    assert_eq!(addressed(&mails), ["shop@example.com report", "shop@example.com resolved"]);
    assert!(
        mails[0].everything.contains("rollout undo")
            && mails[0].everything.contains("memory limit: 512Mi → 128Mi")
            && mails[0].everything.contains("recorded-demo-answer")
    );
    assert!(mails[1].everything.contains("HighErrorRate"));
    assert_eq!(sandbox.names().len(), 1);
}

#[test]
fn the_variables_of_a_real_relay_do_not_reach_it() {
    let sandbox = Sandbox::empty();
    let mut demo = sandbox.command("demo");
    demo.env("HOLMES_RELAY__STORE__PATH", "real").env("HOLMES_RELAY__MAIL__DOMAIN", "real.example");
    assert!(demo.output().unwrap().status.success());
    assert_eq!(
        addressed(&mails(&sandbox)),
        ["shop@example.com report", "shop@example.com resolved"]
    );
    assert!(!sandbox.path("real").exists());
}

#[test]
fn each_owner_in_a_users_body_gets_a_report_and_the_replay_is_named() {
    let sandbox = Sandbox::empty();
    let ran = sandbox.feed("demo -", &case("03-mixed-status-namespaces.json"));
    assert!(
        ran.code == 0 && ran.stdout.contains("the analysis is not about your alerts"),
        "{}",
        ran.transcript()
    );
    let owners = ["billing", "shop", "streams"].map(|owner| format!("{owner}@example.com report"));
    assert_eq!(addressed(&mails(&sandbox)), owners);
}

#[test]
fn a_body_with_nothing_firing_says_so() {
    for name in ["09-heartbeats.json", "10-all-resolved.json"] {
        let sandbox = Sandbox::empty();
        let ran = sandbox.feed("demo -", &case(name));
        assert!(ran.code == 0 && ran.stdout.contains("no run and no mail"), "{}", ran.transcript());
        assert!(sandbox.names().is_empty());
    }
}

#[test]
fn a_broken_or_missing_body_exits_2() {
    let sandbox = Sandbox::empty();
    sandbox.write("cut.json", case("11-invalid-cut-off.json"));
    sandbox.run("demo cut.json").fails(2, "cut.json: the body is not valid JSON");
    sandbox.run("demo none.json").fails(2, "none.json: No such file");
}

#[test]
fn a_given_holmes_is_asked_instead_of_the_recording() {
    let (sandbox, holmes) = (Sandbox::empty(), Holmes::answering());
    let ran = sandbox.run(&format!("demo --holmes-url {} --model small", holmes.server.url));
    assert!(ran.code == 0 && !ran.stdout.contains("recorded"), "{}", ran.transcript());
    assert_eq!(holmes.prompts().len(), 1);
    assert!(mails(&sandbox)[0].everything.contains("The disk is full."));
}

#[test]
fn a_holmes_that_gives_no_answer_shows_the_plain_notice_and_fails() {
    let (sandbox, holmes) = (Sandbox::empty(), Holmes::new(|_| stream(&[], "")));
    sandbox
        .run(&format!("demo --holmes-url {}", holmes.server.url))
        .fails(1, "Holmes gave no report");
    assert_eq!(addressed(&mails(&sandbox)), ["shop@example.com plain"]);
}

#[test]
fn a_holmes_that_is_not_there_is_named_at_once() {
    let (_socket, url) = closed_port();
    Sandbox::empty().run(&format!("demo --holmes-url {url}")).fails(1, "could not be reached");
    Sandbox::empty().run("demo --holmes-url localhost:5050").fails(2, "must start with http://");
}
