//! The benchmarks behind `docs/performance.md`: `cargo bench -- [SCENARIO...]`.
//!
//! They run the release binary on loopback. `intake` needs Debian's `prometheus-alertmanager`, `mail` needs
//! `mailpit`, and `postgres` needs `initdb` and `pg_ctl`, on the path.

mod alerts;
mod answers;
mod audit;
mod evidence;
mod history;
mod holmes;
mod intake;
mod load;
mod mail;
mod namespaces;
mod postgres;
mod process;
mod queue;
mod scale;

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::LocalBoxFuture;

type Scenario = fn() -> LocalBoxFuture<'static, Result<()>>;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("intake", || Box::pin(intake::run())),
    ("namespaces", || Box::pin(namespaces::run())),
    ("queue", || Box::pin(queue::run())),
    ("scale", || Box::pin(scale::run())),
    ("history", || Box::pin(history::run())),
    ("postgres", || Box::pin(postgres::run())),
    ("mail", || Box::pin(mail::run())),
    ("answers", || Box::pin(answers::run())),
    ("evidence", || Box::pin(async { evidence::run() })),
    ("audit", || Box::pin(async { audit::run() })),
];

// One thread, so that the load takes no more of the machine than it must.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<_> = SCENARIOS.iter().map(|(name, _)| *name).collect();
    ensure!(
        chosen.iter().all(|name| names.contains(&&**name)),
        "the scenarios are: {}",
        names.join(", ")
    );
    for (name, run) in SCENARIOS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n## {name}");
            run().await?;
        }
    }
    Ok(())
}

fn median<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values[values.len() / 2]
}

fn ms(span: Duration) -> String {
    format!("{:.2} ms", span.as_secs_f64() * 1e3)
}
