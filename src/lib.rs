//! Alerts in, investigations out. `docs/architecture.md` is the map.

pub mod alert;
pub mod cli;
pub mod cluster;
pub mod config;
pub mod engine;
pub mod fault;
pub mod history;
pub mod holmes;
pub mod http;
pub mod metrics;
pub mod notify;
pub mod pipeline;
pub mod policy;
pub mod prompt;
pub mod report;
pub mod secret;
pub mod store;
pub mod templates;
#[cfg(test)]
mod testing;
pub mod text;
pub mod time;
