use std::{io::Cursor, path::Path};

use super::*;
use crate::{
    engine::read_export,
    store::{Export, ImportError},
};

pub async fn rest_of(mut export: Export) -> String {
    let mut text = String::new();
    while let Some(lines) = export.recv().await {
        text += str::from_utf8(&lines.unwrap()).unwrap();
    }
    text
}

pub async fn import(world: &World, text: &str) -> Result<usize, ImportError> {
    let reader = read_export(Cursor::new(text.to_owned()), Path::new("backup.jsonl"));
    world.engine.import(reader.map_err(ImportError::File)?).await
}

/// A line for each record.
async fn stored(world: &World) -> Vec<String> {
    let export = rest_of(world.engine.export()).await;
    export.lines().filter(|line| line.starts_with(r#"{"table""#)).map(Into::into).collect()
}

fn many(namespace: &str, count: usize) -> impl Iterator<Item = Subject> {
    (0..count).map(move |n| alert(namespace, &format!("w{n}")))
}

/// A report that has gone, one that waits to be tried again, and more queued subjects than a page holds.
async fn busy_world() -> World {
    let world = World::new("").await;
    world.reported(&alert("shop", "cart")).await;
    world.fire(&critical("billing", "ledger")).await;
    world.work().await;
    let retry = Sent::Retry { reply: "451 later".into(), after: None };
    world.settle(&world.attempt().await.unwrap(), retry).await;
    world.post(0, many("search", 1500)).await;
    world
}

#[tokio::test]
async fn an_import_restores_every_record() {
    let (old, new) = (busy_world().await, World::new("").await);
    let records = import(&new, &rest_of(old.engine.export()).await).await.unwrap();
    let before = stored(&old).await;
    assert_eq!(records, before.len());
    assert!(stored(&new).await == before);
}

#[tokio::test]
async fn an_export_shows_one_moment_while_work_goes_on() {
    let world = busy_world().await;
    let at_rest = rest_of(world.engine.export()).await;

    let mut export = world.engine.export();
    let first = String::from_utf8(export.recv().await.unwrap().unwrap()).unwrap();
    world.post(0, many("later", 500)).await;
    world.wait(MINUTE);
    world.work().await;
    world.deliver().await;
    assert!(first + &rest_of(export).await == at_rest);
}

#[tokio::test]
async fn leases_in_an_export_end_on_import() {
    let (old, new) = (World::new("").await, World::new("").await);
    old.post(0, [alert("shop", "cart"), alert("billing", "ledger")]).await;
    old.complete(&old.claim().await[0]).await;
    old.attempt().await.unwrap();

    import(&new, &rest_of(old.engine.export()).await).await.unwrap();
    assert_eq!(new.work().await, 1);
    assert_eq!(new.deliver().await.len(), 2);
}

#[tokio::test]
async fn a_store_that_is_not_empty_is_refused() {
    let world = World::new("").await;
    let empty = rest_of(world.engine.export()).await;
    world.fire(&alert("shop", "cart")).await;
    assert!(matches!(import(&world, &empty).await, Err(ImportError::NotEmpty)));
    assert_eq!(world.engine.status().await.unwrap().queued, 1);
}

#[tokio::test]
async fn a_cut_off_or_damaged_export_changes_nothing() {
    let (whole, world) = (rest_of(busy_world().await.engine.export()).await, World::new("").await);
    let lines: Vec<_> = whole.lines().collect();
    let without = |at: usize| [&lines[..at], &lines[at + 1..]].concat().join("\n");
    for (text, cause) in [
        (String::new(), "is empty"),
        (without(0), "line 1: this is not the header"),
        (whole.replacen(r#"export":2"#, r#"export":3"#, 1), "has format 3"),
        (without(lines.len() - 1), "is cut off"),
        (whole[..whole.len() - 200].into(), "is cut off"),
        (without(1200), "and was written with"),
        (whole.replace("out of memory", "out of luck"), "checksum"),
        (whole.replace(r#""table":"findings""#, r#""table":"other""#), "record is damaged"),
        (whole.repeat(2), "more after the end"),
    ] {
        let message = import(&world, &text).await.unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains(CAUSE), "{cause}: {message}");
        assert!(stored(&world).await.is_empty(), "{cause}");
    }
    let from_windows = format!("\u{feff}{}\r\n", whole.replace('\n', "\r\n"));
    assert_eq!(import(&world, &from_windows).await.unwrap(), lines.len() - 2);
}
