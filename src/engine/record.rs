//! Writes history: investigations, their index and events, and the daily totals.

use std::collections::BTreeSet;

use super::{
    context::Tx,
    event::Event,
    records::{
        DayTotals, Dimension, Findings, Investigation, LaneName, Lease, Outcome, Totals, Waiting,
        next,
    },
    search_index, toolsets,
};
use crate::{alert::Subject, report::Audit, store::Result};

fn blank(
    tx: &Tx,
    id: u64,
    lane: &LaneName,
    subjects: Vec<Subject>,
    outcome: Outcome,
) -> Investigation {
    Investigation {
        id,
        lane: lane.clone(),
        queued: tx.now,
        started: tx.now,
        ended: tx.now,
        outcome,
        subjects,
        scope: tx.policy.scope(&lane.owner).map(Into::into),
        model: None,
        usage: None,
        cause: String::new(),
        thread: id,
        told: Vec::new(),
        times_resolved: 0,
        events: Vec::new(),
    }
}

pub fn of_lease(
    tx: &Tx,
    lease: &Lease,
    leased: &[Waiting],
    outcome: Outcome,
    is_paid: bool,
) -> Investigation {
    let subjects = leased.iter().map(|waiting| waiting.subject.clone()).collect();
    let route = tx.policy.routes.named_or_default(&lease.lane.route);
    Investigation {
        queued: leased.iter().map(|waiting| waiting.wait.since).min().unwrap_or(lease.started),
        started: lease.started,
        model: tx.policy.model(route).filter(|_| is_paid).map(Into::into),
        usage: is_paid.then_some(lease.usage),
        ..blank(tx, lease.id, &lease.lane, subjects, outcome)
    }
}

/// For subjects that leave the queue with neither a report nor a notice.
pub fn without_run(
    tx: &mut Tx,
    lane: &LaneName,
    subjects: Vec<Subject>,
    outcome: Outcome,
) -> Result<()> {
    let id = next(&mut tx.counters.last_investigation);
    let (owner, reason) = (lane.owner.clone(), (&outcome).into());
    tx.events.push(Event::Dropped { investigation: id, owner, subjects: subjects.len(), reason });
    index(tx, &blank(tx, id, lane, subjects, outcome))
}

pub fn save(tx: &mut Tx, investigation: &Investigation, findings: &Findings) -> Result<()> {
    tx.put(Findings::key(investigation.id), findings)?;
    index(tx, investigation)
}

fn index(tx: &mut Tx, investigation: &Investigation) -> Result<()> {
    search_index::add(tx, investigation)?;
    tx.put(Investigation::key(investigation.id), investigation)
}

/// Adds to an investigation's timeline, unless it has expired.
pub fn event(tx: &mut Tx, id: Option<u64>, text: &str) -> Result<()> {
    let Some(mut investigation) = load(tx, id)? else { return Ok(()) };
    investigation.note(tx.now, text);
    tx.put(Investigation::key(investigation.id), &investigation)
}

pub fn load(tx: &mut Tx, id: Option<u64>) -> Result<Option<Investigation>> {
    id.map_or(Ok(None), |id| tx.get(&Investigation::key(id)))
}

pub fn add_to_totals(tx: &mut Tx, run: &Investigation, findings: &Findings) -> Result<()> {
    let no_calls = Audit::default();
    let audit = findings.report.as_ref().map_or(&no_calls, |report| &report.audit);
    let share = |shares| Totals::of_run(run.usage.unwrap_or_default(), audit, shares);
    add(tx, Dimension::Day, "", share(1))?;
    let namespace = run.lane.owner.namespace.as_deref().unwrap_or_default();
    add(tx, Dimension::Namespace, namespace, share(1))?;
    toolsets::add(tx, namespace, audit)?;
    add(tx, Dimension::Model, run.model.as_deref().unwrap_or_default(), share(1))?;
    let alerts: BTreeSet<_> = run.subjects.iter().map(Subject::alertname).collect();
    alerts.iter().try_for_each(|alert| add(tx, Dimension::Alert, alert, share(alerts.len())))
}

pub fn add(tx: &mut Tx, dimension: Dimension, value: &str, totals: Totals) -> Result<()> {
    let day = DayTotals::day_of(tx.now);
    tx.update(DayTotals::key(dimension, day, value), |row| {
        (row.day, row.value) = (day, value.into());
        row.totals += totals;
    })
}
