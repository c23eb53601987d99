use super::*;

async fn fire_in(world: &World, namespaces: impl IntoIterator<Item = u32>) {
    world.post(0, namespaces.into_iter().map(|n| alert(&format!("team-{n}"), "app"))).await;
}

#[tokio::test]
async fn concurrent_runs_cannot_overshoot_the_count_and_the_reserve_is_for_critical_alerts() {
    let mut world =
        World::new("holmes: {concurrency: 50}\nbudget: {investigations_per_day: 5}").await;
    fire_in(&world, 0..7).await;
    let claims = world.claim().await;
    assert_eq!(claims.len(), 4);
    for claim in &claims {
        world.complete(claim).await;
    }
    world.restart().await;
    assert_eq!(world.work().await, 0);
    let reasons: Vec<_> =
        world.deliver().await.iter().filter_map(|sent| sent.messages[0].reason.clone()).collect();
    assert_eq!(reasons, vec![Reason::BudgetSpent("budget.investigations_per_day".into()); 3]);
    world.post(0, [critical("pay", "a"), critical("shop", "b")]).await;
    assert_eq!(world.work().await, 1);
}

#[tokio::test]
async fn a_namespace_and_a_route_each_have_a_budget_of_their_own() {
    let config = "budget: {investigations_per_namespace_per_day: 1}\nroutes: [{matchers: ['namespace=~team-.*'], budget: {investigations_per_day: 2}}]";
    let world = World::new(config).await;
    fire_in(&world, 0..5).await;
    assert_eq!(world.work().await, 2);
    for (workload, runs) in [("a", 1), ("b", 0)] {
        world.fire(&alert("shop", workload)).await;
        assert_eq!(world.work().await, runs);
    }
}

#[tokio::test]
async fn failed_stopped_and_crashed_runs_are_charged() {
    let mut world = World::new("").await;
    fire_in(&world, 0..3).await;
    let claims = world.claim().await;
    world.finish(&claims[0], End::Failed(Failure::ModelError), findings(1.0, &[])).await;
    world.finish(&claims[1], End::Notice(Reason::CostLimit), findings(2.0, &[])).await;
    assert!(
        world
            .engine
            .renew(claims[2].lease.id, Usage { usd: 4.0, ..Usage::default() })
            .await
            .unwrap()
    );
    world.restart().await;
    world.switch = Switch::default();
    world.claim().await;
    let status = world.engine.status().await.unwrap();
    assert_eq!((status.spent.runs, status.spent.usd, status.running), (3, 7.0, 0));
}

#[tokio::test]
async fn a_run_may_spend_only_what_is_left() {
    let world = World::new("budget: {usd_per_day: 7, critical_reserve: 0, max_share: 1}").await;
    fire_in(&world, 0..2).await;
    let first = world.claim_one().await;
    world.finish(&first, End::Answered, findings(4.0, &[])).await;
    assert_eq!(world.claim_one().await.lease.plan, Plan::Run { max_usd: 3.0 });
}

#[tokio::test]
async fn a_spent_budget_gives_one_notice_a_window_and_a_run_once_it_rolls() {
    let (world, cart) =
        (World::new("budget: {investigations_per_day: 1}").await, alert("shop", "cart"));
    world.reported(&alert("pay", "api")).await;
    world.wait(HOUR * 21);
    let (mut runs, mut delivered) = (Vec::new(), Vec::new());
    for _ in 0..60 {
        world.fire(&cart).await;
        runs.push(world.work().await);
        delivered.extend(world.delivered().await);
        world.wait(MINUTE * 5);
    }
    assert_eq!((runs.iter().sum::<usize>(), runs[36]), (1, 1));
    assert_eq!(delivered, ["plain to shop@example.com", "report to shop@example.com"]);
}

#[tokio::test]
async fn a_plain_route_spends_nothing_until_the_severity_leaves_it() {
    let world = World::new("routes: [{matchers: [severity!=critical], action: plain}]").await;
    world.fire(&alert("shop", "cart")).await;
    assert_eq!(world.work().await, 0);
    world.wait(HOUR);
    assert_eq!(world.fire(&alert("shop", "cart")).await, Admitted::Duplicate);
    assert_eq!(
        (world.fire(&critical("shop", "cart")).await, world.work().await),
        (Admitted::Queued, 1)
    );
}
