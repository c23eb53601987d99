//! The queue on disk: a lane for each owner and route, and the order of the lanes.

use std::collections::BTreeMap;

use super::{
    context::Tx,
    placement,
    records::{Amendment, Entry, Lane, LaneName, Standing, Turn, Waiting, life_key, next},
    shares,
};
use crate::{
    alert::{Severity, Subject},
    policy::{Life, Route, Tenant, Wait},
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
        if life.ticket().is_none() {
            shares::count_queued(tx, &waiting.subject, 1);
        }
        life.enqueue(waiting.ticket, waiting.subject.alerts);
        let ranks = self.0.entry(LaneName::of(&waiting.subject, &route.name)).or_default();
        ranks[usize::from(!waiting.wait.critical)].push(waiting);
    }

    pub fn write(self, tx: &mut Tx) -> Result<()> {
        tx.prefetch(self.0.keys().map(|name| Lane::key(&name.id())))?;
        tx.prefetch(self.0.keys().map(|name| Standing::key(&Tenant::of(&name.owner))))?;
        for (name, ranks) in self.0 {
            let served = shares::standing(tx, &Tenant::of(&name.owner))?.served;
            let id = name.id();
            let before = tx.get(&Lane::key(&id))?;
            let mut lane = before.clone().unwrap_or(Lane {
                name,
                heads: [None; 2],
                served,
                off_since: None,
                overdue: None,
                has_had_turn: false,
            });
            for (head, mut rank) in lane.heads.iter_mut().zip(ranks) {
                rank.sort_by_key(|waiting| waiting.ticket);
                let mut rank = rank.into_iter().peekable();
                while let Some(&Waiting { ticket, wait, .. }) = rank.peek() {
                    let is_first = head.is_none_or(|head| {
                        wait.since < head.since || (wait.since == head.since && wait != head)
                    });
                    *head = if is_first { Some(wait) } else { *head };
                    if let Some(at) = wait.overdue_at() {
                        let (earliest, first) = lane.overdue.unwrap_or((at, ticket));
                        lane.overdue = Some((earliest.min(at), first.min(ticket)));
                    }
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

/// It no longer counts as queued. Its entry stays behind, stale, until a claim passes over it.
pub fn uncount(tx: &mut Tx, subject: &Subject, life: &Life) {
    if life.ticket().is_some() {
        shares::count_queued(tx, subject, -1);
    }
}

/// Ends a subject's wait with no run. The caller saves `life`.
pub fn leave(tx: &mut Tx, subject: &Subject, life: &mut Life) {
    if life.is_busy() {
        uncount(tx, subject, life);
        life.release();
        tx.delete(Amendment::key(&subject.fingerprint));
    }
}

/// Adds what later bodies said about it while it waited or ran.
pub fn absorb_amendment(tx: &mut Tx, subject: &mut Subject) -> Result<()> {
    if let Some(Amendment(later)) = tx.take(Amendment::key(&subject.fingerprint))? {
        subject.absorb(later);
    }
    Ok(())
}

/// Its life, unless the entry is stale. A subject whose life was set aside still gets its turn.
pub fn life_if_waiting(tx: &mut Tx, waiting: &Waiting) -> Result<Option<Life>> {
    Ok(match tx.get(&life_key(&waiting.subject.fingerprint))? {
        Some(life) => Some(life).filter(|life| life.ticket() == Some(waiting.ticket)),
        None => {
            let mut life = Life::default();
            life.enqueue(waiting.ticket, waiting.subject.alerts);
            Some(life)
        }
    })
}

pub enum Choice<T> {
    Take(T),
    /// It stays, and those behind it are looked at.
    Skip,
    Stop,
}

/// Removes the subjects that `choose` takes from a lane, critical ones first, and updates its heads. They still
/// count as queued. The caller saves the lane.
pub fn take<T>(
    tx: &mut Tx,
    lane: &mut Lane,
    mut choose: impl FnMut(&mut Tx, &Waiting, &Life) -> Result<Choice<T>>,
) -> Result<Vec<(T, Waiting, Life)>> {
    let id = lane.name.id();
    let (mut taken, mut stale) = (Vec::new(), 0);
    for (head, critical) in lane.heads.iter_mut().zip([true, false]) {
        let range = Entry::range(&id, critical);
        let (mut from, mut has_stopped, mut shortened) = (range.clone(), false, Vec::new());
        *head = None;
        while !has_stopped && let Some((key, Entry(subjects))) = tx.first_from(&range, &from)? {
            from = key.next();
            tx.prefetch(subjects.iter().map(|waiting| life_key(&waiting.subject.fingerprint)))?;
            placement::prefetch(tx, subjects.iter().map(|waiting| &waiting.subject))?;
            let (mut left, count) = (Vec::new(), subjects.len());
            for waiting in subjects {
                has_stopped |= stale >= MAX_STALE;
                if has_stopped {
                    left.push(waiting);
                    continue;
                }
                let Some(life) = life_if_waiting(tx, &waiting)? else {
                    stale += 1;
                    continue;
                };
                match choose(tx, &waiting, &life)? {
                    Choice::Take(kind) => taken.push((kind, waiting, life)),
                    choice => {
                        has_stopped = matches!(choice, Choice::Stop);
                        left.push(waiting);
                    }
                }
            }
            let first_left = left.first().map(|waiting| (waiting.ticket, waiting.wait));
            *head = head.or(first_left.map(|(_, wait)| wait));
            if left.len() < count {
                tx.delete(key);
                shortened.extend(first_left.map(|(ticket, _)| (ticket, Entry(left))));
            }
        }
        // Their new keys come later, where the loop would have met them again.
        for (ticket, entry) in shortened {
            tx.put(range.clone().number(ticket), &entry)?;
        }
    }
    Ok(taken)
}
