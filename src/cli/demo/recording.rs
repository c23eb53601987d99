//! A rollout gone wrong: its alerts, and a server that replays what Holmes streamed about it.
//!
//! `tests/stack/record_demo.py` records the stream from the real engine, with a scripted model.

use std::{collections::BTreeSet, net::Ipv4Addr};

use axum::{
    Json, Router,
    http::header::CONTENT_TYPE,
    routing::{get, post},
};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    http,
    time::{MINUTE, Time},
};

const STREAM: &str = include_str!("holmes.sse");
/// The only one that the recorded calls read.
pub const NAMESPACE: &str = "shop";
/// Shown in the mail, which should say where its analysis came from.
pub const MODEL: &str = "recorded-demo-answer";

/// The bodies that Alertmanager would post, in order.
pub struct Story {
    /// An alert for each pod in the recording, and one for the rollout.
    pub rollout: String,
    /// One that names only the workload's Service.
    pub errors: String,
    pub resolution: String,
}

pub fn story(pods: BTreeSet<&str>) -> Story {
    let starts_at = Time::now().before(15 * MINUTE);
    let alert = |alertname, (label, name): (&str, &str), summary| {
        json!({
            "status": "firing",
            "labels": {"alertname": alertname, "severity": "critical", "namespace": NAMESPACE, label: name},
            "annotations": {"summary": summary},
            "startsAt": starts_at,
            "generatorURL": "https://prometheus.example.com/alerts",
        })
    };
    let rollout: Vec<_> = pods
        .into_iter()
        .map(|pod| alert("KubePodCrashLooping", ("pod", pod), "Pod is crash looping."))
        .chain([alert(
            "KubeDeploymentRolloutStuck",
            ("deployment", "checkout"),
            "The rollout is not progressing.",
        )])
        .collect();
    let errors = [alert("HighErrorRate", ("service", "checkout"), "Over 5% of requests fail.")];
    let mut resolution = [&rollout[..], &errors].concat();
    resolution.iter_mut().for_each(|alert| alert["status"] = "resolved".into());
    let body = |alerts: &[_]| {
        json!({"version": "4", "externalURL": "https://alertmanager.example.com", "alerts": alerts})
            .to_string()
    };
    Story { rollout: body(&rollout), errors: body(&errors), resolution: body(&resolution) }
}

/// Starts the server on loopback, for as long as the process lives, and gives its address.
pub async fn replay() -> anyhow::Result<Url> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?).parse()?;
    let router = Router::new().route("/readyz", get(Json(json!({"models": [MODEL]})))).route(
        "/api/chat",
        post(async |_ask: String| ([(CONTENT_TYPE, "text/event-stream")], STREAM)),
    );
    tokio::spawn(http::serve(listener, router, CancellationToken::new()));
    Ok(url)
}
