//! The queue on disk: a lane for each owner and route, and the order of the lanes.

use std::collections::BTreeMap;

use super::{
    context::Tx,
    records::{Entry, Lane, LaneName, Turn, Waiting, life_key, next, owner_ledger_key},
};
use crate::{
    alert::{Severity, Subject},
    policy::{Life, Route, Wait},
    store::Result,
};

/// A claim rewrites the entry that it stops in, so entries stay small.
const ENTRY_SUBJECTS: usize = 50;
/// Keeps one claim short when thousands have resolved ahead of it.
const MAX_STALE: usize = 2000;

/// Subjects on their way into the queue, gathered so that each lane is written once.
#[derive(Default)]
pub struct Arrivals(BTreeMap<LaneName, [Vec<Waiting>; 2]>);

impl Arrivals {
    /// The caller saves `life`.
    pub fn add(&mut self, tx: &mut Tx, life: &mut Life, subject: Subject, route: &Route) {
        let critical = subject.severity == Severity::Critical;
        let wait = Wait { since: tx.now, critical, attempts: life.attempts(), failing: None };
        let waiting = Waiting { ticket: next(&mut tx.counters.last_ticket), wait, subject };
        self.put_back(tx, life, waiting, route);
    }

    /// With its old ticket, a subject keeps its place.
    pub fn put_back(&mut self, tx: &mut Tx, life: &mut Life, waiting: Waiting, route: &Route) {
        tx.counters.queued += u64::from(life.ticket.is_none());
        (life.ticket, life.running) = (Some(waiting.ticket), false);
        let ranks = self.0.entry(LaneName::of(&waiting.subject, &route.name)).or_default();
        ranks[usize::from(!waiting.wait.critical)].push(waiting);
    }

    pub fn write(self, tx: &mut Tx) -> Result<()> {
        tx.prefetch(self.0.keys().map(|name| Lane::key(&name.id())))?;
        tx.prefetch(self.0.keys().map(|name| owner_ledger_key(&name.owner)))?;
        for (name, ranks) in self.0 {
            let id = name.id();
            let before = tx.get(&Lane::key(&id))?;
            let mut lane = match before.clone() {
                Some(lane) => lane,
                None => {
                    let served = tx.get(&owner_ledger_key(&name.owner))?.unwrap_or_default().served;
                    Lane { name, heads: [None; 2], served, off_since: None }
                }
            };
            for (head, rank) in lane.heads.iter_mut().zip(ranks) {
                let mut rank = rank.into_iter().peekable();
                while let Some(&Waiting { ticket, wait, .. }) = rank.peek() {
                    let is_first = head.is_none_or(|head| {
                        wait.since < head.since || (wait.since == head.since && wait != head)
                    });
                    *head = if is_first { Some(wait) } else { *head };
                    let entry = Entry(rank.by_ref().take(ENTRY_SUBJECTS).collect());
                    tx.put(Entry::range(&id, wait.critical).number(ticket), &entry)?;
                }
            }
            save(tx, before.as_ref(), &lane)?;
        }
        Ok(())
    }
}

/// Writes a lane that has changed, or removes it if it is empty.
pub fn save(tx: &mut Tx, before: Option<&Lane>, lane: &Lane) -> Result<()> {
    if before == Some(lane) {
        return Ok(());
    }
    if let Some(before) = before {
        tx.delete(before.turn());
    }
    let id = lane.name.id();
    tx.changes.wake.investigate = true;
    if lane.heads == [None; 2] {
        tx.delete(Lane::key(&id));
        return Ok(());
    }
    tx.put(lane.turn(), &Turn(id))?;
    tx.put(Lane::key(&id), lane)
}

/// Removes subjects from the front of a lane, critical ones first, for as long as `wants` says so, and updates
/// its heads. The caller saves the lane and the lives.
pub fn take(
    tx: &mut Tx,
    lane: &mut Lane,
    mut wants: impl FnMut(&Wait) -> bool,
) -> Result<Vec<(Waiting, Life)>> {
    let id = lane.name.id();
    let (mut taken, mut stale) = (Vec::new(), 0);
    for (head, critical) in lane.heads.iter_mut().zip([true, false]) {
        let range = Entry::range(&id, critical);
        let mut from = range.clone();
        *head = None;
        while head.is_none()
            && let Some((key, Entry(subjects))) = tx.first_from(&range, &from)?
        {
            from = key.next();
            tx.prefetch(subjects.iter().map(|waiting| life_key(&waiting.subject.fingerprint)))?;
            let (mut left, count) = (Vec::new(), subjects.len());
            for waiting in subjects {
                if !left.is_empty() || stale >= MAX_STALE {
                    left.push(waiting);
                    continue;
                }
                match tx
                    .get(&life_key(&waiting.subject.fingerprint))?
                    .filter(|life| life.ticket == Some(waiting.ticket))
                {
                    None => stale += 1,
                    Some(mut life) if wants(&waiting.wait) => {
                        life.ticket = None;
                        taken.push((waiting, life));
                    }
                    Some(_) => left.push(waiting),
                }
            }
            let first_left = left.first().map(|waiting| (waiting.ticket, waiting.wait));
            *head = first_left.map(|(_, wait)| wait);
            if left.len() < count {
                tx.delete(key);
                if let Some((ticket, _)) = first_left {
                    tx.put(range.clone().number(ticket), &Entry(left))?;
                }
            }
        }
    }
    tx.counters.queued = tx.counters.queued.saturating_sub(taken.len() as u64);
    Ok(taken)
}
