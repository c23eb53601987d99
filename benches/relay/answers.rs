//! The relay's peak memory while generated answers of 1 MiB go to a folder of mail, Slack and a webhook.

use anyhow::Result;
use axum::{Router, extract::DefaultBodyLimit, routing::any};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    alerts::{alert_in, webhook_body},
    process::{Relay, client, wait_for},
};

const ANSWER_BYTES: usize = 1 << 20;

pub async fn run() -> Result<()> {
    let blocks = [
        (
            "ragged tables",
            format!("{}\n{}\n{}\n", "|a".repeat(510), "|-".repeat(510), "x\n".repeat(510)),
        ),
        ("full tables", format!("|a|b|c|\n|-|-|-|\n{}\n", "|`x`|*y*|z|\n".repeat(300))),
        ("nesting", format!("{}x\n\n", "> - ".repeat(500))),
        ("lists", "- `a`\n".into()),
        ("escapes", "&\"<".into()),
    ];
    for (name, block) in blocks {
        let answer = format!("**Cause:** Unknown.\n\n{}", block.repeat(ANSWER_BYTES / block.len()));
        println!("{name}: at most {:.0} MiB resident", peak_for(&answer).await?);
    }
    Ok(())
}

async fn peak_for(answer: &str) -> Result<f64> {
    let stream = format!("event: ai_answer_end\ndata: {}\n\n", json!({"analysis": answer}));
    let others = Router::new()
        .route("/api/chat", any(async move || stream))
        .fallback(async |_body: String| r#"{"ok": true}"#)
        .layer(DefaultBodyLimit::disable());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let _server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, others).into_future()));
    let url = format!("http://{address}");
    let config = json!({
        "slack": {"token": "xoxb", "api_url": url},
        "outgoing_webhooks": [{"name": "tickets", "url": url}],
        "routes": [{"matchers": [], "slack_channel": "C1", "webhooks": ["tickets"]}],
    });
    let relay = Relay::start(address, config).await?;
    let post = client()?.post(format!("http://{}/alerts", relay.process.address));
    post.body(webhook_body(&[alert_in("shop", 0)])).send().await?.error_for_status()?;
    for channel in ["mail", "slack", "webhook"] {
        let sent = format!(r#"deliveries_total{{channel="{channel}",outcome="sent"}}"#);
        wait_for(channel, async || Ok(relay.metric(&sent).await.is_ok_and(|n| n > 0.0))).await?;
    }
    relay.process.memory("VmHWM")
}
