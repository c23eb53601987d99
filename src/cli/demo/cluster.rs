//! The cluster of the demo's rollout: a recording, served inside the process as an API server would.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Context;
use axum::{
    Json, Router,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::cluster::Cluster;

/// The time of the recording and the pods' log, then one object a line.
const RECORDING: &str = include_str!("cluster.jsonl");

pub struct Recorded {
    log: String,
    objects: Vec<Value>,
}

impl Recorded {
    /// With every time moved on, as if it had just been recorded.
    pub fn load() -> anyhow::Result<Self> {
        let time = Regex::new(r"[0-9-]{10}T[0-9:]{8}Z")?;
        let recorded_at: Timestamp = time.find(RECORDING).context("no time")?.as_str().parse()?;
        let age = Timestamp::now().duration_since(recorded_at);
        let moved = time.replace_all(RECORDING, |found: &Captures| {
            let moved = found[0].parse::<Timestamp>().and_then(|at| at.checked_add(age));
            moved.map_or(found[0].into(), |at| at.to_string())
        });
        let mut rows = moved.lines().map(serde_json::from_str::<Value>);
        let log = rows.next().context("no log")??["log"].as_str().unwrap_or_default().into();
        Ok(Self { log, objects: rows.collect::<Result<_, _>>()? })
    }

    pub fn pods(&self) -> BTreeSet<&str> {
        self.all("pods").filter_map(|pod| pod["metadata"]["name"].as_str()).collect()
    }

    pub fn serve(self) -> Cluster {
        let recorded = Arc::new(self);
        let router = Router::new().fallback(async move |uri: Uri| recorded.answer(uri.path()));
        Cluster::with_client(kube::Client::new(router, "default"))
    }

    fn all(&self, plural: &str) -> impl Iterator<Item = &Value> {
        let kind = plural.strip_suffix('s').unwrap_or(plural);
        let is_of_kind = move |it: &str| it.eq_ignore_ascii_case(kind);
        self.objects.iter().filter(move |object| object["kind"].as_str().is_some_and(is_of_kind))
    }

    /// There is one workload, so selectors change nothing.
    fn answer(&self, path: &str) -> Response {
        let within = path.split_once("/namespaces/shop/").map_or("", |(_, within)| within);
        let found = match within.split('/').collect::<Vec<_>>()[..] {
            [""] => None,
            [plural] => Some(json!({"items": self.all(plural).collect::<Vec<_>>()})),
            [plural, name] => self.all(plural).find(|it| it["metadata"]["name"] == name).cloned(),
            _ => return self.log.clone().into_response(),
        };
        found.map(Json).ok_or(StatusCode::NOT_FOUND).into_response()
    }
}
