//! Follow-ups to an investigation whose recipients have been told: escalated, and resolved.

use super::{
    context::Tx,
    outbox, record,
    records::{Findings, Investigation, life_key},
};
use crate::{
    alert::Subject,
    policy::{Destination, Life, Route},
    report::{Message, MessageKind},
    store::Result,
};

/// The first, and one more if it flaps.
const MAX_RESOLVED: u8 = 2;

/// Does nothing if its recipients know of that severity. `route` is the one that it matches.
pub fn escalate(tx: &mut Tx, life: &Life, escalated: Subject, route: &Route) -> Result<()> {
    let Some(mut investigation) = record::load(tx, life.investigation)? else { return Ok(()) };
    let is_known = |told: &Subject| {
        told.fingerprint == escalated.fingerprint && told.severity >= escalated.severity
    };
    if investigation.subjects.iter().any(is_known) {
        return Ok(());
    }
    investigation
        .note(tx.now, &format!("{} rose to {}.", escalated.alertname(), escalated.severity));
    let follow_up = Message {
        subjects: vec![escalated.clone()],
        ..investigation.bare_message(MessageKind::Escalated, tx.now)
    };
    outbox::tell(tx, &investigation, &investigation.told, &follow_up)?;

    if let Some(subject) = investigation
        .subjects
        .iter_mut()
        .find(|subject| subject.fingerprint == escalated.fingerprint)
    {
        subject.absorb(escalated);
    }
    investigation.subjects.sort_by_key(|subject| std::cmp::Reverse(subject.severity));
    let mut added = tx.policy.audience(investigation.scope.as_deref(), route);
    added.retain(|destination| !investigation.told.contains(destination));
    if !added.is_empty() {
        let findings = tx.get(&Findings::key(investigation.id))?.unwrap_or_default();
        outbox::tell(tx, &investigation, &added, &investigation.message(&findings, tx.now))?;
        investigation.told.extend(added);
    }
    tx.put(Investigation::key(investigation.id), &investigation)
}

/// As [`resolved`], for a subject that was queued or running. Its recipients have not heard that it came back, so
/// they are not told a second time.
pub fn resolved_while_busy(tx: &mut Tx, id: Option<u64>) -> Result<()> {
    let unresolved = record::load(tx, id)?.filter(|told| told.times_resolved == 0);
    resolved(tx, unresolved.map(|told| told.id))
}

/// One of an investigation's subjects has resolved; if it was the last, its recipients are told.
pub fn resolved(tx: &mut Tx, id: Option<u64>) -> Result<()> {
    let Some(mut investigation) = record::load(tx, id)? else { return Ok(()) };
    for subject in &investigation.subjects {
        if !tx.get(&life_key(&subject.fingerprint))?.is_none_or(|life| life.is_resolved()) {
            return Ok(());
        }
    }
    investigation.note(tx.now, "Resolved.");
    investigation.times_resolved = investigation.times_resolved.saturating_add(1);
    if investigation.times_resolved <= MAX_RESOLVED {
        let flapping = investigation.times_resolved > 1;
        let follow_up =
            Message { flapping, ..investigation.bare_message(MessageKind::Resolved, tx.now) };
        let mut audience = investigation.told.clone();
        audience.retain(|destination| {
            tx.policy.mailboxes.send_resolved || !matches!(destination, Destination::Mail(_))
        });
        outbox::tell(tx, &investigation, &audience, &follow_up)?;
    }
    tx.put(Investigation::key(investigation.id), &investigation)
}
