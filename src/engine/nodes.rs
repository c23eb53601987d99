//! Which nodes are down, going by the alerts about them.

use super::{
    context::Tx,
    records::{DownNode, life_key},
};
use crate::{
    alert::{Kind, Owner, Subject},
    store::Result,
};

/// A node alert says that the node is down if its name, in lower case, holds one of these.
const DOWN_WORDS: &[&str] =
    &["notready", "not_ready", "unreachable", "nodedown", "node_down", "hostdown", "kubeletdown"];
const MAX_SUBJECTS: usize = 8;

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
pub fn is_down(tx: &mut Tx, owner: &Owner, node: &str) -> Result<bool> {
    for subject in tx.get(&DownNode::key(owner, node))?.unwrap_or_default().subjects {
        let life = tx.get(&life_key(&subject))?.unwrap_or_default();
        if !life.is_resolved() && tx.now.since(life.last_seen) < tx.policy.dedup.window {
            return Ok(true);
        }
    }
    Ok(false)
}
