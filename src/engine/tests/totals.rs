//! `cost` and `runbooks suggest`.

use super::*;
use crate::engine::{Tally, records::Dimension};

#[tokio::test]
async fn cost_adds_up_by_every_dimension_and_counts_a_shared_run_once() {
    let world = World::new("routes: [{matchers: [namespace=billing], model: glm}]").await;
    world.reported(&alert("billing", "ledger")).await;
    world.wait(DAY);
    let slow = Subject::example(&[("alertname", "Slow"), ("namespace", "shop")]);
    world.post(0, [alert("shop", "cart"), slow]).await;
    world.finish(&world.claim_one().await, End::Answered, findings(0.2, &[])).await;
    let alerts = [((Dimension::Day, "".into()), 40)].into();
    world.engine.save_tally(Tally { alerts, ..Tally::default() }).await.unwrap();

    for (by, expected) in [
        (Dimension::Day, [(Some("2027-01-15"), 1, 0.1), (Some("2027-01-16"), 1, 0.2)]),
        (Dimension::Namespace, [(Some("shop"), 1, 0.2), (Some("billing"), 1, 0.1)]),
        (Dimension::Alert, [(Some("Down"), 2, 0.2), (Some("Slow"), 1, 0.1)]),
        (Dimension::Model, [(None, 1, 0.2), (Some("glm"), 1, 0.1)]),
    ] {
        let cost = world.history().cost(by, 2).await.unwrap();
        let rows = cost.rows.iter().map(|it| (it.name.as_deref(), it.totals.runs, it.totals.usd));
        assert_eq!(rows.collect::<Vec<_>>(), expected);
        let total = cost.total;
        assert_eq!((total.totals.runs, total.totals.usd, total.runs_saved), (2, 0.3, 38));
    }
    assert_eq!(world.history().cost(Dimension::Namespace, 1).await.unwrap().rows.len(), 1);
}

#[tokio::test]
async fn only_a_toolset_that_keeps_failing_in_a_namespace_is_suggested_there() {
    use CallStatus::{Denied, Empty, Ok};
    let world = World::new("").await;
    let call = |tool: &str, status, wasted| Call {
        tool: tool.into(),
        toolset: tool.into(),
        description: String::new(),
        status,
        wasted,
        ..Call::default()
    };
    for run in 0..3 {
        for (namespace, loki) in [("shop", Empty), ("billing", Ok)] {
            let mut calls = vec![
                call("loki", loki, false),
                call("loki", Denied, false),
                call("sometimes", if run == 0 { Ok } else { Empty }, false),
                call("already-excluded", Empty, true),
                call("TodoWrite", Empty, false),
            ];
            calls.extend((run == 0).then(|| call("tried-once", Empty, false)));
            let report =
                Some(Report { audit: Audit { calls, ..Audit::default() }, ..Report::default() });
            world.fire(&alert(namespace, &format!("app{run}"))).await;
            let findings = Findings { report, ..Findings::default() };
            world.finish(&world.claim_one().await, End::Answered, findings).await;
        }
        world.wait(DAY);
    }

    let suggestions = world.history().suggestions(30, 3).await.unwrap();
    let loki = serde_json::json!({
        "runs": 3, "useful_runs": 0, "calls": 6, "empty_calls": 3, "failed_calls": 3, "denied_calls": 3,
    });
    assert_eq!(
        serde_json::json!(suggestions),
        serde_json::json!([{"namespace": "shop", "do_not_use": {"loki": loki}}])
    );
    assert!(world.history().suggestions(2, 3).await.unwrap().is_empty());
}
