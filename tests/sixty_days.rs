//! Sixty simulated days, with namespaces coming and going. It has a process of its own so that memory can be read.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::{Context, Result};
use holmes_relay::{
    alert::Body,
    config::Config,
    engine::{Admission, Arrival, Channel, Cursor, End, Engine, Findings},
    metrics::Metrics,
    pipeline::Settings,
    policy::{Plan, Reason, Switch},
    report::{Report, Sent, Verdict},
    store::StoreConfig,
    time::{HOUR, Time},
};
use serde_json::{Value, json};
use strum::VariantNames;

const CONFIG: &str = "
store: {retention: 7d}
grouping: {wait: 0s}
mail: {from: holmes@example.com, domain: example.com, default_to: sre@example.com}
";

fn alert(namespace: &str, workload: &str, status: &str) -> Value {
    json!({"status": status, "labels": {"alertname": "Down", "namespace": namespace, "deployment": workload}})
}

/// Five preview namespaces appear each hour and are gone three hours later; half never say that they resolved.
fn body(hour: u64) -> String {
    let mut alerts = Vec::new();
    for born in hour.saturating_sub(3)..=hour {
        for (index, workload) in
            (0..5).flat_map(|index| ["api", "web"].map(|workload| (index, workload)))
        {
            let status = if hour - born == 3 && index % 2 == 0 { "resolved" } else { "firing" };
            alerts.push(alert(&format!("preview-{born}-{index}"), workload, status));
        }
    }
    if hour < 21 * 24 {
        let mut lasting = alert("shop", "cart", "firing");
        lasting["labels"]["severity"] = json!("critical");
        alerts.push(lasting);
    }
    json!({"alerts": alerts}).to_string()
}

/// Does an hour's work, and returns the number of runs for `shop`.
async fn live_an_hour(engine: &Engine, settings: &Settings, hour: u64) -> Result<usize> {
    let json = body(hour);
    let reduced = settings.reduce(Body::parse(&json)?, None);
    let arrivals = reduced.subjects.iter().map(|draft| Arrival {
        subject: settings.subject_of(draft),
        route: "".into(),
        ..Arrival::default()
    });
    engine.admit(Admission { group: reduced.group, arrivals: arrivals.collect() }).await?;

    let mut runs = 0;
    while engine.status().await?.queued > 0 {
        for claim in engine.claim(Switch::on(), Some(Default::default())).await?.claims {
            let report = Report {
                verdict: Verdict { rest: "word ".repeat(600), ..Verdict::default() },
                ..Report::default()
            };
            let (end, report) = match claim.lease.plan {
                Plan::Notice(reason) => (End::Notice(reason), None),
                _ => (End::Answered, Some(report)),
            };
            runs +=
                usize::from(end == End::Answered && claim.lease.lane.owner.to_string() == "shop");
            engine.finish(claim.lease.id, end, Findings { report, ..Findings::default() }).await?;
        }
    }
    for (destination, _) in engine.upcoming_deliveries(Switch::on()).await? {
        while let Some(attempt) =
            engine.claim_delivery(Channel::of(&destination), Switch::on()).await?
        {
            engine.settle_delivery(Arc::new(attempt), Sent::Accepted { anchor: None }).await?;
        }
    }
    let mut cursor = hour.is_multiple_of(12).then(Cursor::default);
    while let Some(from) = cursor {
        cursor = engine.expire(from).await?;
    }
    Ok(runs)
}

async fn exported_bytes(engine: &Engine) -> Result<usize> {
    let (mut pages, mut bytes) = (engine.export(), 0);
    while let Some(page) = pages.recv().await {
        bytes += page?.len();
    }
    Ok(bytes)
}

fn resident_bytes() -> Result<u64> {
    let pages = std::fs::read_to_string("/proc/self/statm")?;
    Ok(pages.split(' ').nth(1).context("no resident size")?.parse::<u64>()? * 4096)
}

#[tokio::test]
#[ignore = "takes minutes; run it with --ignored"]
async fn store_memory_and_metrics_level_off_and_three_weeks_cost_six_runs() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let settings = Config::parse(Path::new("relay.yaml"), CONFIG, [])?.settings()?;
    let (metrics, now) =
        (Arc::new(Metrics::new(Reason::VARIANTS)), Arc::new(AtomicU64::new(1_800_000_000_000)));
    let (config, clock) =
        (StoreConfig { path: folder.path().into(), ..StoreConfig::default() }, now.clone());
    let engine = Engine::open(
        &config,
        settings.policy.clone(),
        metrics.clone(),
        Arc::new(move || Time(clock.load(Relaxed))),
    )
    .await?;

    let (mut runs, mut readings) = (0, Vec::new());
    for hour in 0..=60 * 24 {
        runs += live_an_hour(&engine, &settings, hour).await?;
        now.fetch_add(HOUR.as_millis() as u64, Relaxed);
        if hour.is_multiple_of(10 * 24) {
            let (disk, memory) =
                (std::fs::metadata(folder.path().join("db"))?.len(), resident_bytes()?);
            let series = metrics.encode().lines().filter(|line| !line.starts_with('#')).count();
            let records = exported_bytes(&engine).await?;
            println!(
                "day {:2}: records {records} bytes, file {} MiB, memory {} MiB, {series} series",
                hour / 24,
                disk >> 20,
                memory >> 20
            );
            readings.push((disk, memory, series, records));
        }
    }
    let (halfway, end) = (readings[3], readings[6]);
    assert!(end.3 < halfway.3 * 103 / 100, "the records keep growing");
    // The file swings threefold with the moments at which sled frees its segments.
    assert!(end.0 < 4 * end.3 as u64, "the file keeps growing");
    assert!(end.1 < halfway.1 * 13 / 10, "memory keeps growing");
    assert_eq!((end.2, runs), (halfway.2, 6));
    Ok(())
}
