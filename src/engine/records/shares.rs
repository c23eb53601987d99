//! The records that keep one tenant from starving the others.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{policy::Tenant, store::Key, time::Time};

/// Where a tenant stands in the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub queued: u64,
    /// Its last claim; the tenant with the lowest goes next.
    pub served: u64,
    /// The highest place that one of its lanes was given.
    pub last_place: u64,
    pub updated: Time,
}

impl Standing {
    pub fn key(tenant: &Tenant) -> Key<Self> {
        Key::all().text(tenant.name())
    }
}

/// A tenant that has filled its share of the queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FullQueue {
    pub tenant: Tenant,
    pub since: Time,
}

impl FullQueue {
    pub fn key(tenant: &Tenant) -> Key<Self> {
        Key::all().text(tenant.name())
    }
}

/// Hashes of the values that each label of one alert name has had lately.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelValues {
    pub since: Time,
    pub labels: BTreeMap<CompactString, Values>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Values {
    pub values: BTreeSet<u32>,
    /// Those that came with a new value.
    pub workloads: BTreeSet<u32>,
}

impl LabelValues {
    pub fn key(tenant: &Tenant, alertname: &str) -> Key<Self> {
        Key::all().text(tenant.name()).text(alertname)
    }
}

/// A label whose many values each make a subject of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoisyLabel {
    pub tenant: Tenant,
    pub alertname: CompactString,
    pub label: CompactString,
    pub since: Time,
    pub last_seen: Time,
}

impl NoisyLabel {
    pub fn range(tenant: &Tenant) -> Key<Self> {
        Key::all().text(tenant.name())
    }

    pub fn key(&self) -> Key<Self> {
        Self::range(&self.tenant).text(&self.alertname).text(&self.label)
    }
}
