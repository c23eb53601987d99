//! The built binary, run as a user runs it. It needs no other service: Holmes is a stand-in in this process.

#![allow(clippy::unwrap_used)]

mod check;
mod compare;
mod demo;
mod holmes;
mod investigate;
mod owners;
mod preview;
mod sandbox;
mod serve;
mod usage;
