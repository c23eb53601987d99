use super::*;

fn owners(claims: &[Claim]) -> Vec<String> {
    claims.iter().map(|claim| claim.lease.lane.owner.to_string()).collect()
}

/// The owners in the order in which they get a run, one at a time.
async fn turns(world: &World, runs: usize) -> Vec<String> {
    let mut claims = Vec::new();
    for _ in 0..runs {
        let claim = world.claim_one().await;
        world.complete(&claim).await;
        claims.push(claim);
    }
    owners(&claims)
}

#[tokio::test]
async fn thirty_workloads_in_five_namespaces_make_five_runs_after_the_wait() {
    let world = World::new("grouping: {wait: 10s}").await;
    for n in 0..30 {
        world.fire(&alert(&format!("team-{}", n % 5), &format!("app-{n}"))).await;
    }
    let early = world.engine.claim(Switch::on(), None).await.unwrap();
    assert_eq!((early.claims.len(), early.next_ready), (0, Some(SECOND * 10)));
    world.wait(SECOND * 10);
    assert_eq!(world.work().await, 5);
    for envelope in world.deliver().await {
        let message = &envelope.messages[0];
        assert_eq!(envelope.destination.to_string(), format!("{}@example.com", message.owner));
        assert_eq!(
            message.subjects.iter().filter(|subject| subject.owner == message.owner).count(),
            6
        );
    }
}

#[tokio::test]
async fn a_group_never_spans_clusters_or_routes() {
    let world =
        World::new("routes: [{matchers: [severity=critical], to: [oncall@example.com]}]").await;
    let elsewhere = Subject::example(&[("namespace", "shop"), ("cluster", "dev")]);
    world.post(0, [alert("shop", "a"), critical("shop", "b"), elsewhere]).await;
    assert_eq!(world.work().await, 3);
}

#[tokio::test]
async fn a_long_lane_is_taken_in_groups_with_critical_subjects_first() {
    let world = World::new("holmes: {concurrency: 1}").await;
    world
        .post(
            0,
            (0..70).map(|n| alert("shop", &format!("app-{n}"))).chain([critical("shop", "pay")]),
        )
        .await;
    let first = world.claim_one().await;
    assert_eq!((first.subjects.len(), &first.subjects[0]), (20, &critical("shop", "pay")));
    world.complete(&first).await;
    assert_eq!(world.work().await, 3);
    assert_eq!(
        world
            .deliver()
            .await
            .iter()
            .map(|envelope| envelope.messages[0].subjects.len())
            .sum::<usize>(),
        71
    );
    assert_eq!(world.engine.status().await.unwrap().queued, 0);
}

#[tokio::test]
async fn critical_goes_first_and_then_cluster_level() {
    let world = World::new("holmes: {concurrency: 1}").await;
    for subject in
        [alert("shop", "a"), Subject::example(&[("alertname", "Etcd")]), critical("pay", "b")]
    {
        world.fire(&subject).await;
        world.wait(SECOND);
    }
    assert_eq!(turns(&world, 3).await, ["pay", "cluster", "shop"]);
}

#[tokio::test]
async fn a_noisy_owner_takes_turns_with_quiet_ones_on_all_its_routes() {
    let world = World::new("holmes: {concurrency: 1}\ngrouping: {wait: 0s, max_subjects: 1}\nroutes: [{matchers: [deployment=app-1]}]").await;
    world.post(0, (0..9).map(|n| critical("noisy", &format!("app-{n}")))).await;
    world.wait(SECOND);
    world.post(0, [critical("quiet", "a"), critical("quiet", "b")]).await;
    assert_eq!(turns(&world, 5).await, ["noisy", "quiet", "noisy", "quiet", "noisy"]);
}

#[tokio::test]
async fn a_severity_that_rises_in_the_queue_changes_the_route() {
    let world =
        World::new("routes: [{matchers: [severity=critical], to: [oncall@example.com]}]").await;
    world.fire(&alert("shop", "cart")).await;
    assert_eq!(world.fire(&critical("shop", "cart")).await, Admitted::Duplicate);
    assert_eq!(world.work().await, 1);
    assert_eq!(world.delivered().await, ["report to oncall@example.com"]);
    assert_eq!(world.engine.status().await.unwrap().queued, 0);
}

#[tokio::test]
async fn subjects_of_a_route_that_a_reload_removed_follow_the_new_routes() {
    let mut world =
        World::new("routes: [{matchers: [namespace=shop], to: [old@example.com]}]").await;
    world.post(0, [alert("shop", "a"), alert("shop", "b")]).await;
    world.reload("routes: [{matchers: [deployment=a], to: [new@example.com]}]");
    world.claim().await.iter().for_each(|claim| assert_eq!(claim.subjects.len(), 1));
    world.restart().await;
    world.work().await;
    let mut delivered = world.delivered().await;
    delivered.sort();
    assert_eq!(delivered, ["report to new@example.com", "report to shop@example.com"]);
}

#[tokio::test]
async fn what_waits_an_hour_gets_a_notice_though_every_slot_is_taken() {
    let world = World::new("holmes: {concurrency: 1}").await;
    world.fire(&critical("pay", "api")).await;
    let _running = world.claim_one().await;
    world.fire(&alert("shop", "cart")).await;
    world.wait(HOUR);
    assert_eq!(world.claim_one().await.lease.plan, Plan::Notice(Reason::WaitedTooLong));
}

#[tokio::test]
async fn off_claims_nothing_and_an_hour_of_it_drops_the_queue_with_a_record() {
    let (mut world, cart) = (World::new("").await, alert("shop", "cart"));
    world.post(0, [cart.clone(), alert("pay", "api")]).await;
    world.switch = Switch::from_text("react: on\nreact.shop: off");
    assert_eq!(world.work().await, 1);
    world.wait(HOUR - SECOND);
    world.work().await;
    assert_eq!(world.engine.status().await.unwrap().queued, 1);
    world.wait(SECOND);
    world.work().await;
    assert_eq!((world.engine.status().await.unwrap().queued, world.given_up("switch_off")), (0, 1));
    assert_eq!(world.delivered().await, ["report to pay@example.com"]);
    world.switch = Switch::on();
    assert_eq!(world.fire(&cart).await, Admitted::Queued, "it was never marked as seen");
}

#[tokio::test]
async fn pods_on_a_node_that_is_down_get_a_notice_until_they_outlast_its_alert() {
    let world = World::new("").await;
    let node = Subject::example(&[("alertname", "KubeNodeNotReady"), ("node", "n1")]);
    let (cart, search) = (alert("shop", "cart"), alert("shop", "search"));
    world.reported(&node).await;
    world.post(0, [cart.clone(), search.clone()]).await;
    let claim = world.claim_one().await;
    let on_nodes = vec![on_node(&cart, "n1", true), on_node(&search, "n2", true)];
    assert_eq!(
        world.engine.notify_explained(claim.lease.id, on_nodes, Vec::new()).await.unwrap(),
        [cart.fingerprint]
    );
    world.complete(&claim).await;
    let sent = world.deliver().await;
    assert_eq!(sent[0].messages[0].reason, Some(Reason::NodeDown("n1".into())));
    assert_eq!(sent[1].messages[0].subjects, [search]);

    assert_eq!(world.fire(&cart).await, Admitted::Duplicate);
    world.wait(10 * MINUTE);
    world.resolve(&node).await;
    world.wait(14 * MINUTE);
    assert_eq!(world.fire(&cart).await, Admitted::Duplicate, "it needs time to recover");
    world.wait(MINUTE);
    assert_eq!(world.fire(&cart).await, Admitted::Queued);
}

#[tokio::test]
async fn subjects_that_move_to_a_waiting_lane_leave_no_turn_behind() {
    let mut world = World::new("routes: [{matchers: [severity=critical]}]").await;
    let teams: Vec<_> = (0..8).map(|n| format!("team-{n}")).collect();
    world.post(0, teams.iter().flat_map(|team| [critical(team, "a"), alert(team, "b")])).await;
    world.reload("holmes: {concurrency: 1}");
    world.wait(HOUR);
    world.work().await;
    let turns =
        world.engine.read(|tx| tx.list::<crate::engine::records::Turn>(&crate::store::Key::all()));
    assert_eq!((turns.await.unwrap().len(), world.engine.status().await.unwrap().queued), (0, 0));
}

#[tokio::test]
async fn a_run_starts_although_hundreds_of_notices_wait_ahead_of_it() {
    let world = World::new("routes: [{matchers: [severity=critical], action: plain}]").await;
    world.post(0, (0..500).map(|n| critical(&format!("team-{n}"), "app"))).await;
    world.fire(&alert("shop", "cart")).await;
    let (mut from, mut runs) = (Some(Default::default()), 0);
    while from.is_some() {
        let found = world.engine.claim(Switch::on(), from).await.unwrap();
        runs += found.claims.iter().filter(|claim| claim.lease.max_usd().is_some()).count();
        from = found.swept_to;
    }
    assert_eq!(runs, 1);
}

#[tokio::test]
async fn a_nodes_alert_that_never_resolves_counts_for_45_minutes_unless_the_api_server_confirms_it()
{
    for (minutes, is_confirmed, notices) in [(44, false, 1), (45, false, 0), (300, true, 1)] {
        let (world, cart) = (World::new("").await, alert("shop", "cart"));
        world
            .reported(&Subject::example(&[("alertname", "KubeNodeNotReady"), ("node", "n1")]))
            .await;
        world.wait(MINUTE * minutes);
        world.fire(&cart).await;
        let (id, on_nodes) =
            (world.claim_one().await.lease.id, vec![on_node(&cart, "n1", is_confirmed)]);
        let notified = world.engine.notify_explained(id, on_nodes, Vec::new()).await.unwrap();
        assert_eq!(notified.len(), notices, "{minutes} {is_confirmed}");
    }
}
