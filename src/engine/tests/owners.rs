use super::*;
use crate::{engine::records::Dimension, history::Period};

fn reasons(sent: &[Envelope]) -> Vec<Reason> {
    sent.iter().filter_map(|sent| sent.messages[0].reason.clone()).collect()
}

#[tokio::test]
async fn a_teams_namespaces_share_its_budget_also_while_they_run() {
    let team = "{namespaces: [pay-.*], budget: {investigations_per_day: 2}}";
    let world = World::new(&format!("teams: {{pay: {team}}}")).await;
    world.post(0, ["pay-a", "pay-b", "pay-c", "shop"].map(|it| alert(it, "app"))).await;
    let claims = world.claim().await;
    assert_eq!(claims.len(), 3);
    for claim in &claims {
        world.complete(claim).await;
    }
    assert_eq!(world.work().await, 0);
    let [Reason::BudgetSpent(key)] = &reasons(&world.deliver().await)[..] else { panic!() };
    assert!(key.contains("team"), "{key}");

    let rows = world.history().cost(Dimension::Team, Period::last_days(1)).await.unwrap().rows;
    let runs: Vec<_> = rows.iter().map(|row| (row.name.as_deref(), row.totals.runs)).collect();
    assert_eq!(runs, [(Some("pay"), 2), (None, 1)]);
}

#[tokio::test]
async fn an_unknown_cluster_gets_a_notice_and_a_run_once_it_is_configured() {
    let mut world = World::new("cluster_name: us").await;
    let subject = Subject::example(&[("namespace", "shop"), ("cluster", "eu")]);
    world.fire(&subject).await;
    assert_eq!(world.work().await, 0);
    assert_eq!(reasons(&world.deliver().await), [Reason::UnknownCluster("eu".into())]);

    world.reload("cluster_name: us\nclusters: {eu: {}}");
    world.wait(HOUR);
    world.fire(&subject).await;
    assert_eq!(world.work().await, 1);
}
