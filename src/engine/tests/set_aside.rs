//! A record that cannot be decoded, or that a later release has added fields to, stops nothing.

use rmpv::Value;
use serde::{Deserialize, Serialize};

use super::{transfer::rest_of, *};
use crate::store::{Key, Order, Table};

/// Any record of the table with this prefix.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Raw<const PREFIX: u8>(Value);

impl<const PREFIX: u8> Table for Raw<PREFIX> {
    const PREFIX: u8 = PREFIX;
    const NAME: &'static str = "raw";
}

/// Changes each record of one table, and returns how many there were.
async fn rewrite<const PREFIX: u8>(world: &World, change: fn(&mut Value)) -> usize {
    let rewrite = world.engine.write(move |tx| {
        let all = Key::<Raw<PREFIX>>::all();
        let records = tx.scan(&all, &all.end(), Order::Ascending, usize::MAX)?;
        let count = records.len();
        for (key, mut record) in records {
            change(&mut record.0);
            tx.put(key, &record)?;
        }
        Ok(count)
    });
    rewrite.await.unwrap()
}

/// A report that has gone, one that is being sent, a run with a follower, and a queued subject.
async fn busy_world() -> World {
    let world = World::new("holmes: {concurrency: 2}").await;
    world.reported(&alert("done", "app")).await;
    world.fire(&alert("sending", "app")).await;
    world.work().await;
    world.attempt().await.unwrap();
    world.fire(&alert("running", "app")).await;
    world.claim_one().await;
    world.fire(&follower()).await;
    world.claim().await;
    world.fire(&alert("queued", "app")).await;
    world
}

fn follower() -> Subject {
    Subject::example(&[("alertname", "Slow"), ("namespace", "running"), ("deployment", "app")])
}

/// After a crash and Alertmanager's next repeat, everything ends and every owner has heard.
async fn assert_recovers(mut world: World, table: u8) {
    world.restart().await;
    let (owners, mut told) = (["sending", "running", "queued", "new"], Vec::new());
    for _ in 0..3 {
        world
            .post(0, owners.map(|owner| alert(owner, "app")).into_iter().chain([follower()]))
            .await;
        world.work().await;
        told.extend(
            world.deliver().await.into_iter().map(|sent| sent.messages[0].owner.to_string()),
        );
        world.wait(HOUR);
    }
    // What was set aside may have been the very message or report that was on its way.
    let missed: Vec<_> = owners.iter().filter(|owner| !told.contains(&owner.to_string())).collect();
    assert!(missed.iter().all(|owner| **owner == "sending"), "table {table}: {missed:?}");
    let status = world.engine.status().await.unwrap();
    assert_eq!((status.queued, status.running), (0, 0), "table {table}");
}

macro_rules! for_tables {
    ($($prefix:literal)*) => {
        #[tokio::test]
        async fn a_record_that_cannot_be_decoded_is_set_aside_and_the_work_goes_on() {
            $(
                let world = busy_world().await;
                assert!(rewrite::<$prefix>(&world, |it| *it = "damaged".into()).await > 0, "{}", $prefix);
                assert!(rest_of(world.engine.export()).await.contains(r#""table":"set_aside""#));
                assert_recovers(world, $prefix).await;
            )*
        }

        #[tokio::test]
        async fn fields_that_a_later_release_appends_are_ignored() {
            let world = busy_world().await;
            let before = rest_of(world.engine.export()).await;
            $(rewrite::<$prefix>(&world, append_fields).await;)*
            assert!(rest_of(world.engine.export()).await == before);
            assert_recovers(world, 0).await;
        }
    };
}

// Those of work in progress, and of the history that it writes.
for_tables!(1 3 5 6 7 8 9 13 14 16 19 21 22 23 26 29 30 31 32 33 35 36);

/// To a struct, and to the owners within it: those are the pairs that start with no cluster.
fn append_fields(record: &mut Value) {
    fn to_owners(value: &mut Value) {
        let Value::Array(fields) = value else { return };
        fields.iter_mut().for_each(to_owners);
        if matches!(&fields[..], [Value::Nil, Value::String(_)]) {
            fields.push("later".into());
        }
    }
    to_owners(record);
    // A list of records is no struct.
    if let Value::Array(fields) = record
        && fields.iter().any(|field| !field.is_array())
    {
        fields.extend([Value::Array(vec![1.into()]), Value::Nil]);
    }
}

#[tokio::test]
async fn what_only_a_query_meets_is_counted_too_and_survives_an_export() {
    let (world, restored) = (busy_world().await, World::new("").await);
    rewrite::<22>(&world, |record| *record = Value::Nil).await;
    assert!(world.history().investigation(1).await.unwrap().unwrap().report.is_none());
    world.fire(&alert("new", "app")).await;
    assert_eq!(world.engine.status().await.unwrap().set_aside, 1);

    super::transfer::import(&restored, &rest_of(world.engine.export()).await).await.unwrap();
    assert_eq!(restored.engine.status().await.unwrap().set_aside, 2);
}
