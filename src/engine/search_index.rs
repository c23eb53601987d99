//! What a search reads instead of the investigations: their names, packed so that 100,000 take a few megabytes.
//!
//! Patterns and parts of names are found by reading it through. For `=`, an index says which pages to read.

use std::collections::BTreeSet;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{context::Tx, records::Investigation};
use crate::{
    alert::workload_of_pod,
    store::{Key, Result},
};

/// A page is rewritten for each of its investigations, so it stays within about one of sled's chunks.
const IDS_A_PAGE: u64 = 32;

/// One subject of one investigation. A name that it lacks is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Listing {
    pub id: u64,
    pub outcome: CompactString,
    pub namespace: CompactString,
    pub alertname: CompactString,
    /// A subject is also listed under the workloads that its pods' names point to.
    pub workload: CompactString,
}

/// One page of the index: the listings of consecutive ids, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchIndex(pub Vec<Listing>);

impl SearchIndex {
    /// Of the page that lists `id`.
    pub fn key(id: u64) -> Key<Self> {
        Key::all().number(id / IDS_A_PAGE)
    }
}

/// An index entry: the page that lists this id has a listing with this namespace, alert name or workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mention(pub u64);

impl Mention {
    pub fn range(name: &str, value: &str) -> Key<Self> {
        Key::all().text(name).text(value)
    }

    /// Within a range, of the page that lists `id`.
    pub fn key(range: Key<Self>, id: u64) -> Key<Self> {
        range.number(id / IDS_A_PAGE)
    }
}

impl Listing {
    fn names(&self) -> [(&'static str, &str); 3] {
        [
            ("namespace", &self.namespace),
            ("alertname", &self.alertname),
            ("workload", &self.workload),
        ]
    }
}

pub fn add(tx: &mut Tx, investigation: &Investigation) -> Result<()> {
    let mut listings = BTreeSet::new();
    for subject in &investigation.subjects {
        let own = subject.workload.as_ref().map(|workload| workload.name.clone());
        let of_pods = subject.pods.iter().map(|pod| workload_of_pod(pod, None).name);
        listings.extend(of_pods.chain([own.unwrap_or_default()]).map(|workload| Listing {
            id: investigation.id,
            outcome: <&str>::from(&investigation.outcome).into(),
            namespace: subject.owner.namespace.clone().unwrap_or_default(),
            alertname: subject.alertname().into(),
            workload,
        }));
    }
    for (name, value) in listings.iter().flat_map(Listing::names) {
        tx.put(
            Mention::key(Mention::range(name, value), investigation.id),
            &Mention(investigation.id),
        )?;
    }
    tx.update(SearchIndex::key(investigation.id), |SearchIndex(page)| {
        let at = page.partition_point(|listing| listing.id < investigation.id);
        page.splice(at..at, listings);
    })
}

pub fn remove(tx: &mut Tx, id: u64) -> Result<()> {
    let SearchIndex(mut page) = tx.take(SearchIndex::key(id))?.unwrap_or_default();
    let removed: Vec<_> = page.extract_if(.., |listing| listing.id == id).collect();
    let kept: BTreeSet<_> = page.iter().flat_map(Listing::names).collect();
    for (name, value) in removed.iter().flat_map(Listing::names).filter(|it| !kept.contains(it)) {
        tx.delete(Mention::key(Mention::range(name, value), id));
    }
    if page.is_empty() { Ok(()) } else { tx.put(SearchIndex::key(id), &SearchIndex(page)) }
}
