use super::*;

const ON_CALL: &str =
    "routes: [{matchers: [severity=critical], to: [shop@example.com, oncall@example.com]}]";

#[tokio::test]
async fn what_resolves_before_its_run_costs_nothing_and_may_fire_again() {
    let (world, cart) = (World::new("").await, alert("shop", "cart"));
    world.fire(&cart).await;
    world.resolve(&cart).await;
    assert_eq!(
        (world.work().await, world.deliver().await.len(), world.given_up("resolved")),
        (0, 0, 1)
    );
    world.fire(&cart).await;
    world.resolve(&cart).await;
    world.reported(&cart).await;
    assert_eq!(world.engine.status().await.unwrap().queued, 0);
}

#[tokio::test]
async fn one_follow_up_goes_when_every_subject_has_resolved_in_every_group() {
    let (world, cart, search) =
        (World::new("").await, alert("shop", "cart"), alert("shop", "search"));
    world.post(1, [cart.clone(), search.clone()]).await;
    world.post(2, [cart.clone()]).await;
    world.work().await;
    let report = world.deliver().await.remove(0);
    world.resolve_in(1, &cart).await;
    world.resolve_in(1, &search).await;
    assert_eq!(world.delivered().await, [""; 0]);
    world.resolve_in(2, &cart).await;
    world.resolve_in(2, &cart).await;
    let attempt = world.attempt().await.unwrap();
    assert_eq!(
        (attempt.envelope.messages[0].kind, &attempt.thread.as_ref().unwrap().id),
        (MessageKind::Resolved, &report.key)
    );
    assert!(world.attempt().await.is_none());
}

#[tokio::test]
async fn past_sixteen_groups_a_subject_only_expires() {
    let (world, cart) = (World::new("").await, alert("shop", "cart"));
    for group in 0..17 {
        world.post(group, [cart.clone()]).await;
    }
    world.work().await;
    for group in 0..17 {
        world.resolve_in(group, &cart).await;
    }
    assert_eq!(world.delivered().await, ["report to shop@example.com"]);
}

#[tokio::test]
async fn flapping_adds_one_follow_up_a_window() {
    let (world, cart) = (World::new("").await, alert("shop", "cart"));
    world.reported(&cart).await;
    for _ in 0..10 {
        world.resolve(&cart).await;
        assert_eq!(world.fire(&cart).await, Admitted::Duplicate);
    }
    let flapping: Vec<_> =
        world.deliver().await.iter().map(|sent| sent.messages[0].flapping).collect();
    assert_eq!(flapping, [false, true]);
}

#[tokio::test]
async fn a_rising_severity_tells_the_old_recipients_and_gives_new_ones_the_report() {
    let world = World::new(ON_CALL).await;
    world.reported(&alert("shop", "cart")).await;
    for subject in [critical("shop", "cart"), alert("shop", "cart"), critical("shop", "cart")] {
        assert_eq!((world.fire(&subject).await, world.work().await), (Admitted::Duplicate, 0));
    }
    assert_eq!(
        world.delivered().await,
        ["escalated to shop@example.com", "report to oncall@example.com"]
    );
    world.resolve(&alert("shop", "cart")).await;
    assert_eq!(
        world.delivered().await,
        ["resolved to shop@example.com", "resolved to oncall@example.com"]
    );
}

#[tokio::test]
async fn what_happens_during_the_run_is_followed_up_after_its_report() {
    let (world, cart) = (World::new(ON_CALL).await, alert("shop", "cart"));
    world.fire(&cart).await;
    let claim = world.claim_one().await;
    world.fire(&critical("shop", "cart")).await;
    world.resolve(&cart).await;
    world.complete(&claim).await;
    let mut delivered = world.delivered().await;
    world.wait(SECOND);
    delivered.extend(world.delivered().await);
    let to_owner: Vec<_> =
        delivered.iter().filter_map(|sent| sent.strip_suffix(" to shop@example.com")).collect();
    assert_eq!((to_owner[0], to_owner.len(), delivered.len()), ("report", 3, 5));
}

#[tokio::test]
async fn an_unscoped_report_goes_to_a_route_only_if_the_route_says_so() {
    let route = |unscoped| {
        format!(
            "home_namespaces: [otel]\nroutes: [{{matchers: [], to: [team@example.com], unscoped: {unscoped}}}]"
        )
    };
    for (unscoped, to) in
        [(false, "report to sre@example.com"), (true, "report to team@example.com")]
    {
        let world = World::new(&route(unscoped)).await;
        world
            .post(0, [alert("otel", "collector"), Subject::example(&[("alertname", "Etcd")])])
            .await;
        world.work().await;
        assert_eq!(world.delivered().await, [to, to]);
    }
}

#[tokio::test]
async fn a_return_that_resolves_before_its_report_sends_no_mail() {
    let (world, cart) = (World::new("").await, alert("shop", "cart"));
    world.reported(&cart).await;
    world.resolve(&cart).await;
    assert_eq!(world.delivered().await, ["resolved to shop@example.com"]);
    world.wait(DAY);
    world.fire(&cart).await;
    world.resolve(&cart).await;
    world.fire(&cart).await;
    let claim = world.claim_one().await;
    world.resolve(&cart).await;
    world.finish(&claim, End::Failed(Failure::Unreachable), Findings::default()).await;
    assert_eq!(world.delivered().await, [""; 0]);
}

#[tokio::test]
async fn what_resolves_while_it_waits_for_its_next_run_closes_its_last_report() {
    let (world, cart) = (World::new("").await, alert("shop", "cart"));
    world.reported(&cart).await;
    world.wait(HOUR * 6);
    assert_eq!(world.fire(&cart).await, Admitted::Queued);
    world.resolve(&cart).await;
    assert_eq!(world.delivered().await, ["resolved to shop@example.com"]);
}

#[tokio::test]
async fn a_rise_is_told_although_the_window_has_had_its_notice() {
    let world = World::new(
        "budget: {investigations_per_day: 0}\nroutes: [{matchers: [severity=critical], \
         to: [oncall@example.com]}, {matchers: [], action: plain}]",
    )
    .await;
    world.fire(&alert("shop", "cart")).await;
    world.work().await;
    assert_eq!(world.delivered().await, ["plain to shop@example.com"]);
    for _ in 0..2 {
        assert_eq!(world.fire(&critical("shop", "cart")).await, Admitted::Queued);
        world.work().await;
        world.wait(MINUTE * 15);
    }
    assert_eq!(
        world.delivered().await,
        ["escalated to shop@example.com", "plain to oncall@example.com"]
    );
}

#[tokio::test]
async fn a_run_that_began_unscoped_stays_so_across_a_reload() {
    let (mut world, collector) =
        (World::new("home_namespaces: [otel]").await, alert("otel", "app"));
    world.fire(&collector).await;
    let claim = world.claim_one().await;
    world.reload("");
    world.finish(&claim, End::Answered, Findings { unscoped: true, ..findings(0.1, &[]) }).await;
    assert_eq!(world.delivered().await, ["report to sre@example.com"]);
    world.wait(HOUR * 6);
    world.fire(&collector).await;
    assert!(world.claim_one().await.history.is_empty());
}
