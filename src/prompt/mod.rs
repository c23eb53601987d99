//! What Holmes is asked: runbooks, and the prompt that holds them. `docs/runbooks.md` and
//! `docs/investigations.md` describe both.

mod data;
mod evidence;
mod render;
mod runbook;
mod runbooks;
#[cfg(test)]
mod tests;

pub use render::{Brief, Prompts};
pub use runbook::Runbook;
pub use runbooks::Runbooks;
