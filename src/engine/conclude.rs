//! What a report or a notice means for its subjects: their windows, their thread, and who is told.

use std::collections::BTreeSet;

use super::{
    context::Tx,
    event::Event,
    follow_up, outbox, record,
    records::{Amendment, Findings, Investigation, Outcome, Schedule, life_key},
};
use crate::{
    policy::Life,
    report::{CheckResult, Report},
    store::Result,
};

pub fn conclude(tx: &mut Tx, investigation: &mut Investigation, findings: &Findings) -> Result<()> {
    let reason = investigation.reason();
    let mut lives = Vec::new();
    for subject in std::mem::take(&mut investigation.subjects) {
        let mut life = tx.get(&life_key(&subject.fingerprint))?.unwrap_or_default();
        if life.conclude(reason.as_ref(), investigation.started, tx.now) {
            investigation.subjects.push(subject.clone());
            life.investigation = Some(investigation.id);
        } else if let Some(reason) = &reason {
            record::event(
                tx,
                life.investigation,
                &format!("Queued again, and again there was no report. {reason}"),
            )?;
            let route = tx.policy.routes.of(&subject);
            follow_up::escalate(tx, &life, subject.clone(), route)?;
        }
        lives.push((subject.fingerprint, life));
    }

    let is_told = |life: &Life| life.investigation == Some(investigation.id);
    let earlier_threads: Option<Vec<_>> =
        lives.iter().filter(|(_, life)| is_told(life)).map(|(_, life)| life.thread).collect();
    // A newcomer must not go out under the subject line of an incident that it had no part in.
    let thread = earlier_threads.and_then(|all| all.first().copied()).unwrap_or(investigation.id);
    for (fingerprint, life) in &mut lives {
        if is_told(life) {
            life.thread = Some(thread);
            life.finding = if reason.is_none() { life.investigation } else { life.finding };
        }
        tx.put(life_key(fingerprint), life)?;
    }
    if !investigation.subjects.is_empty() {
        investigation.thread = thread;
        announce(tx, investigation, findings)?;
    }

    // What happened to them meanwhile is followed up now.
    for (fingerprint, life) in &lives {
        if let Some(Amendment(escalated)) = tx.take(Amendment::key(fingerprint))? {
            let route = tx.policy.routes.of(&escalated);
            follow_up::escalate(tx, life, escalated, route)?;
        }
    }
    let told_of: BTreeSet<_> = lives
        .iter()
        .filter(|(_, life)| life.is_resolved() && !life.forced)
        .map(|(_, life)| life.investigation)
        .collect();
    told_of.into_iter().try_for_each(|id| follow_up::resolved_while_busy(tx, id))
}

fn announce(tx: &mut Tx, investigation: &mut Investigation, findings: &Findings) -> Result<()> {
    let report = findings.report.as_ref().filter(|_| investigation.outcome == Outcome::Report);
    investigation.cause =
        report.map(|report| report.for_owner().verdict.headline()).unwrap_or_default();
    let mut is_news = true;
    if let Some(check) = investigation.subjects.first().filter(|subject| subject.ask.is_some()) {
        let result = report.and_then(|report| report.check).unwrap_or(CheckResult::Unknown);
        let before = tx.update(Schedule::key(&check.fingerprint), |schedule| {
            schedule.result.replace(result)
        })?;
        is_news = result != CheckResult::Passed
            || before.is_some_and(|before| before != CheckResult::Passed);
        if result == CheckResult::Passed {
            // Its next failure is a new matter.
            tx.update(life_key(&check.fingerprint), |life| life.thread = None)?;
        }
    }
    if let Some(first) = investigation.subjects.first().filter(|_| is_news) {
        // A reload may have given its lane's route to other alerts.
        let route = tx.policy.routes.of(first);
        investigation.told = tx.policy.audience(investigation.scope.as_deref(), route);
        outbox::tell(
            tx,
            investigation,
            &investigation.told,
            &investigation.message(findings, tx.now),
        )?;
    }
    if investigation.outcome == Outcome::Withheld || report.is_some_and(Report::was_cut) {
        outbox::tell_operators(tx, investigation, findings)?;
    }
    if let Some(reason) = investigation.reason() {
        let (owner, subjects) = (investigation.lane.owner.clone(), investigation.subjects.len());
        tx.events.push(Event::Noticed { investigation: investigation.id, owner, subjects, reason });
    }
    record::save(tx, investigation, findings)
}
