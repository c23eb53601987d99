//! One attempt at a delivery, through the channel of its destination.

use std::collections::BTreeMap;

use futures::future::{join_all, join3};
use tokio_util::sync::CancellationToken;

use super::{
    MailConfig, SlackConfig, WebhookConfig, mail::Mailer, pace::Pace, slack::Slack,
    webhook::Webhook,
};
use crate::{
    fault::Faults,
    policy::Destination,
    report::{Anchor, Envelope, Sent},
    text::{clip, one_line},
};

pub struct Channels {
    mail: Mailer,
    slack: Option<Slack>,
    webhooks: BTreeMap<String, Webhook>,
    pace: Pace,
}

impl Channels {
    /// Connects to nothing.
    pub fn new(
        mail: &MailConfig,
        slack: &SlackConfig,
        webhooks: &[WebhookConfig],
    ) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mailer = faults.keep(Mailer::new(mail));
        let slack = faults.keep(Slack::new(slack)).flatten();
        let mut by_name = BTreeMap::new();
        for (index, config) in webhooks.iter().enumerate() {
            let key = format!("outgoing_webhooks[{index}]");
            if let Some(webhook) = faults.keep(Webhook::new(&key, config)) {
                let is_new = by_name.insert(config.name.clone(), webhook).is_none();
                faults.require(is_new, &format!("{key}.name"), "another webhook has this name");
            }
        }
        let Some(mailer) = mailer else { return Err(faults) };
        let pace = Pace::new(mail.max_per_minute);
        faults.or(Self { mail: mailer, slack, webhooks: by_name, pace })
    }

    /// Waits until `destination` may be sent to. It takes no turn, so calling it in vain costs nothing.
    pub async fn pace(&self, destination: &Destination) {
        self.pace.ready(destination).await;
    }

    /// One attempt. `content` is what the renderer gave for this envelope.
    pub async fn send(&self, envelope: &Envelope, content: &str, thread: Option<&Anchor>) -> Sent {
        self.send_until(envelope, content, thread, &CancellationToken::new()).await
    }

    /// `stop` ends the attempt only while the other side has none of it: later, that might send it twice.
    pub async fn send_until(
        &self,
        envelope: &Envelope,
        content: &str,
        thread: Option<&Anchor>,
        stop: &CancellationToken,
    ) -> Sent {
        let destination = &envelope.destination;
        match stop.run_until_cancelled(self.pace.take_turn(destination)).await {
            None => return stopping(),
            Some(Ok(())) => {}
            Some(Err(wait)) => {
                return Sent::Retry {
                    reply: "waiting for the rate limit".into(),
                    after: Some(wait),
                };
            }
        }
        let hold = |wait| self.pace.hold(destination, wait);
        let sent = match destination {
            Destination::Mail(to) => self.mail.send(&envelope.key, to, content, stop).await,
            Destination::Slack(channel) => match &self.slack {
                Some(slack) => slack.send(channel, envelope, content, thread, stop).await,
                None => retry("slack.token is not set"),
            },
            Destination::Webhook(name) => match self.webhooks.get(name) {
                Some(webhook) => webhook.send(&envelope.key, content, hold).await,
                None => retry("outgoing_webhooks has no entry of this name"),
            },
        };
        if let Sent::Retry { after: Some(wait), .. } = sent {
            hold(wait);
        }
        sent
    }

    /// The Slack channels in which reports cannot join their alert's post, each with the cause and its cure.
    /// An entry goes when that channel's history can be read again.
    pub fn threading_faults(&self) -> BTreeMap<String, String> {
        self.slack.as_ref().map(Slack::threading_faults).unwrap_or_default()
    }

    /// Tries each channel with these destinations and sends no message: its name, and what was found or what
    /// is wrong.
    pub async fn probe(&self, to: &[Destination]) -> Vec<(String, Result<String, String>)> {
        let (mut addresses, mut channels) = (Vec::new(), Vec::new());
        for destination in to {
            match destination {
                Destination::Mail(address) => addresses.push(address),
                Destination::Slack(channel) => channels.push(channel.as_str()),
                _ => {}
            }
        }
        let slack =
            self.slack.iter().map(async |slack| ("slack".to_owned(), slack.probe(&channels).await));
        let webhooks = self
            .webhooks
            .iter()
            .map(async |(name, webhook)| (format!("webhook:{name}"), webhook.probe().await));
        let (mail, slack, webhooks) =
            join3(self.mail.probe(&addresses), join_all(slack), join_all(webhooks)).await;
        [("mail".to_owned(), mail)].into_iter().chain(slack).chain(webhooks).collect()
    }
}

pub(super) fn retry(reply: impl Into<String>) -> Sent {
    Sent::Retry { reply: reply.into(), after: None }
}

pub(super) fn stopping() -> Sent {
    retry("the relay was stopping")
}

/// Another server's words, fit to be stored and shown.
pub(super) fn quoted(reply: &str) -> String {
    clip(&one_line(reply), 400).into_owned()
}
