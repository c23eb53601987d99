//! One symptom under many owners is one investigation for the operators, and a notice for each owner.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    admit::{Admission, Admitted, Arrival, admit},
    context::Tx,
    records::{Lease, life_key},
};
use crate::{
    alert::{Fingerprint, Labels, Owner, Severity, Subject},
    policy::{Action, Reason},
    report::Symptom,
    store::{Key, Result},
    text::counted,
    time::{HOUR, Time},
};

/// This many owners get their own runs. One more within `TOGETHER` makes the symptom a shared cause.
const OWN_RUNS: usize = 2;
const TOGETHER: Duration = Duration::from_mins(10);
const LASTS: Duration = HOUR;
const MAX_OWNERS: usize = 1000;
const MAX_NAMES: usize = 8;
const MAX_FIRST: usize = 20;
/// In place of an Alertmanager group, for the alert that the relay raises itself.
const GROUP: u32 = 1;

/// A symptom, and who has shown it. Until it is shared, each record stands for a paid run, so there are few.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SharedCause {
    /// Of the lease and the subject in which it was first seen.
    id: Fingerprint,
    cluster: Option<String>,
    /// A host can have a name and an address.
    names: Vec<Symptom>,
    /// Those that showed it before it was shared, and the one that made it so.
    first: Vec<Sighting>,
    namespaces: BTreeSet<String>,
    /// When it became shared, and the operators' alert.
    shared: Option<(Time, Subject)>,
    is_resolved: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sighting {
    subject: Fingerprint,
    /// Its namespace. Nodes have none, so each run about nodes counts as an owner.
    owner: String,
    title: String,
    severity: Severity,
    at: Time,
}

impl SharedCause {
    fn key(id: &Fingerprint) -> Key<Self> {
        Key::all().hash(id.short())
    }

    /// When the last of its first subjects resolved, if all have.
    fn resolved_at(&self, tx: &mut Tx) -> Result<Option<Time>> {
        let mut last = Time::default();
        for sighting in &self.first {
            let life = tx.get(&life_key(&sighting.subject))?.unwrap_or_default();
            if !life.is_resolved() {
                return Ok(None);
            }
            last = last.max(life.last_heard());
        }
        Ok(Some(last))
    }

    /// When it ended, or will at the latest. None if it is not shared.
    fn end(&self, tx: &mut Tx) -> Result<Option<Time>> {
        let Some((since, _)) = self.shared else { return Ok(None) };
        // The clock may have been set back.
        let latest = since.min(tx.now) + LASTS;
        Ok(Some(self.resolved_at(tx)?.map_or(latest, |at| at.min(latest))))
    }

    /// Whether `sighting` is of an owner that gets its own run.
    fn record(&mut self, sighting: Sighting) -> bool {
        self.first
            .retain(|it| sighting.at.since(it.at) < TOGETHER && it.subject != sighting.subject);
        let others = self.first.iter().map(|it| &it.owner).filter(|it| **it != sighting.owner);
        let has_own_run = others.collect::<BTreeSet<_>>().len() < OWN_RUNS;
        if self.first.iter().filter(|it| it.owner == sighting.owner).count() < MAX_FIRST {
            self.first.push(sighting);
        }
        has_own_run
    }

    /// The alert that the operators get.
    fn alert(&self, now: Time) -> Subject {
        let symptom = self.names.first().map(Symptom::to_string).unwrap_or_default();
        let cluster = self.cluster.as_deref();
        let severity = self.first.iter().map(|it| it.severity).max().unwrap_or_default();
        let labels = [
            ("alertname", "SharedCause"),
            ("severity", &severity.to_string()),
            ("symptom", &symptom),
        ]
        .map(|(name, value)| (name, value.to_owned()));
        let titles: Vec<_> = self.first.iter().map(|it| it.title.as_str()).collect();
        let description = format!(
            "First seen in: {}. Further alerts with this symptom get a notice and no run of their own.",
            titles.join("; ")
        );
        let summary = format!("For several owners at once, {symptom}.");
        Subject {
            fingerprint: Fingerprint::of(["shared cause", cluster.unwrap_or_default(), &symptom]),
            owner: Owner { cluster: cluster.map(Into::into), namespace: None },
            severity,
            labels: labels.into_iter().chain(cluster.map(|it| ("cluster", it.into()))).collect(),
            annotations: [("summary", summary), ("description", description)]
                .into_iter()
                .collect::<Labels>(),
            starts_at: Some(now),
            alerts: 1,
            ..Subject::default()
        }
    }
}

/// Records that `subject` shows `symptom`, and gives the reason for its notice if that is a shared cause.
pub fn explain(
    tx: &mut Tx,
    lease: &Lease,
    subject: &Subject,
    symptom: &Symptom,
) -> Result<Option<Reason>> {
    let cluster = subject.owner.cluster.as_deref();
    let mut alike = Vec::new();
    for cause in tx.list(&Key::<SharedCause>::all())? {
        let is_alike =
            cause.cluster.as_deref() == cluster && cause.names.iter().any(|it| it.is_like(symptom));
        if is_alike && !cause.is_resolved && cause.end(tx)?.is_none_or(|end| end > tx.now) {
            alike.push(cause);
        }
    }
    alike.sort_by_key(|cause| cause.shared.is_some());
    let mut cause = alike.pop().unwrap_or_else(|| SharedCause {
        id: Fingerprint::of([&*lease.id.to_string(), &subject.fingerprint.to_string()]),
        cluster: cluster.map(Into::into),
        ..SharedCause::default()
    });
    // This subject's log ties a host's name to its address.
    for other in alike.into_iter().filter(|other| other.shared.is_none()) {
        tx.delete(SharedCause::key(&other.id));
        cause.first.extend(other.first);
        cause.namespaces.extend(other.namespaces);
    }
    if !cause.names.contains(symptom) && cause.names.len() < MAX_NAMES {
        cause.names.push(symptom.clone());
    }
    let namespace = subject.owner.namespace.as_deref();
    let is_shared = cause.shared.is_some() || {
        let title = super::record::title(subject);
        let has_own_run = cause.record(Sighting {
            subject: subject.fingerprint,
            owner: namespace.map_or_else(|| format!("run {}", lease.id), Into::into),
            title: namespace.map_or(title.clone(), |namespace| format!("{title} in {namespace}")),
            severity: subject.severity,
            at: tx.now,
        });
        !has_own_run && share(tx, &mut cause)?
    };
    if cause.namespaces.len() < MAX_OWNERS {
        cause.namespaces.extend(namespace.map(Into::into));
    }
    tx.put(SharedCause::key(&cause.id), &cause)?;
    // In the subject's own words for the symptom, so that its notice holds nothing of another owner.
    let symptom = match cause.namespaces.len() {
        0 => symptom.to_string(),
        count => format!("{symptom}, in {} so far", counted(count, "namespace", "namespaces")),
    };
    Ok(is_shared.then_some(Reason::SharedCause { id: cause.id, symptom }))
}

/// False if the operators cannot get their investigation, so that the owners must have their own.
fn share(tx: &mut Tx, cause: &mut SharedCause) -> Result<bool> {
    let alert = cause.alert(tx.now);
    let is_taken = tx.policy.routes.of(&alert).action == Action::Investigate
        && matches!(raise(tx, alert.clone())?, Some(Admitted::Queued | Admitted::Duplicate));
    cause.shared = is_taken.then_some((tx.now, alert));
    Ok(is_taken)
}

/// Takes the relay's own alert in as any other, so that it has a window, a budget and follow-ups.
fn raise(tx: &mut Tx, subject: Subject) -> Result<Option<Admitted>> {
    let route = tx.policy.routes.of(&subject).name.clone();
    let arrivals = vec![Arrival { subject, route, ..Arrival::default() }];
    Ok(admit(tx, vec![Admission { group: GROUP, arrivals }])?.concat().pop())
}

/// When a shared cause ended, or will at the latest. None if it is forgotten.
pub fn end(tx: &mut Tx, id: &Fingerprint) -> Result<Option<Time>> {
    tx.get(&SharedCause::key(id))?.map_or(Ok(None), |cause| cause.end(tx))
}

/// Resolves the operators' alert once the first subjects have resolved, and forgets what is over.
pub fn review(tx: &mut Tx) -> Result<()> {
    let all = tx.list(&Key::<SharedCause>::all())?;
    for cause in &all {
        let key = SharedCause::key(&cause.id);
        let Some((since, alert)) = &cause.shared else {
            if cause.first.iter().all(|it| tx.now.since(it.at) >= TOGETHER) {
                tx.delete(key);
            }
            continue;
        };
        // An outage that outlasts its hour is shared anew, under the same alert.
        let is_later =
            |(at, its): &(Time, Subject)| at > since && its.fingerprint == alert.fingerprint;
        let is_latest = !all.iter().filter_map(|it| it.shared.as_ref()).any(is_later);
        if tx.now.since(*since) > tx.policy.dedup.window.max(2 * LASTS) {
            tx.delete(key);
        } else if is_latest && !cause.is_resolved && cause.resolved_at(tx)?.is_some() {
            raise(tx, Subject { alerts: 0, ..alert.clone() })?;
            tx.put(key, &SharedCause { is_resolved: true, ..cause.clone() })?;
        }
    }
    Ok(())
}
