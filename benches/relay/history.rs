//! Each command and page that reads history, on a store with a month of 100,000 investigations.
//!
//! `BENCH_INVESTIGATIONS` sets another number.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use holmes_relay::{
    alert::{Body, Subject},
    config::Config,
    engine::{
        Admission, Arrival, Channel, End, Engine, Findings, Tally,
        records::{Note, NoteKind},
    },
    metrics::Metrics,
    pipeline::Settings,
    policy::{Reason, Switch, Usage},
    report::{Audit, Call, CallStatus, Report, Sent, Verdict},
    store::StoreConfig,
    time::{DAY, Time},
};
use serde_json::json;
use strum::VariantNames;

use crate::{
    alerts::{alert_in, webhook_body},
    holmes::Holmes,
    median, ms,
    process::{Relay, client, scratch},
    scale::time_command,
};

/// Each round has one investigation for each.
const NAMESPACES: usize = 200;
const ALERT_NAMES: usize = 50;
/// As many as the store keeps.
const NOTES: usize = 5000;
const CONFIG: &str = "
mail: {from: holmes@example.com, default_to: sre@example.com}
grouping: {wait: 0s}
holmes: {concurrency: 50}
budget: {investigations_per_day: 1000000, investigations_per_namespace_per_day: 1000000, usd_per_day: 1000000}
";

const COMMANDS: &[&[&str]] = &[
    &["why", "namespace=team-7"],
    &["why", "pod=app7-7d9f8b6c5d-2xk9p"],
    &["why", "workload=~app.*777"],
    &["why", "workload=~.*nothing.*"],
    &["why", "nothing"],
    &["why", "certificate"],
    &["why", "container=nothing"],
    &["cost"],
    &["cost", "--by", "namespace"],
    &["cost", "--by", "alert", "--output", "csv"],
    &["runbooks", "suggest"],
];
const PAGES: &[&str] = &[
    "/",
    "/investigations",
    "/investigations?before=100",
    "/investigations?q=nothing",
    "/investigations?q=memory",
    "/investigations?q=certificate",
    "/investigations?delivery=undelivered",
    "/investigations/7",
    "/why?q=team-7",
    "/why?q=nothing",
    "/cost?by=namespace",
];

pub async fn run() -> Result<()> {
    let count = std::env::var("BENCH_INVESTIGATIONS").map_or(Ok(100_000), |it| it.parse())?;
    let (folder, start) = (scratch()?, Instant::now());
    fill(&folder.path().join("data"), count).await?;
    println!("{count} investigations stored in {:.0?}", start.elapsed());
    let holmes = Holmes::holding().await?;
    let relay = Relay::start_in(folder, holmes.address, json!({})).await?;
    let (url, client) = (format!("http://{}", relay.admin), client()?);

    println!("| command or page | median |");
    for command in COMMANDS {
        let arguments = [command, &["--url", &url][..]].concat();
        let time = time_command(relay.folder.path(), &arguments)?;
        println!("| {} | {} |", command.join(" "), ms(time));
    }
    // Not before the commands: they block this thread, and the relay closes a connection that idles.
    let oldest = client.get(format!("{url}/investigations?q=certificate")).send().await?;
    ensure!(oldest.text().await?.contains("expired certificate"), "the search missed a cause");
    for page in PAGES {
        let mut times = Vec::new();
        for _ in 0..5 {
            let start = Instant::now();
            client.get(format!("{url}{page}")).send().await?.error_for_status()?.bytes().await?;
            times.push(start.elapsed());
        }
        println!("| GET {page} | {} |", ms(median(times)));
    }
    println!("peak memory: {:.0} MiB", relay.process.memory("VmHWM")?);
    Ok(())
}

/// Takes `count` subjects through the store as the stages do, each with a workload of its own.
async fn fill(path: &Path, count: usize) -> Result<()> {
    let settings = Config::parse(Path::new("relay.yaml"), CONFIG, [])?.settings()?;
    let (month, rounds) = (DAY * 29, count.div_ceil(NAMESPACES));
    let now = Arc::new(AtomicU64::new(Time::now().before(month).0));
    let clock = Arc::new({
        let now = now.clone();
        move || Time(now.load(Relaxed))
    });
    let config = StoreConfig { path: path.into(), ..StoreConfig::default() };
    let metrics = Arc::new(Metrics::new(Reason::VARIANTS));
    let engine = Engine::open(&config, settings.policy.clone(), metrics, clock.clone()).await?;

    let mut investigated = 0;
    for first in (0..count).step_by(NAMESPACES) {
        let subjects = subjects(&settings, first..count.min(first + NAMESPACES))?;
        let arrivals = subjects.into_iter().map(|subject| Arrival {
            subject,
            route: "".into(),
            ..Arrival::default()
        });
        engine.admit(Admission { group: 0, arrivals: arrivals.collect() }).await?;
        loop {
            let claims = engine.claim(Switch::on(), None).await?.claims;
            if claims.is_empty() {
                break;
            }
            investigated += claims.len();
            let finished = claims
                .iter()
                .map(|it| engine.finish(it.lease.id, End::Answered, findings(it.lease.id)));
            try_join_all(finished).await?;
        }
        let mail = Channel::of(&settings.policy.all_operators()[0]);
        while let Some(attempt) = engine.claim_delivery(mail.clone(), Switch::on()).await? {
            let accepted = Sent::Accepted { anchor: None };
            engine.settle_delivery(Arc::new(attempt), accepted).await?;
        }
        now.fetch_add(month.as_millis() as u64 / rounds as u64, Relaxed);
    }
    ensure!(investigated == count, "only {investigated} were investigated");

    let notes =
        subjects(&settings, count.saturating_sub(NOTES)..count)?.into_iter().map(|subject| {
            let (kind, subject) =
                (NoteKind::Duplicate, Subject { annotations: Default::default(), ..subject });
            (
                (subject.fingerprint, kind),
                Note { kind, subject, first: clock(), last: clock(), alerts: 9 },
            )
        });
    engine.save_tally(Tally { notes: notes.collect(), ..Tally::default() }).await?;
    engine.store.close().await;
    Ok(())
}

fn subjects(settings: &Settings, numbers: std::ops::Range<usize>) -> Result<Vec<Subject>> {
    let alert = |number: usize| {
        let mut alert = alert_in(&format!("team-{}", number % NAMESPACES), number);
        alert["labels"]["alertname"] = format!("KubePodTrouble{}", number % ALERT_NAMES).into();
        alert
    };
    let body = webhook_body(&numbers.map(alert).collect::<Vec<_>>());
    let reduced = settings.reduce(Body::parse(&body)?, None);
    Ok(reduced.subjects.iter().map(|draft| settings.subject_of(draft)).collect())
}

/// Only the oldest cause has the word `certificate`, so a search for that reads all of history.
fn findings(id: u64) -> Findings {
    let fault = if id == 1 { "has an expired certificate" } else { "runs out of memory" };
    let call = |(toolset, status): (&str, _)| Call {
        tool: "query".into(),
        toolset: toolset.into(),
        description: "kubectl get pods --namespace team-0 --output wide".into(),
        status,
        ..Call::default()
    };
    let calls = [("kubernetes/core", CallStatus::Ok), ("grafana/loki", CallStatus::Empty)];
    let report = Report {
        verdict: Verdict {
            cause: format!(
                "The container {fault} while it loads its cache, since revision {id} was rolled out."
            ),
            evidence: "- It was `OOMKilled` at its limit of 256Mi.\n".repeat(10),
            ..Verdict::default()
        },
        audit: Audit { calls: calls.repeat(4).into_iter().map(call).collect(), ..Audit::default() },
        usage: Usage { input_tokens: 40_000, output_tokens: 1500, usd: 0.19, estimated: false },
        ..Report::default()
    };
    let prompt = "Find the root cause of this alert. ".repeat(60);
    Findings { prompt, report: Some(report), ..Findings::default() }
}
