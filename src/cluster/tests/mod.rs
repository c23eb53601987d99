mod down_node;
mod facts;
mod objects;
mod switch_configmap;
mod switch_file;
mod token;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Bytes, extract::Query, http::Uri, response::Response};

use super::Cluster;
use crate::testing::fixture;

#[derive(Clone, Debug)]
struct Asked {
    path: String,
    query: HashMap<String, String>,
    body: Bytes,
}

type Log = Arc<Mutex<Vec<Asked>>>;

/// An API server inside the process, so that the clock can be paused. `None` never answers.
fn cluster(
    answer: impl Fn(&Asked) -> Option<Response> + Clone + Send + Sync + 'static,
) -> (Cluster, Log) {
    let log = Log::default();
    let seen = log.clone();
    let handler = async move |uri: Uri, Query(query), body| {
        let asked = Asked { path: uri.path().into(), query, body };
        seen.lock().unwrap().push(asked.clone());
        match answer(&asked) {
            Some(response) => response,
            None => std::future::pending().await,
        }
    };
    let client = kube::Client::new(Router::new().fallback(handler), "default");
    (Cluster::with_client(client), log)
}

fn respond(status: u16, body: impl ToString) -> Option<Response> {
    Response::builder().status(status).body(body.to_string().into()).ok()
}

fn capture(name: &str) -> String {
    fixture(&format!("captures/k8s-{name}"))
}
