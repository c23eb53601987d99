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
}

pub fn next(counter: &mut u64) -> u64 {
    *counter += 1;
    *counter
}
