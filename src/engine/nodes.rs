//! Which nodes are down, going by the alerts about them.

use std::time::Duration;

use super::{
    context::Tx,
    records::{DownNode, life_key},
};
use crate::{
    alert::{Fingerprint, Kind, Owner, Subject},
    policy::{Action, Hold, Life, Route},
    store::Result,
};

/// A node alert says that the node is down if its name, in lower case, holds one of these.
const DOWN_WORDS: &[&str] =
    &["notready", "not_ready", "unreachable", "nodedown", "node_down", "hostdown", "kubeletdown"];
const MAX_SUBJECTS: usize = 8;
/// An alert can end with no "resolved", so without the API server's word it counts only this long.
const UNCONFIRMED_FOR: Duration = Duration::from_mins(45);

/// A subject whose pods are all on one node that may be down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnNode {
    pub subject: Fingerprint,
    pub node: String,
    /// The API server says that the node is not ready.
    pub is_confirmed: bool,
}

pub fn remember(tx: &mut Tx, subject: &Subject) -> Result<()> {
    let Some(node) = subject.workload.as_ref().filter(|workload| workload.kind == Kind::Node)
    else {
        return Ok(());
    };
    let name = subject.alertname().to_lowercase();
    if !DOWN_WORDS.iter().any(|word| name.contains(word)) {
        return Ok(());
    }
    let now = tx.now;
    tx.update(DownNode::key(&subject.owner, &node.name), |down| {
        down.subjects.retain(|known| *known != subject.fingerprint);
        down.subjects.insert(0, subject.fingerprint);
        down.subjects.truncate(MAX_SUBJECTS);
        down.updated = now;
    })
}

/// Whether an alert that the node is down, in `owner`'s cluster, was taken up and still fires.
pub fn is_down(tx: &mut Tx, owner: &Owner, node: &str, is_confirmed: bool) -> Result<bool> {
    let counts_for = if is_confirmed { tx.policy.dedup.window } else { UNCONFIRMED_FOR };
    for subject in tx.get(&DownNode::key(owner, node))?.unwrap_or_default().subjects {
        let life = tx.get(&life_key(&subject))?.unwrap_or_default();
        if !life.is_resolved() && tx.now.since(life.last_heard()) < counts_for {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Lifts the hold on a subject that fires, if its node is back or its route now investigates.
pub fn review_hold(tx: &mut Tx, life: &mut Life, subject: &Subject, route: &Route) -> Result<()> {
    let is_node_down = match life.hold() {
        Hold::Until { node: Some(node), .. } => is_down(tx, &subject.owner, node, false)?,
        _ => false,
    };
    life.review_hold(subject.severity, route.action == Action::Investigate, is_node_down);
    Ok(())
}
