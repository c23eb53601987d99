mod config;
mod stream;
mod wire;

use std::time::Duration;

use super::{Endpoint, Request};
use crate::{policy::Price, testing::fixture};

fn request(url: &str) -> Request {
    Request {
        endpoint: Endpoint { url: url.parse().unwrap(), api_key: None },
        model: None,
        prompt: "Why?".into(),
        has_evidence: false,
        kube_token: None,
        price: Price::default(),
        timeout: Duration::from_mins(10),
        max_tool_calls: 60,
        max_usd: 5.0,
    }
}

fn capture(name: &str) -> String {
    fixture(&format!("captures/holmes-{name}"))
}
