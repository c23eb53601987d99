//! What the relay reads from Kubernetes: the switch, evidence about subjects, and tokens.

mod client;
mod config;
mod evidence;
mod namespaces;
mod switch;
#[cfg(test)]
mod tests;
mod token;

pub use client::{Cluster, ClusterError};
pub use config::{FactsConfig, SwitchConfig};
pub use evidence::{DownNodes, Observed, Reader};
pub use switch::{Reading, SwitchError, SwitchSource};
