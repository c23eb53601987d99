use super::*;
use crate::report::{Facts, Symptom};

/// Fires an alert whose evidence shows the symptom. True if it got its own run.
async fn fails(world: &World, subject: &Subject, symptom: Symptom) -> bool {
    assert_eq!(world.fire(subject).await, Admitted::Queued);
    let claim = world.claim_one().await;
    let facts =
        Facts { fingerprint: subject.fingerprint, symptom: Some(symptom), ..Facts::default() };
    let explained = world.engine.notify_explained(claim.lease.id, Vec::new(), vec![facts]).await;
    let has_run = explained.unwrap().is_empty();
    if has_run {
        world.complete(&claim).await;
    }
    world.work().await;
    has_run
}

/// Four owners with one symptom.
async fn outage(config: &str) -> (World, [Subject; 4], Vec<bool>) {
    let (world, subjects) =
        (World::new(config).await, ["a", "b", "c", "d"].map(|it| alert(it, "web")));
    let mut runs = Vec::new();
    for subject in &subjects {
        runs.push(fails(&world, subject, Symptom::Dns).await);
    }
    (world, subjects, runs)
}

#[tokio::test]
async fn from_the_third_owner_the_operators_get_one_run_and_the_owners_a_notice() {
    let (world, _, runs) = outage("").await;
    assert_eq!(runs, [true, true, false, false]);
    let mut sent = world.delivered().await;
    sent.sort();
    let expected = ["plain to c", "plain to d", "report to a", "report to b", "report to sre"];
    assert_eq!(sent, expected.map(|it| format!("{it}@example.com")));

    assert!(fails(&world, &alert("e", "web"), Symptom::NoNode(None)).await, "another symptom");
    world.deliver().await;
    assert!(!fails(&world, &alert("f", "web"), Symptom::Dns).await);
    let reason = world.deliver().await[0].messages[0].reason.clone().unwrap();
    assert!(
        matches!(reason, Reason::SharedCause { symptom, .. } if symptom == "DNS lookups fail, in 5 namespaces so far")
    );
}

#[tokio::test]
async fn one_owner_counts_once_and_only_for_ten_minutes() {
    let world = World::new("").await;
    for (namespace, workload) in [("a", "x"), ("a", "y"), ("a", "z"), ("b", "x")] {
        assert!(fails(&world, &alert(namespace, workload), Symptom::Dns).await);
    }
    world.wait(11 * MINUTE);
    assert!(fails(&world, &alert("c", "x"), Symptom::Dns).await);
}

#[tokio::test]
async fn what_outlasts_the_first_subjects_by_15_minutes_is_investigated() {
    let (world, [first @ .., last], _) = outage("").await;
    world.wait(30 * MINUTE);
    assert_eq!(world.fire(&last).await, Admitted::Duplicate);
    world.deliver().await;
    for subject in &first {
        world.resolve(subject).await;
    }
    world.wait(14 * MINUTE);
    assert_eq!(world.fire(&last).await, Admitted::Duplicate);
    world.work().await;
    assert!(world.delivered().await.contains(&"resolved to sre@example.com".into()));
    world.wait(MINUTE);
    assert!(fails(&world, &last, Symptom::Dns).await);
}

#[tokio::test]
async fn a_shared_cause_ends_after_an_hour() {
    let (world, [.., last], _) = outage("").await;
    world.wait(HOUR + 14 * MINUTE);
    assert_eq!(world.fire(&last).await, Admitted::Duplicate);
    world.wait(MINUTE);
    assert!(fails(&world, &last, Symptom::Dns).await);
}

#[tokio::test]
async fn owners_keep_their_runs_if_the_operators_would_get_none() {
    let (.., runs) = outage("routes: [{matchers: [alertname=SharedCause], action: ignore}]").await;
    assert_eq!(runs, [true; 4]);
}
