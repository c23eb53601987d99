//! Slack's Web API: a reply in the thread of the alert's own post, or else a new thread.

mod api;
mod blocks;
mod history;
mod threads;

use std::{collections::BTreeMap, path::PathBuf};

use api::{Api, Failed};
pub use blocks::{fits, payload};
use reqwest::{Client, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use threads::Threads;
use tokio_util::sync::CancellationToken;

use super::{
    channels::{quoted, stopping},
    http::Endpoint,
};
use crate::{
    fault::Faults,
    report::{Anchor, Envelope, Sent},
    secret::{Secret, SecretSource},
};

/// Any of these lets a token post. All but the first are of classic apps.
const POSTING_SCOPES: &[&str] = &["chat:write", "chat:write:bot", "chat:write:user", "bot", "post"];

/// The channel is gone, or this message cannot be posted. All else may pass with time or a new token.
#[rustfmt::skip]
const FINAL_ERRORS: &[&str] = &[
    "channel_not_found", "is_archived", "restricted_action_read_only_channel", "invalid_blocks",
    "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text",
];
/// The channel would take the message outside this thread.
#[rustfmt::skip]
const THREAD_ERRORS: &[&str] = &[
    "cannot_reply_to_message", "thread_not_found", "invalid_thread_ts",
    "restricted_action_thread_locked", "restricted_action_non_threadable_channel",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlackConfig {
    pub token: Option<Secret>,
    pub token_file: Option<PathBuf>,
    pub api_url: String,
}

impl Default for SlackConfig {
    fn default() -> Self {
        Self { token: None, token_file: None, api_url: "https://slack.com/api".into() }
    }
}

pub struct Slack {
    api: Api,
    threads: Threads,
}

impl Slack {
    /// None without a token.
    pub fn new(config: &SlackConfig) -> Result<Option<Self>, Faults> {
        let mut faults = Faults::default();
        let (token, file) = (config.token.as_ref(), config.token_file.as_deref());
        let token = faults.keep(SecretSource::new("slack.token", token, file)).flatten();
        let endpoint = faults.keep(Endpoint::for_secrets("slack.api_url", &config.api_url));
        let api = endpoint.zip(token).map(|(endpoint, token)| Api { endpoint, token });
        faults.or(api.map(|api| Self { api, threads: Threads::default() }))
    }

    pub async fn send(
        &self,
        channel: &str,
        envelope: &Envelope,
        content: &str,
        thread: Option<&Anchor>,
        stop: &CancellationToken,
    ) -> Sent {
        let Ok(payload) = serde_json::from_str(content) else {
            return Sent::Refused { reply: "the stored message is not JSON".into() };
        };
        let parent = match (thread, envelope.messages.as_slice()) {
            (Some(anchor), _) => Some(anchor.id.clone()),
            (None, [message]) => {
                let search = self.threads.find_post(&self.api, channel, message);
                let Some(found) = stop.run_until_cancelled(search).await else { return stopping() };
                found
            }
            (None, _) => None,
        };
        let posted = match self.post(channel, &payload, parent).await {
            Err(failed) if THREAD_ERRORS.contains(&&*failed.error) => {
                self.post(channel, &payload, None).await
            }
            posted => posted,
        };
        match posted {
            Ok(thread) => {
                Sent::Accepted { anchor: thread.map(|id| Anchor { id, title: String::new() }) }
            }
            Err(Failed { error, may_have_acted: true, .. }) => Sent::Unconfirmed { reply: error },
            Err(Failed { error, .. }) if FINAL_ERRORS.contains(&&*error) => {
                Sent::Refused { reply: error }
            }
            Err(Failed { error, retry_after, .. }) => {
                Sent::Retry { reply: error, after: retry_after }
            }
        }
    }

    pub fn threading_faults(&self) -> BTreeMap<String, String> {
        self.threads.faults()
    }

    /// What keeps reports from threading in `channels` is left in `threading_faults`.
    pub async fn probe(&self, channels: &[&str]) -> Result<String, String> {
        let reply =
            self.api.call("auth.test", Client::post).await.map_err(|failed| failed.error)?;
        let field = |name: &str| quoted(reply.body[name].as_str().unwrap_or("?"));
        let whose = format!("the token is that of {} in {}", field("user"), field("team"));
        let may_post =
            |scopes: &str| scopes.split(',').any(|it| POSTING_SCOPES.contains(&it.trim()));
        if !reply.scopes.as_deref().is_none_or(may_post) {
            return Err(format!(
                "{whose}, and lacks chat:write; add that scope and reinstall the app"
            ));
        }
        for channel in channels {
            self.threads.probe(&self.api, channel).await;
        }
        Ok(whose)
    }

    /// Gives the `ts` of the thread that the message is now in.
    async fn post(
        &self,
        channel: &str,
        payload: &serde_json::Map<String, Value>,
        parent: Option<String>,
    ) -> Result<Option<String>, Failed> {
        let mut payload = payload.clone();
        payload.extend(parent.clone().map(|ts| ("thread_ts".to_owned(), ts.into())));
        let request = |client: &Client, url| {
            client.post(url).header(CONTENT_TYPE, "application/json; charset=utf-8").json(&payload)
        };
        let reply = self.api.call("chat.postMessage", request).await?.body;
        if let Some(id) = reply["channel"].as_str() {
            self.threads.learn_id(channel, id);
        }
        Ok(parent.or_else(|| reply["ts"].as_str().map(Into::into)))
    }
}
