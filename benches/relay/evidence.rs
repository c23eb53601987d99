//! Reading evidence from a real API server. The stack tests' harness stages it and measures.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::binary;

pub fn run() -> Result<()> {
    let status = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stack/run"))
        .args(["--quiet", "--durations=0", "--durations-min=1000", "tests/stack/bench_evidence.py"])
        .env("HOLMES_RELAY_BIN", binary())
        .status()?;
    ensure!(status.success(), "the measurement failed");
    Ok(())
}
