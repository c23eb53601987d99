//! What the relay reads from Kubernetes: the switch, facts about subjects, and tokens.

mod client;
mod config;
mod facts;
mod lookup;
mod namespaces;
mod objects;
mod switch;
#[cfg(test)]
mod tests;
mod token;

pub use client::{Cluster, ClusterError};
pub use config::{FactsConfig, SwitchConfig};
pub use facts::Observed;
pub use switch::{Reading, SwitchError, SwitchSource};
