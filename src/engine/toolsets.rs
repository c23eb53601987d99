//! How each toolset has fared in each namespace, for `runbooks suggest`.

use std::{collections::BTreeMap, ops::AddAssign};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{context::Tx, records::DayTotals};
use crate::{
    report::{Audit, CallStatus},
    store::{Key, Result},
    time::Time,
};

/// Holmes has about sixty.
const MAX_TOOLSETS: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolsetUse {
    pub runs: u64,
    /// Runs in which at least one of its calls returned something.
    pub useful_runs: u64,
    pub calls: u64,
    pub empty_calls: u64,
    pub failed_calls: u64,
    /// These are among the failed ones.
    pub denied_calls: u64,
}

impl AddAssign for ToolsetUse {
    fn add_assign(&mut self, other: Self) {
        self.runs += other.runs;
        self.useful_runs += other.useful_runs;
        self.calls += other.calls;
        self.empty_calls += other.empty_calls;
        self.failed_calls += other.failed_calls;
        self.denied_calls += other.denied_calls;
    }
}

/// One UTC day in one namespace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolsetDay {
    pub day: Time,
    pub namespace: CompactString,
    pub toolsets: BTreeMap<CompactString, ToolsetUse>,
}

/// Counts one run. Wasted calls are left out, since a runbook already excludes their toolset.
pub fn add(tx: &mut Tx, namespace: &str, audit: &Audit) -> Result<()> {
    let (queried, mut uses) = (audit.toolsets(), BTreeMap::<&str, ToolsetUse>::new());
    for call in audit.calls.iter().filter(|call| !call.wasted && queried.contains(&*call.toolset)) {
        let used = uses.entry(&call.toolset).or_default();
        used.runs = 1;
        used.useful_runs |= u64::from(call.status == CallStatus::Ok);
        used.calls += 1;
        used.empty_calls += u64::from(call.status == CallStatus::Empty);
        used.failed_calls += u64::from(call.failed());
        used.denied_calls += u64::from(call.status == CallStatus::Denied);
    }
    if uses.is_empty() {
        return Ok(());
    }
    let day = DayTotals::day_of(tx.now);
    tx.update(Key::<ToolsetDay>::all().time(day).text(namespace), |row| {
        (row.day, row.namespace) = (day, namespace.into());
        for (toolset, used) in uses {
            if row.toolsets.len() < MAX_TOOLSETS || row.toolsets.contains_key(toolset) {
                *row.toolsets.entry(toolset.into()).or_default() += used;
            }
        }
    })
}
