//! Intake's operation: checks each subject's window and queues the new ones.

use std::collections::BTreeSet;

use compact_str::CompactString;

use super::{
    context::Tx,
    follow_up, nodes,
    queue::Arrivals,
    record,
    records::{Amendment, Investigation, LaneName, Outcome, life_key},
};
use crate::{
    alert::{Fingerprint, Subject},
    policy::{Action, Hold, Life, Sighting, Step},
    store::Result,
};

/// One body's subjects.
#[derive(Clone)]
pub struct Admission {
    /// The Alertmanager group that sent it.
    pub group: u32,
    pub arrivals: Vec<Arrival>,
}

#[derive(Clone)]
pub struct Arrival {
    /// With no firing alerts, it has resolved in this group.
    pub subject: Subject,
    pub route: CompactString,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admitted {
    Queued,
    Duplicate,
    Resolved,
    QueueFull,
    DiskFull,
}

pub fn admit(tx: &mut Tx, admissions: Vec<Admission>) -> Result<Vec<Vec<Admitted>>> {
    if tx.is_shared() {
        prefetch(tx, &admissions)?;
    }
    let mut queued = Arrivals::default();
    let mut answers = Vec::with_capacity(admissions.len());
    for Admission { group, arrivals } in admissions {
        let each = arrivals.into_iter().map(|arrival| match arrival.subject.alerts {
            0 => resolve(tx, arrival, group),
            _ => fire(tx, arrival, group, &mut queued),
        });
        answers.push(each.collect::<Result<_>>()?);
    }
    queued.write(tx)?;
    Ok(answers)
}

/// Without it, a storm that grows or resolves would cost a round trip for each subject.
fn prefetch(tx: &mut Tx, admissions: &[Admission]) -> Result<()> {
    let subjects = || admissions.iter().flat_map(|it| &it.arrivals).map(|it| &it.subject);
    tx.prefetch(subjects().map(|subject| life_key(&subject.fingerprint)))?;
    let (mut amendments, mut investigations) = (Vec::new(), BTreeSet::new());
    for subject in subjects() {
        let Some(life) = tx.get(&life_key(&subject.fingerprint))? else { continue };
        amendments.extend(life.is_busy().then(|| Amendment::key(&subject.fingerprint)));
        investigations.extend(life.investigation.filter(|_| subject.alerts == 0));
    }
    tx.prefetch(amendments)?;
    tx.prefetch(investigations.into_iter().map(Investigation::key))
}

fn fire(
    tx: &mut Tx,
    Arrival { subject, route }: Arrival,
    group: u32,
    queued: &mut Arrivals,
) -> Result<Admitted> {
    let key = life_key(&subject.fingerprint);
    let before = tx.get(&key)?;
    let mut life = before.clone().unwrap_or_default();
    let route = tx.policy.routes.named(&route).unwrap_or_else(|| tx.policy.routes.of(&subject));
    let is_hold_over = match life.hold() {
        Hold::Until { node: Some(node), .. } => !nodes::is_down(tx, &subject.owner, node)?,
        Hold::Route => route.action == Action::Investigate && subject.severity >= life.severity,
        _ => false,
    };
    if is_hold_over {
        life.lift_hold();
    }

    let sighting = Sighting { severity: subject.severity, alerts: subject.alerts, group };
    let step = life.fire(sighting, tx.policy.span(route), tx.now);
    match step {
        Step::Queue if tx.counters.queued >= tx.policy.max_queued => {
            return Ok(Admitted::QueueFull);
        }
        Step::Queue if !tx.has_room() => return Ok(Admitted::DiskFull),
        Step::Queue | Step::Requeue => {
            nodes::remember(tx, &subject)?;
            queued.add(tx, &mut life, subject, route);
        }
        Step::Amend if life.running => amend(tx, subject)?,
        Step::Amend => tx.without_flush(|tx| amend(tx, subject))?,
        Step::Escalate => follow_up::escalate(tx, &life, subject, route)?,
        Step::Repeat => {}
    }
    if before.as_ref() != Some(&life) {
        // What a repeat changes, the next one would change too.
        tx.without_flush(|tx| tx.put(key, &life))?;
    }
    Ok(if step == Step::Queue { Admitted::Queued } else { Admitted::Duplicate })
}

fn amend(tx: &mut Tx, later: Subject) -> Result<()> {
    let key = Amendment::key(&later.fingerprint);
    let subject = match tx.get(&key)? {
        Some(Amendment(mut earlier)) => {
            earlier.absorb(later);
            earlier
        }
        None => later,
    };
    tx.put(key, &Amendment(subject))
}

fn resolve(tx: &mut Tx, Arrival { subject, route }: Arrival, group: u32) -> Result<Admitted> {
    let fingerprint = subject.fingerprint;
    let Some(before) = tx.get(&life_key(&fingerprint))? else { return Ok(Admitted::Resolved) };
    let mut life = before.clone();
    let has_resolved = life.resolve(group);
    if has_resolved && life.ticket.is_some() {
        leave_queue(tx, &fingerprint, &mut life);
        let lane = LaneName::of(&subject, &route);
        record::without_run(tx, &lane, vec![subject], Outcome::Resolved)?;
    }
    if life != before {
        tx.put(life_key(&fingerprint), &life)?;
    }
    if has_resolved && before.ticket.is_some() {
        follow_up::resolved_while_busy(tx, life.investigation)?;
    } else if has_resolved && !life.running {
        follow_up::resolved(tx, life.investigation)?;
    }
    Ok(Admitted::Resolved)
}

/// Its entry stays behind, stale, until a claim passes over it.
fn leave_queue(tx: &mut Tx, fingerprint: &Fingerprint, life: &mut Life) {
    life.ticket = None;
    tx.counters.queued = tx.counters.queued.saturating_sub(1);
    tx.delete(Amendment::key(fingerprint));
}
