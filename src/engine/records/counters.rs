//! The one record that hands out ids and counts what waits.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub last_ticket: u64,
    pub last_investigation: u64,
    pub last_delivery: u64,
    pub queued: u64,
    pub deliveries: u64,
    pub notes: u64,
    /// No record of format 1 is left.
    #[serde(default)]
    pub is_migrated: bool,
    /// Set when a record is set aside: a subject with this ticket or an earlier one may have lost its entry.
    #[serde(default)]
    pub last_ticket_in_doubt: Option<u64>,
}

impl Counters {
    /// For a store with no such record, whose ids must all come after `last_id`.
    pub fn after(last_id: u64) -> Self {
        let [last_ticket, last_investigation, last_delivery] = [last_id; 3];
        Self {
            last_ticket,
            last_investigation,
            last_delivery,
            is_migrated: true,
            ..Self::default()
        }
    }
}

pub fn next(counter: &mut u64) -> u64 {
    *counter += 1;
    *counter
}
