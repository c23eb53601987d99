//! What only a shared store has to get right. These need a server; `tests/stack/test_replicas_store.py` runs them.

use std::sync::mpsc;

use tokio::time::timeout;

use super::*;
use crate::store::{Access, StoreError, TestDatabase};

async fn replicas(config: &str) -> (World, World) {
    let first = World::new(config).await;
    assert!(first.engine.store.is_shared(), "HOLMES_RELAY_TEST_DATABASE is not set");
    let second = first.replica().await;
    (first, second)
}

/// Stalls `world` in a write, until the result is dropped.
async fn stall(world: &World) -> mpsc::Sender<()> {
    let (engine, (release, released)) = (world.engine.clone(), mpsc::channel());
    let (stalled, has_stalled) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let write = engine.write(move |tx| {
            tx.counters.queued += 1000;
            stalled.send(()).unwrap();
            let _ = released.recv();
            Ok(())
        });
        write.await
    });
    has_stalled.await.unwrap();
    release
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn reads_do_not_wait_for_a_writer() {
    let (first, second) = replicas("").await;
    first.fire(&alert("shop", "cart")).await;
    let _stalled = stall(&first).await;
    tokio::select! {
        biased;
        _ = second.engine.write(|_| Ok(())) => panic!("the stalled writer did not exclude another"),
        status = second.engine.status() => assert_eq!(status.unwrap().queued, 1),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_stalled_writer_is_thrown_out_and_commits_nothing() {
    let (first, second) = replicas("").await;
    let stalled = stall(&first).await;
    assert_eq!(second.fire(&alert("shop", "cart")).await, Admitted::Queued);
    drop(stalled);
    first.engine.store.ask(Access::Write, |_| Ok(())).await.unwrap();
    assert_eq!(second.engine.status().await.unwrap().queued, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_race_share_slots_subjects_and_deliveries() {
    let (first, second) = replicas("holmes: {concurrency: 3}").await;
    let subjects: Vec<_> = (0..60).map(|n| alert(&format!("team{n}"), "cart")).collect();
    let (a, b) = tokio::join!(first.post(0, subjects.clone()), second.post(0, subjects));
    assert_eq!(a.iter().chain(&b).filter(|it| **it == Admitted::Queued).count(), 60);

    for _ in 0..20 {
        let (a, b) = tokio::join!(first.claim(), second.claim());
        assert_eq!(a.len() + b.len(), 3);
        for claim in a.iter().chain(&b) {
            first.complete(claim).await;
        }
    }
    let (a, b, c) = tokio::join!(first.deliver(), second.deliver(), second.deliver());
    let mut keys: Vec<_> = a.iter().chain(&b).chain(&c).map(|envelope| &envelope.key).collect();
    keys.sort();
    assert_eq!(keys.len(), 60);
    assert!(keys.windows(2).all(|pair| pair[0] != pair[1]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_starts_leaves_live_leases_alone_and_takes_over_dead_ones() {
    let (first, _) = replicas("").await;
    first.fire(&alert("shop", "cart")).await;
    let stalled = first.claim_one().await;
    let second = first.replica().await;
    second.tick(14).await;
    assert!(second.claim().await.is_empty());
    second.tick(1).await;
    let taken_over = second.claim_one().await;

    let late = first.engine.finish(stalled.lease.id, End::Answered, findings(0.1, &[])).await;
    assert_eq!(late, Ok(false));
    second.complete(&taken_over).await;
    assert_eq!(first.delivered().await, ["report to shop@example.com"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_scheduled_check_is_queued_by_one_replica() {
    let (first, second) = replicas("").await;
    let check = Subject { ask: Some("Is anything unhealthy?".into()), ..alert("shop", "cart") };
    let schedule = async |world: &World| {
        world.engine.schedule(check.clone(), world.now(), Switch::on()).await.unwrap()
    };
    let (a, b) = tokio::join!(schedule(&first), schedule(&second));
    assert_ne!(a, b);
    assert_eq!(first.work().await, 1);
    assert!(!schedule(&second).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_wakes_the_other_replica() {
    let (first, second) = replicas("").await;
    let woken = second.engine.store.wakers().investigate.notified();
    // Its listener may still be connecting, and what it misses is lost.
    let keep_posting = async {
        for n in 0.. {
            first.fire(&alert(&format!("team{n}"), "cart")).await;
        }
    };
    tokio::select! {
        woken = timeout(MINUTE, woken) => woken.unwrap(),
        () = keep_posting => {}
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_start_together_make_the_tables_once() {
    let database = TestDatabase::new().await.unwrap();
    let start = async |_| {
        let store = database.open(Default::default(), None).await?;
        store.ask(Access::Read, |worker| worker.transact(Access::Read, (), |tx| Ok(tx.now))).await
    };
    for begun in futures::future::join_all((0..12).map(start)).await {
        assert!(Time::now().since(begun.unwrap()) < MINUTE);
    }
    let one_row = "SELECT 1 / (count(*) = 1)::int FROM holmes_relay_format";
    database.execute(one_row).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_format_stops_a_running_replica_and_refuses_a_new_one() {
    let (first, _) = replicas("").await;
    let database = first.database.clone().unwrap();
    database.execute("UPDATE holmes_relay_format SET format = format + 1").await;

    assert!(first.engine.status().await.unwrap_err().to_string().contains("newer than"));
    assert!(!first.engine.store.is_up());
    assert!(matches!(database.open(Default::default(), None).await, Err(StoreError::Open(_))));
}
