//! Work that no alert asked for: `resend`, `retry` and scheduled checks.

use super::{
    context::Tx,
    outbox,
    queue::Arrivals,
    records::{Findings, Investigation, Outcome, Schedule, life_key},
};
use crate::{
    alert::Subject,
    policy::{Destination, Switch},
    store::Result,
    time::{DAY, Time},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error("there is no investigation {0}; it may have expired, or may still be running")]
    Unknown(u64),
    #[error("investigation {0} has no report or notice to send; `retry {0}` investigates again")]
    NothingToSend(u64),
    #[error("investigation {0} has no withheld report to release")]
    NothingToRelease(u64),
    #[error("the switch is off for {0}; turn it on first")]
    SwitchOff(String),
    #[error("its subjects are already queued or running")]
    Busy,
}

/// Delivers an investigation's message again, to those whom its route names now. Only `release` gives a withheld
/// report to its owner; without it, that goes to the operators again and the owner gets the notice.
pub fn resend(tx: &mut Tx, id: u64, release: bool) -> Result<Result<Vec<Destination>, Declined>> {
    let Some(mut investigation) = tx.get(&Investigation::key(id))? else {
        return Ok(Err(Declined::Unknown(id)));
    };
    let findings = tx.get(&Findings::key(id))?.unwrap_or_default();
    let is_withheld = investigation.outcome == Outcome::Withheld;
    if release && !investigation.is_releasable(&findings) {
        return Ok(Err(Declined::NothingToRelease(id)));
    }
    let Some(first) = investigation.subjects.first().filter(|_| investigation.has_message()) else {
        return Ok(Err(Declined::NothingToSend(id)));
    };
    let route = tx.policy.routes.of(first);
    let mut audience = tx.policy.audience(investigation.scope.as_deref(), route);
    let message = if release {
        investigation.whole_message(&findings, tx.now)
    } else {
        investigation.message(&findings, tx.now)
    };
    outbox::tell(tx, &investigation, &audience, &message)?;
    let added: Vec<_> =
        audience.iter().filter(|it| !investigation.told.contains(it)).cloned().collect();
    investigation.told.extend(added);
    if is_withheld && !release {
        outbox::tell_operators(tx, &investigation, &findings)?;
        audience
            .extend(Some(tx.policy.operators()).filter(|operators| !audience.contains(operators)));
    }
    investigation.note(
        tx.now,
        if release {
            "An operator released the report to its owner."
        } else {
            "An operator sent it again."
        },
    );
    tx.put(Investigation::key(id), &investigation)?;
    Ok(Ok(tx.policy.redirect_to.clone().map_or(audience, |trial| vec![Destination::Mail(trial)])))
}

/// Queues an investigation's subjects again whatever their windows say, and returns how many.
pub fn retry(tx: &mut Tx, id: u64, switch: &Switch) -> Result<Result<usize, Declined>> {
    let Some(mut investigation) = tx.get(&Investigation::key(id))? else {
        return Ok(Err(Declined::Unknown(id)));
    };
    if !switch.allows(&investigation.lane.owner) {
        return Ok(Err(Declined::SwitchOff(investigation.lane.owner.to_string())));
    }
    let queued = force(tx, investigation.subjects.clone())?;
    if queued == 0 {
        return Ok(Err(Declined::Busy));
    }
    investigation.note(tx.now, "An operator asked for a new investigation.");
    tx.put(Investigation::key(id), &investigation)?;
    Ok(Ok(queued))
}

/// Queues a check for its scheduled time `slot`, unless this or another replica already has or its last run has
/// not ended. While the switch is off the slot passes unused.
pub fn schedule(tx: &mut Tx, check: Subject, slot: Time, switch: &Switch) -> Result<bool> {
    let key = Schedule::key(&check.fingerprint);
    let schedule = tx.get(&key)?.unwrap_or_default();
    // A slot far ahead was recorded before the clock was set back.
    if (slot..slot + DAY).contains(&schedule.slot) {
        return Ok(false);
    }
    tx.put(key, &Schedule { slot, ..schedule })?;
    Ok(switch.allows(&check.owner) && force(tx, vec![check])? > 0)
}

fn force(tx: &mut Tx, subjects: Vec<Subject>) -> Result<usize> {
    let (mut arrivals, mut queued) = (Arrivals::default(), 0);
    for subject in subjects {
        let key = life_key(&subject.fingerprint);
        let mut life = tx.get(&key)?.unwrap_or_default();
        if !life.is_busy() {
            let route = tx.policy.routes.of(&subject);
            life.reopen(tx.policy.span(route), tx.now);
            arrivals.add(tx, &mut life, subject, route);
            tx.put(key, &life)?;
            queued += 1;
        }
    }
    arrivals.write(tx)?;
    Ok(queued)
}
