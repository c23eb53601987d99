//! Takes the next subjects of one owner and route out of the queue, for a run or for a plain notice.

use std::collections::VecDeque;

use super::{
    context::Tx,
    finish,
    lease::{LEASE, has_come},
    queue, record,
    records::{
        Amendment, Investigation, Lane, Lease, Leased, Outcome, Turn, Waiting, ledger_keys,
        life_key, next, outage_key, owner_ledger_key,
    },
};
use crate::{
    alert::{Fingerprint, Subject},
    policy::{Account, Grant, Life, Plan, Route, Situation, Switch, grant},
    report::History,
    store::{Key, Order, Result},
    time::Time,
};

/// Notices need no model, but each asks the API server for facts.
const MAX_NOTICES: usize = 8;
/// Intake waits behind a claim, so one that drops subjects by the thousand stops here and goes on later.
const MAX_WRITES: usize = 2000;
const LANES_A_SWEEP: usize = 200;

#[derive(Clone, Debug)]
pub struct Claim {
    pub lease: Lease,
    pub route: Route,
    /// Most severe first.
    pub subjects: Vec<Subject>,
    pub history: Vec<History>,
}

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
    leases: Vec<Lease>,
    /// Lanes that were passed over for lack of a notice slot.
    waiting_for_notice: usize,
    found: Claims,
}

/// Fills the free run slots in order of turn. With `sweep_from`, it also looks through the next few lanes for
/// subjects that are due a notice or have waited through an hour of off, since those need no slot.
pub fn claim(tx: &mut Tx, switch: &Switch, sweep_from: Option<Fingerprint>) -> Result<Claims> {
    if tx.may_reap {
        let now = tx.now;
        finish::end_leases(tx, |lease| has_come(lease.expires, now, LEASE))?;
    }
    let mut claiming = Claiming {
        switch,
        leases: tx.list(&Key::all())?,
        waiting_for_notice: 0,
        found: Claims::default(),
    };
    if switch.is_on() {
        claiming.in_turn(tx)?;
    }
    if let Some(from) = sweep_from {
        claiming.sweep(tx, &from)?;
    }
    Ok(claiming.found)
}

impl Claiming<'_> {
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
            let Some(lane) = lane else { continue };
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
        tx.prefetch(lanes.iter().flat_map(|(_, lane)| ledger_keys(&lane.name)))?;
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
        let served = tx.get(&owner_ledger_key(&lane.name.owner))?.unwrap_or_default().served;
        if served > lane.served {
            // Its owner has been served on another route since.
            lane.served = served;
            return queue::save(tx, Some(&before), &lane);
        }
        let route = tx.policy.routes.named_or_default(&lane.name.route);
        tx.prefetch([outage_key(&tx.policy.engine(route))])?;
        let situation = self.situation(tx, &lane, route, has_run_slot)?;
        let has_notice_slot = self.leases.len() - self.runs().count() < MAX_NOTICES;
        let plan_for = |wait: &_| {
            situation.plan(wait).filter(|plan| has_notice_slot || !matches!(plan, Plan::Notice(_)))
        };
        if lane.heads.iter().flatten().any(|head| plan_for(head).is_some()) {
            let (mut plan, mut room) = (None, tx.policy.grouping.max_subjects);
            let taken = queue::take(tx, &mut lane, |wait| {
                plan = plan.take().or_else(|| plan_for(wait));
                let joins =
                    room > 0 && plan.as_ref().is_some_and(|plan| situation.joins(wait, plan));
                room -= usize::from(joins);
                joins
            })?;
            let has_moved = |it: &Waiting| tx.policy.routes.of(&it.subject).name != lane.name.route;
            if taken.iter().any(|(waiting, _)| has_moved(waiting)) {
                queue::save(tx, Some(&before), &lane)?;
                return reroute(tx, taken);
            }
            match plan {
                Some(Plan::Drop) => drop_subjects(tx, &lane, taken)?,
                Some(plan) => self.lease(tx, &mut lane, route, plan, taken)?,
                None => {}
            }
        } else if lane.heads.iter().flatten().any(|head| situation.plan(head).is_some()) {
            self.waiting_for_notice += 1;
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
        let engine = tx.policy.engine(route);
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
            grants: self.grants(tx, lane, route)?,
            outage,
            retry_for: tx.policy.retry_for,
            is_probing,
            has_run_slot,
        })
    }

    fn grants(&self, tx: &mut Tx, lane: &Lane, route: &Route) -> Result<[Grant; 2]> {
        let budget = &tx.policy.budget;
        let limits = [
            budget.overall(false),
            budget.per_namespace(lane.name.owner.namespace.is_some()),
            route.budget.limit(),
        ];
        let shares = |run: &Lease| {
            [true, run.lane.owner == lane.name.owner, run.lane.route == lane.name.route]
        };
        let mut accounts = Vec::new();
        for (index, (key, limit)) in ledger_keys(&lane.name).iter().zip(limits).enumerate() {
            let sharing = self.runs().filter(|(run, _)| shares(run)[index]);
            let reserved = sharing.map(|(_, usd)| crate::policy::Spend { runs: 1, usd }).sum();
            accounts.push(Account {
                limit,
                spent: tx.get(key)?.unwrap_or_default().spent(tx.now),
                reserved,
            });
        }
        Ok([false, true].map(|critical| {
            accounts[0].limit = budget.overall(critical);
            grant(&accounts, budget.usd_per_investigation)
        }))
    }

    fn lease(
        &mut self,
        tx: &mut Tx,
        lane: &mut Lane,
        route: &Route,
        plan: Plan,
        taken: Vec<(Waiting, Life)>,
    ) -> Result<()> {
        let lease = Lease {
            id: next(&mut tx.counters.last_investigation),
            lane: lane.name.clone(),
            engine: tx.policy.engine(route),
            plan,
            started: tx.now,
            expires: tx.now + LEASE,
            usage: Default::default(),
        };
        let is_run = lease.max_usd().is_some();
        tx.prefetch(taken.iter().map(|(waiting, _)| Amendment::key(&waiting.subject.fingerprint)))?;
        let (mut leased, mut history) = (Vec::new(), Vec::new());
        for (mut waiting, mut life) in taken {
            let fingerprint = waiting.subject.fingerprint;
            if let Some(Amendment(later)) = tx.take(Amendment::key(&fingerprint))? {
                waiting.subject.absorb(later);
            }
            history.extend(last_finding(tx, &waiting.subject, &life)?);
            life.claim(is_run, tx.now);
            tx.put(life_key(&fingerprint), &life)?;
            leased.push(waiting);
        }
        if is_run {
            lane.served = lease.id;
            tx.update(owner_ledger_key(&lane.name.owner), |ledger| ledger.served = lease.id)?;
        }
        leased.sort_by_key(|waiting| std::cmp::Reverse(waiting.subject.severity));
        let subjects = leased.iter().map(|waiting| waiting.subject.clone()).collect();
        tx.put(Leased::key(lease.id), &Leased(leased))?;
        tx.put(Lease::key(lease.id), &lease)?;
        self.leases.push(lease.clone());
        self.found.claims.push(Claim { lease, route: route.clone(), subjects, history });
        Ok(())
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
    let found = lanes.iter().filter_map(|(_, lane)| lane.as_ref());
    tx.prefetch(found.flat_map(|lane| ledger_keys(&lane.name)))?;
    Ok(lanes)
}

fn ready_at(tx: &Tx, lane: &Lane) -> Time {
    let wait = tx.policy.grouping.wait;
    Some(lane.since() + wait).filter(|ready_at| !ready_at.is_due(tx.now, wait)).unwrap_or(tx.now)
}

fn last_finding(tx: &mut Tx, subject: &Subject, life: &Life) -> Result<Option<History>> {
    let earlier = life.finding.map(|id| tx.get(&Investigation::key(id))).transpose()?.flatten();
    // What an unscoped run found is not for a scoped one, should the config have changed in between.
    let usable =
        earlier.filter(|earlier| earlier.scope.as_deref() == tx.policy.scope(&subject.owner));
    Ok(usable.map(|earlier| History {
        fingerprint: subject.fingerprint,
        at: earlier.ended,
        cause: earlier.cause,
        firings: life.firings,
    }))
}

fn drop_subjects(tx: &mut Tx, lane: &Lane, taken: Vec<(Waiting, Life)>) -> Result<()> {
    let mut subjects = Vec::new();
    for (waiting, life) in taken {
        tx.put(life_key(&waiting.subject.fingerprint), &life)?;
        tx.delete(Amendment::key(&waiting.subject.fingerprint));
        subjects.push(waiting.subject);
    }
    let outcome = if lane.off_since.is_some() { Outcome::SwitchOff } else { Outcome::Ignored };
    record::without_run(tx, &lane.name, subjects, outcome)
}

/// A reload has changed the routes, so each goes to the one that it matches now.
fn reroute(tx: &mut Tx, taken: Vec<(Waiting, Life)>) -> Result<()> {
    let mut arrivals = queue::Arrivals::default();
    for (waiting, mut life) in taken {
        let route = tx.policy.routes.of(&waiting.subject);
        arrivals.put_back(tx, &mut life, waiting, route);
    }
    arrivals.write(tx)
}
