//! Finds the labels that multiply subjects, such as a request's id. It looks when they are claimed, so intake
//! does no more work.

use std::{collections::BTreeMap, time::Duration};

use super::{
    context::Tx,
    event::Event,
    records::{LabelValues, NoisyLabel, Values},
};
use crate::{
    alert::{Fingerprint, Subject},
    policy::Tenant,
    store::{Key, Order, Result},
    time::{DAY, HOUR},
};

/// A label is noisy with more values than this in a day, if its workloads are too few to explain them.
const MANY: usize = 20;
const MAX_VALUES: usize = 100;
const MAX_LABELS: usize = 32;
const MAX_READ: usize = 100;
/// One that has made no subject for this long is no longer named.
pub const QUIET: Duration = HOUR.saturating_mul(6);
/// Many of these are many things that are broken, and to ignore the label would hide all but one.
const NAMES_A_THING: &[&str] = &["node", "instance", "persistentvolumeclaim", "persistentvolume"];

/// Counts the label values of subjects that leave the queue. They all have one owner.
pub fn observe<'a>(tx: &mut Tx, subjects: impl Iterator<Item = &'a Subject>) -> Result<()> {
    let mut by_alert = BTreeMap::<_, Vec<_>>::new();
    for subject in subjects {
        let labels = subject.particulars().filter(|(name, _)| !NAMES_A_THING.contains(name));
        for (label, value) in labels {
            let workload = subject.workload.as_ref().map_or("", |it| &it.name);
            let of_alert = by_alert.entry((Tenant::of(&subject.owner), subject.alertname()));
            of_alert.or_default().push((label, value, workload));
        }
    }
    for ((tenant, alertname), seen) in by_alert {
        let (key, now) = (LabelValues::key(&tenant, alertname), tx.now);
        let before = tx.get(&key)?.filter(|known| now.since(known.since) < DAY);
        let mut known = before.clone().unwrap_or(LabelValues { since: now, ..Default::default() });
        for &(label, value, workload) in &seen {
            if known.labels.len() < MAX_LABELS || known.labels.contains_key(label) {
                known.labels.entry(label.into()).or_default().add(value, workload);
            }
        }
        for (label, values) in &known.labels {
            if values.are_many() && seen.iter().any(|(name, ..)| name == label) {
                let (tenant, alertname, label) = (tenant.clone(), alertname.into(), label.clone());
                name(tx, NoisyLabel { tenant, alertname, label, since: now, last_seen: now })?;
            }
        }
        if before.as_ref() != Some(&known) {
            tx.put(key, &known)?;
        }
    }
    Ok(())
}

fn name(tx: &mut Tx, mut noisy: NoisyLabel) -> Result<()> {
    match tx.get(&noisy.key())?.filter(|known| is_current(tx, known)) {
        Some(known) => noisy.since = known.since,
        None if is_current(tx, &noisy) => tx.events.push(Event::NoisyLabel(noisy.clone())),
        None => return Ok(()),
    }
    tx.put(noisy.key(), &noisy)
}

fn is_current(tx: &Tx, noisy: &NoisyLabel) -> bool {
    let is_ignored = tx.policy.dedup.ignore_labels.iter().any(|label| *label == noisy.label);
    tx.now.since(noisy.last_seen) < QUIET && !is_ignored
}

pub fn current(tx: &mut Tx) -> Result<Vec<NoisyLabel>> {
    read(tx, &Key::all())
}

pub fn of_tenant(tx: &mut Tx, tenant: &Tenant) -> Result<Vec<NoisyLabel>> {
    read(tx, &NoisyLabel::range(tenant))
}

fn read(tx: &mut Tx, range: &Key<NoisyLabel>) -> Result<Vec<NoisyLabel>> {
    let found = tx.scan(range, &range.end(), Order::Ascending, MAX_READ)?;
    Ok(found.into_iter().map(|(_, noisy)| noisy).filter(|noisy| is_current(tx, noisy)).collect())
}

impl Values {
    fn add(&mut self, value: &str, workload: &str) {
        let hash = |text| {
            let [a, b, c, d, ..] = Fingerprint::of([text]).0;
            u32::from_le_bytes([a, b, c, d])
        };
        if self.values.len() < MAX_VALUES && self.values.insert(hash(value)) {
            self.workloads.insert(hash(workload));
        }
    }

    fn are_many(&self) -> bool {
        self.values.len() > MANY.max(2 * self.workloads.len())
    }
}

impl NoisyLabel {
    pub fn problem(&self) -> String {
        let Self { tenant, alertname, label, .. } = self;
        let place = tenant.0.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        format!(
            "The label {label} of {alertname}{place} has had over {MANY} values in a day, and each counts as a \
             new alert."
        )
    }

    pub fn effect(&self) -> String {
        format!("It uses up the runs and the room in the queue that other {} need.", self.tenant)
    }

    pub fn remedy(&self) -> String {
        match self.label.as_str() {
            // It is always part of a subject, so that two clusters are never taken for one.
            "cluster" => "If they are one problem, take that label out of the alert's rule.".into(),
            label => format!(
                "If they are one problem, add {label} to dedup.ignore_labels, or take it out of the alert's rule."
            ),
        }
    }
}
