//! How long a claim on a run or a delivery holds.

use std::time::Duration;

use crate::time::{MINUTE, Time};

/// How long a lease lasts unless it is renewed.
pub const LEASE: Duration = Duration::from_secs(15);
/// How often its holder should renew it.
pub const RENEW_EVERY: Duration = Duration::from_secs(3);

/// [`Time::is_due`] for leases and deliveries, with a minute's room for a clock that was only corrected.
pub fn has_come(at: Time, now: Time, longest: Duration) -> bool {
    at.is_due(now, longest + MINUTE)
}
