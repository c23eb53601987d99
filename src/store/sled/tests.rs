use std::{collections::BTreeMap, fs, path::Path};

use super::*;
use crate::{alert::Fingerprint, testing::wait_for_sled, time::steady_clock};

fn open(path: &Path) -> Result<Sled> {
    Sled::open(path, 0, steady_clock())
}

fn put(store: &mut Sled, key: &[u8], value: Option<Vec<u8>>) {
    store
        .commit(Changes {
            writes: [(key.to_vec(), value)].into(),
            durable: true,
            ..Changes::default()
        })
        .unwrap();
}

fn files(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap());
    entries
        .map(|entry| {
            (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap_or_default())
        })
        .collect()
}

#[test]
fn no_value_exceeds_four_kib_and_a_shorter_one_leaves_no_chunks_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(folder.path()).unwrap();
    for (length, chunks) in [(300_000, 76), (4100, 2), (999, 1), (0, 1)] {
        let value: Vec<u8> =
            (0..).flat_map(|n: u32| Fingerprint::of([&*n.to_string()]).0).take(length).collect();
        put(&mut store, b"\x01key", Some(value.clone()));
        assert!(store.get(&[b"\x01key"]).unwrap() == [Some(value)]);
        let tree = &store.database.as_ref().unwrap().tree;
        assert!(tree.iter().values().all(|value| value.unwrap().len() <= 4096));
        assert_eq!(tree.len(), 1 + chunks);
    }
    assert_eq!(fs::read_dir(folder.path().join("blobs")).unwrap().count(), 0);
}

#[test]
fn a_second_process_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = open(folder.path()).unwrap();
    assert!(
        open(folder.path()).err().unwrap().to_string().contains("is locked by another process")
    );
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_untouched() {
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let cases: [(&str, Damage, &str); 7] = [
        ("db", |bytes| Some(vec![0xa5; bytes.len()]), "is damaged"),
        ("db", |bytes| Some(bytes[..2000].to_vec()), "is damaged"),
        ("db", |bytes| Some([&bytes[..3000], &[0; 6000], &bytes[9000..]].concat()), "is damaged"),
        ("db", |_| None, "is damaged"),
        ("conf", |_| Some(b"not a configuration".to_vec()), "is damaged"),
        ("format", |_| None, "is damaged"),
        ("format", |_| Some(b"3\n".to_vec()), "has format 3, newer"),
    ];
    for (name, damage, message) in cases {
        let folder = tempfile::tempdir().unwrap();
        let mut store = open(folder.path()).unwrap();
        (0..50).for_each(|n| put(&mut store, &[1, n], Some(vec![n; 500])));
        drop(store);
        wait_for_sled(folder.path());
        let file = folder.path().join(name);
        match damage(fs::read(&file).unwrap()) {
            Some(bytes) => fs::write(&file, bytes).unwrap(),
            None => fs::remove_file(&file).unwrap(),
        }
        let before = files(folder.path());
        let error =
            open(folder.path()).err().unwrap_or_else(|| panic!("{name} opened")).to_string();
        assert!(error.contains(message), "{name}: {error}");
        assert!(files(folder.path()) == before, "{name} was touched");
    }
}

#[test]
fn a_copy_that_lacks_the_latest_commits_opens_as_its_refusal_says() {
    let folder = tempfile::tempdir().unwrap();
    put(&mut open(folder.path()).unwrap(), b"\x01key", Some(vec![7]));
    wait_for_sled(folder.path());
    fs::write(folder.path().join("commits"), "999").unwrap();
    let refusal = open(folder.path()).err().unwrap().to_string();
    assert!(
        refusal.contains("delete its file `commits`") && !refusal.contains("empty"),
        "{refusal}"
    );

    fs::remove_file(folder.path().join("commits")).unwrap();

    assert_eq!(open(folder.path()).unwrap().get(&[b"\x01key"]).unwrap(), [Some(vec![7])]);
}
