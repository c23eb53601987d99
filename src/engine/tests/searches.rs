//! Finding stored investigations.

use super::*;
use crate::history::{Listed, Search};

impl World {
    async fn search(&self, text: &str, before: Option<u64>, limit: usize) -> Listed {
        let search = Search::parse(Search::terms_of(text)).unwrap();
        self.history().investigations(&search, None, before, limit).await.unwrap()
    }

    async fn found(&self, text: &str) -> Vec<u64> {
        ids(&self.search(text, None, 100).await)
    }

    /// The cheapest way to a record for each.
    async fn fire_and_resolve(&self, subjects: Vec<Subject>) {
        self.post(0, subjects.clone()).await;
        self.post(0, subjects.into_iter().map(|subject| Subject { alerts: 0, ..subject })).await;
    }
}

fn ids(listed: &Listed) -> Vec<u64> {
    listed.investigations.iter().map(|investigation| investigation.id).collect()
}

#[tokio::test]
async fn matchers_words_and_pods_find_what_they_name() {
    let world = World::new("").await;
    let crash = ("alertname", "KubePodCrashLooping");
    for labels in [
        &[crash, ("namespace", "shop"), ("pod", "cart-7d9f8b6c5d-2xk9p")][..],
        &[crash, ("namespace", "billing"), ("pod", "ledger-0"), ("severity", "critical")],
        &[("alertname", "Disk full"), ("namespace", "shop"), ("persistentvolumeclaim", "data")],
        &[("alertname", "NodeDown"), ("node", "node-1")],
        &[crash, ("namespace", "kube-system"), ("pod", "etcd-node-1"), ("node", "node-1")],
    ] {
        world.reported(&Subject::example(labels)).await;
    }
    for (text, expected) in [
        ("", &[5, 4, 3, 2, 1][..]),
        ("namespace=shop", &[3, 1]),
        ("namespace=\"\"", &[4]),
        ("namespace!=shop alertname=~\"Kube.*\"", &[5, 2]),
        ("{ namespace = \"shop\", alertname = \"Disk full\" }", &[3]),
        ("workload=cart", &[1]),
        ("workload=car", &[]),
        ("severity=critical", &[2]),
        ("CRASHLOOP shop", &[1]),
        ("\"disk full\"", &[3]),
        ("cart billing", &[]),
        ("pod=cart-5c6b8f9d7d-bcdfg", &[1]),
        ("cart-7d9f8b6c5d-2xk9p", &[1]),
        ("pod=~ledger-.*", &[2]),
        ("pod=etcd-node-1", &[5]),
        (".*", &[]),
    ] {
        assert_eq!(world.found(text).await, expected, "{text}");
    }
}

#[tokio::test]
async fn all_conditions_must_hold_for_one_subject_of_a_group() {
    let world = World::new("").await;
    let slow =
        Subject::example(&[("alertname", "Slow"), ("namespace", "shop"), ("deployment", "db")]);
    world.post(0, [alert("shop", "cart"), slow]).await;
    world.work().await;

    assert_eq!(world.found("alertname=Slow workload=db").await, [1]);
    assert_eq!(world.found("alertname=Slow workload=cart").await, [0; 0]);
}

#[tokio::test]
async fn runs_that_end_out_of_order_are_listed_in_order() {
    let world = World::new("").await;
    world.post(0, ["a", "b", "c"].map(|namespace| alert(namespace, "cart"))).await;
    for claim in world.claim().await.iter().rev() {
        world.complete(claim).await;
    }
    assert_eq!(world.found("").await, [3, 2, 1]);
}

#[tokio::test]
async fn pages_hold_each_match_once_however_rare_and_old() {
    let world = World::new("").await;
    let subject = |id: u64| match id % 1100 {
        1 => critical("shop", &format!("rare{id}")),
        _ => alert("shop", &format!("app{id}")),
    };
    world.fire_and_resolve((1..=4500).map(subject).collect()).await;

    let rare = vec![4401, 3301, 2201, 1101, 1];
    assert_eq!(world.found("rare").await, rare);
    for (text, limit, expected) in [
        ("rare", 2, rare.clone()),
        // The catalogue does not have this label, so each request opens only so many.
        ("severity=critical", 100, rare),
        ("workload=~app1..", 7, (100..200).rev().collect()),
    ] {
        let (mut found, mut before) = (Vec::new(), Some(u64::MAX));
        while before.is_some() {
            let page = world.search(text, before, limit).await;
            found.extend(ids(&page));
            before = page.next;
        }
        assert_eq!(found, expected, "{text}");
    }
}

#[tokio::test]
async fn an_outcome_narrows_the_list_and_expiry_empties_it() {
    let world = World::new("store: {retention: 1d}").await;
    world.fire_and_resolve(vec![alert("shop", "blip")]).await;
    world.wait(DAY);
    world.reported(&alert("shop", "cart")).await;
    let all = Search::default();
    let resolved = world.history().investigations(&all, Some("resolved"), None, 10).await.unwrap();
    assert_eq!(ids(&resolved), [1]);

    world.wait(HOUR);
    world.expire().await;
    assert_eq!(world.found("").await, [2]);
    assert!(world.history().investigation(1).await.unwrap().is_none());
}
