//! Every decision, as a pure function of records and a time that the store passes in.

mod budget;
mod cost;
mod directory;
mod life;
mod matcher;
mod pacing;
mod plan;
mod reason;
mod recipients;
mod routes;
mod settings;
mod switch;

pub use budget::{Account, BudgetConfig, Grant, Ledger, Spend, grant};
pub use cost::{Price, Usage};
pub use directory::{Directory, Listed};
pub use life::{DedupConfig, Hold, Life, Sighting, Span, Step};
pub use matcher::{Matcher, MatcherError, Matchers};
pub use pacing::{Allowance, MAX_DELIVERY_DELAY, retry_at};
pub use plan::{GroupingConfig, Outage, Plan, Situation, Wait};
pub use reason::{Failure, Reason};
pub use recipients::{Address, Destination, Mailboxes, NamePattern};
pub use routes::{Action, Route, Routes};
pub use settings::Policy;
pub use switch::Switch;
