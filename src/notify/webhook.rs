//! A signed POST of JSON.

use std::{path::PathBuf, time::Duration};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Response, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tokio::{net::TcpStream, time::timeout};

use super::{
    channels::retry,
    http::{self, Endpoint},
};
use crate::{
    fault::Faults,
    report::Sent,
    secret::{Secret, SecretSource},
    time::Time,
};

/// One entry of `outgoing_webhooks`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookConfig {
    pub name: String,
    pub url: String,
    pub secret: Option<Secret>,
    pub secret_file: Option<PathBuf>,
    /// A `.hbs` file, relative to the `templates` folder.
    pub template: Option<String>,
}

pub struct Webhook {
    endpoint: Endpoint,
    secret: Option<SecretSource>,
}

impl Webhook {
    pub fn new(key: &str, config: &WebhookConfig) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let is_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        faults.require(
            !config.name.is_empty() && config.name.chars().all(is_name),
            &format!("{key}.name"),
            "is required, and made of letters, digits, `-`, `_` and `.`",
        );
        let (secret, file) = (config.secret.as_ref(), config.secret_file.as_deref());
        let secret = faults.keep(SecretSource::new(&format!("{key}.secret"), secret, file));
        match faults.keep(Endpoint::new(&format!("{key}.url"), &config.url)) {
            Some(endpoint) => faults.or(Self { endpoint, secret: secret.flatten() }),
            None => Err(faults),
        }
    }

    /// `hold` is told how long the receiver asks to be left alone.
    pub async fn send(&self, key: &str, body: &str, hold: impl FnOnce(Duration)) -> Sent {
        let response = match self.post(key, body).await {
            Ok(response) => response,
            Err(sent) => return sent,
        };
        let reply = format!("HTTP {}", response.status());
        match response.status().as_u16() {
            200..300 => Sent::Accepted { anchor: None },
            // These are about the body, which never changes, or say that the receiver is gone for good.
            400 | 410 | 413 | 415 | 422 => Sent::Refused { reply },
            // It has seen the body, and may refuse another under the same key.
            _ => {
                if let Some(wait) = http::retry_after(&response) {
                    hold(wait);
                }
                Sent::Unconfirmed { reply }
            }
        }
    }

    /// Only connects, since any request could set something off.
    pub async fn probe(&self) -> Result<String, String> {
        let url = &self.endpoint.url;
        let (host, port) = (url.host_str(), url.port_or_known_default());
        let address = format!("{}:{}", host.unwrap_or_default(), port.unwrap_or_default());
        match timeout(http::TIMEOUT, TcpStream::connect(&address)).await {
            Ok(Ok(_)) => Ok(format!("{address} accepts connections")),
            Ok(Err(error)) => Err(format!("{address}: {error}")),
            Err(_) => Err(format!("{address} did not answer in time")),
        }
    }

    async fn post(&self, key: &str, body: &str) -> Result<Response, Sent> {
        let now = Time::now().timestamp().as_second().to_string();
        let mut request = (self.endpoint.client().map_err(retry)?.post(self.endpoint.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("Idempotency-Key", key)
            .header("X-Holmes-Relay-Timestamp", &now);
        if let Some(secret) = &self.secret {
            let signature = sign(secret.current().expose(), &format!("{now}.{key}.{body}"));
            request = request.header("X-Holmes-Relay-Signature", format!("sha256={signature}"));
        }
        request.body(body.to_owned()).send().await.map_err(|error| {
            if http::may_have_arrived(&error) {
                Sent::Unconfirmed { reply: http::describe(error) }
            } else {
                retry(http::describe(error))
            }
        })
    }
}

fn sign(secret: &str, text: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key length");
    hex::encode(mac.chain_update(text).finalize().into_bytes())
}
