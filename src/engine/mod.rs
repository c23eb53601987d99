//! The rules for subjects, the queue, budgets and the outbox. Each operation runs in one transaction, and
//! [`Engine`] is their async face.

mod admit;
mod claim;
mod conclude;
mod context;
mod event;
mod expire;
mod finish;
mod follow_up;
mod handle;
mod lease;
mod manual;
mod nodes;
mod outbox;
mod queue;
mod record;
pub mod records;
pub mod search_index;
mod send;
mod status;
mod tables;
mod tally;
#[cfg(test)]
pub mod tests;
pub mod toolsets;

pub use self::{
    admit::{Admission, Admitted, Arrival},
    claim::{Claim, Claims},
    expire::Cursor,
    handle::{Engine, read_export},
    lease::RENEW_EVERY,
    manual::Declined,
    records::{Channel, End, Findings},
    send::Attempt,
    status::Status,
    tally::Tally,
};
