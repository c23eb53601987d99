//! What the budgets have left for a lane, counting the runs in progress.

use super::{
    context::Tx,
    records::{LaneName, Lease, ledger_keys},
};
use crate::{
    policy::{Account, Grant, Limit, Route, Spend, grant},
    store::Result,
};

/// For other alerts, and for critical ones.
pub fn grants(tx: &mut Tx, lane: &LaneName, route: &Route, leases: &[Lease]) -> Result<[Grant; 2]> {
    let budget = &tx.policy.budget;
    let (teams, team) = (&tx.policy.routes.teams, tx.policy.team(&lane.owner));
    let limits = [
        budget.overall(false),
        budget.per_namespace(lane.owner.namespace.is_some()),
        route.budget.limit(),
        Limit::of_team(team.as_ref()),
    ];
    let is_of_team =
        |run: &Lease| teams.name_of(&run.lane.owner) == team.as_ref().map(|it| it.name.clone());
    let shares = |run: &Lease| {
        [true, run.lane.owner == lane.owner, run.lane.route == lane.route, is_of_team(run)]
    };
    let mut accounts = Vec::new();
    for (index, (key, limit)) in ledger_keys(tx.policy, lane).iter().zip(limits).enumerate() {
        let sharing = leases.iter().filter(|run| shares(run)[index]);
        let reserved = sharing.filter_map(Lease::max_usd).map(|usd| Spend { runs: 1, usd }).sum();
        let spent = tx.get(key)?.unwrap_or_default().spent(tx.now);
        accounts.push(Account { limit, spent, reserved });
    }
    Ok([false, true].map(|critical| {
        accounts[0].limit = budget.overall(critical);
        grant(&accounts, budget.usd_per_investigation)
    }))
}
