//! Decides which lanes are served next, with a run or with a plain notice.

use std::collections::VecDeque;

use super::{
    budgets, clusters,
    context::Tx,
    finish,
    lease::{LEASE, has_come},
    overdue, queue,
    records::{Lane, Lease, Standing, Turn, ledger_keys, outage_key},
    selection::{Claim, Selection},
    shared_causes, shares,
};
use crate::{
    alert::Fingerprint,
    policy::{Grant, Plan, Route, Situation, Switch, Tenant},
    store::{Key, Order, Result},
    time::Time,
};

/// Notices need no model, but each asks the API server for facts.
const MAX_NOTICES: usize = 8;
/// Intake waits behind a claim, so one that drops subjects by the thousand stops here and goes on later.
const MAX_WRITES: usize = 2000;
const LANES_A_SWEEP: usize = 200;

#[derive(Debug, Default)]
pub struct Claims {
    pub claims: Vec<Claim>,
    /// How long until the next lane's grouping wait ends.
    pub next_ready: Option<std::time::Duration>,
    /// Where the next sweep goes on.
    pub swept_to: Option<Fingerprint>,
}

struct Claiming<'a> {
    switch: &'a Switch,
    has_budgets: bool,
    leases: Vec<Lease>,
    /// Lanes that were passed over for lack of a notice slot.
    waiting_for_notice: usize,
    found: Claims,
}

/// Fills the free run slots in order of turn. With `sweep_from`, it also looks through the next few lanes for
/// subjects that are due a notice or are to be dropped, since those need no slot.
pub fn claim(tx: &mut Tx, switch: &Switch, sweep_from: Option<Fingerprint>) -> Result<Claims> {
    if tx.may_reap {
        let now = tx.now;
        finish::end_leases(tx, |lease| has_come(lease.expires, now, LEASE))?;
    }
    clusters::share_names(tx)?;
    let mut claiming = Claiming::new(tx, switch, true)?;
    for lease in claiming.leases.iter_mut().filter(|lease| switch.allows(&lease.lane.owner)) {
        overdue::in_lease(tx, lease)?;
    }
    if switch.is_on() {
        claiming.in_turn(tx)?;
    }
    if let Some(from) = sweep_from {
        shared_causes::review(tx)?;
        claiming.sweep(tx, &from)?;
    }
    Ok(claiming.found)
}

/// As [`claim`] with the switch on, but no budget ever runs out.
pub fn claim_without_budgets(tx: &mut Tx) -> Result<Claims> {
    let switch = Switch::on();
    let mut claiming = Claiming::new(tx, &switch, false)?;
    claiming.in_turn(tx).map(|()| claiming.found)
}

impl<'a> Claiming<'a> {
    fn new(tx: &mut Tx, switch: &'a Switch, has_budgets: bool) -> Result<Self> {
        let leases: Vec<_> = tx.list(&Key::all())?;
        // A record that was set aside may have been counted.
        if tx.counters.last_ticket_in_doubt.is_some()
            && leases.is_empty()
            && tx.first(&Key::<Lane>::all())?.is_none()
        {
            tx.counters.queued = 0;
        }
        Ok(Self { switch, has_budgets, leases, waiting_for_notice: 0, found: Claims::default() })
    }

    fn runs(&self) -> impl Iterator<Item = (&Lease, f64)> {
        self.leases.iter().filter_map(|lease| Some((lease, lease.max_usd()?)))
    }

    /// Too many notices wait to pass over them all in each claim, so the sweep starts the runs behind them.
    fn is_backed_up(&self) -> bool {
        self.waiting_for_notice >= LANES_A_SWEEP
    }

    fn has_run_slot(&self, tx: &Tx) -> bool {
        self.runs().count() < tx.policy.concurrency
    }

    fn in_turn(&mut self, tx: &mut Tx) -> Result<()> {
        let (mut from, mut ahead, mut passed) = (Key::<Turn>::all(), VecDeque::new(), 0);
        while self.has_run_slot(tx) && !self.is_backed_up() && tx.changes.writes.len() < MAX_WRITES
        {
            if ahead.is_empty() {
                ahead = lanes_in_turn(tx, &from, (passed + 1).min(LANES_A_SWEEP))?;
            }
            let Some((key, lane)) = ahead.pop_front() else { break };
            from = key.next();
            let Some(lane) = lane else {
                tx.delete(key);
                continue;
            };
            let ready_at = ready_at(tx, &lane);
            if ready_at > tx.now {
                let wait = ready_at.since(tx.now);
                self.found.next_ready =
                    Some(self.found.next_ready.map_or(wait, |next| next.min(wait)));
                // Lanes of one rank are ordered by age, so the rest are not ready either.
                from = lane.rank().end();
            } else {
                self.serve(tx, &lane.name.id(), true)?;
                if tx.get(&Lane::key(&lane.name.id()))? == Some(lane) {
                    passed += 1;
                    continue;
                }
            }
            // What was read ahead may no longer be next.
            ahead.clear();
            passed = 0;
        }
        Ok(())
    }

    fn sweep(&mut self, tx: &mut Tx, from: &Fingerprint) -> Result<()> {
        let lanes =
            tx.scan(&Lane::key(from).next(), &Key::all().end(), Order::Ascending, LANES_A_SWEEP)?;
        self.found.swept_to =
            lanes.last().filter(|_| lanes.len() == LANES_A_SWEEP).map(|(_, lane)| lane.name.id());
        prefetch(tx, lanes.iter().map(|(_, lane)| lane))?;
        tx.prefetch(lanes.iter().map(|(key, _)| key.clone()))?;
        let may_run = self.is_backed_up();
        lanes.iter().try_for_each(|(_, lane)| {
            let has_run_slot = may_run && self.has_run_slot(tx);
            self.serve(tx, &lane.name.id(), has_run_slot)
        })
    }

    fn serve(&mut self, tx: &mut Tx, id: &Fingerprint, has_run_slot: bool) -> Result<()> {
        // Subjects of another lane may have been rerouted to this one since it was listed.
        let Some(before) = tx.get(&Lane::key(id))? else { return Ok(()) };
        let mut lane = before.clone();
        lane.off_since = (!self.switch.allows(&lane.name.owner))
            .then(|| lane.off_since.unwrap_or(tx.now).min(tx.now));
        // Without a run slot it can only get a notice, which need not wait for another sweep.
        if shares::go_behind(tx, &mut lane)? && has_run_slot {
            return queue::save(tx, Some(&before), &lane);
        }
        let route = tx.policy.routes.named_or_default(&lane.name.route);
        tx.prefetch([outage_key(&tx.policy.engine_of(&lane.name.owner, route))])?;
        let situation = self.situation(tx, &lane, route, has_run_slot)?;
        let has_notice_slot = self.leases.len() - self.runs().count() < MAX_NOTICES;
        let plan_for = |wait: &_| {
            situation.plan(wait).filter(|plan| has_notice_slot || !matches!(plan, Plan::Notice(_)))
        };
        if situation.is_active() {
            overdue::in_lane(tx, &mut lane)?;
        }
        if lane.heads.iter().flatten().all(|head| plan_for(head).is_none()) {
            let waits_for_notice =
                lane.heads.iter().flatten().any(|it| situation.plan(it).is_some());
            self.waiting_for_notice += usize::from(waits_for_notice);
            return queue::save(tx, Some(&before), &lane);
        }
        let selection = Selection::take(tx, &mut lane, &situation, plan_for, &self.leases)?;
        if selection.has_moved(tx, &lane.name) {
            queue::save(tx, Some(&before), &lane)?;
            return selection.reroute(tx);
        }
        if let Some(claim) = selection.start(tx, &mut lane, route, &mut self.leases)? {
            self.leases.push(claim.lease.clone());
            self.found.claims.push(claim);
        }
        queue::save(tx, Some(&before), &lane)
    }

    fn situation(
        &self,
        tx: &mut Tx,
        lane: &Lane,
        route: &Route,
        has_run_slot: bool,
    ) -> Result<Situation> {
        let engine = tx.policy.engine_of(&lane.name.owner, route);
        let outage = tx.get(&outage_key(&engine))?;
        let is_probe = |run: &Lease| {
            run.engine == engine
                && outage.as_ref().is_some_and(|outage| outage.is_probed_by(run.started))
        };
        let is_probing = self.runs().any(|(run, _)| is_probe(run));
        Ok(Situation {
            now: tx.now,
            lane: lane.name.id(),
            off_since: lane.off_since,
            is_ready: ready_at(tx, lane) <= tx.now,
            action: route.action,
            no_holmes: tx.policy.holmes(&lane.name.owner, route).err(),
            grants: match self.has_budgets {
                true => budgets::grants(tx, &lane.name, route, &self.leases)?,
                false => [Grant::Usd(tx.policy.budget.usd_per_investigation); 2],
            },
            outage,
            retry_for: tx.policy.retry_for,
            is_probing,
            has_run_slot,
        })
    }
}

/// Several at once, since in an outage or past a budget a claim passes over every lane.
fn lanes_in_turn(
    tx: &mut Tx,
    from: &Key<Turn>,
    limit: usize,
) -> Result<VecDeque<(Key<Turn>, Option<Lane>)>> {
    let turns = tx.scan(from, &Key::all().end(), Order::Ascending, limit)?;
    tx.prefetch(turns.iter().map(|(_, Turn(id))| Lane::key(id)))?;
    let with_lane = |(key, Turn(id))| Ok((key, tx.get(&Lane::key(&id))?));
    let lanes: VecDeque<_> = turns.into_iter().map(with_lane).collect::<Result<_>>()?;
    prefetch(tx, lanes.iter().filter_map(|(_, lane)| lane.as_ref()))?;
    Ok(lanes)
}

fn prefetch<'a>(tx: &mut Tx, lanes: impl Iterator<Item = &'a Lane> + Clone) -> Result<()> {
    let policy = tx.policy;
    tx.prefetch(lanes.clone().flat_map(|lane| ledger_keys(policy, &lane.name)))?;
    tx.prefetch(lanes.map(|lane| Standing::key(&Tenant::of(&lane.name.owner))))
}

fn ready_at(tx: &Tx, lane: &Lane) -> Time {
    let wait = tx.policy.grouping.wait;
    Some(lane.since() + wait).filter(|ready_at| !ready_at.is_due(tx.now, wait)).unwrap_or(tx.now)
}
