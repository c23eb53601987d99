//! What the store hands to a channel, and what the channel answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Facts, Report};
use crate::{
    alert::{Owner, Subject},
    policy::{Destination, Reason},
    time::Time,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum MessageKind {
    #[default]
    Report,
    Plain,
    Resolved,
    Escalated,
    /// A scheduled check that failed, is unknown or, if it passed, has recovered. Without a report it is unknown.
    Check,
}

/// What is said about the subjects of one owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub kind: MessageKind,
    /// The id that `why`, `resend` and `retry` use.
    pub investigation: u64,
    pub at: Time,
    pub owner: Owner,
    /// Most severe first.
    pub subjects: Vec<Subject>,
    pub facts: Vec<Facts>,
    pub report: Option<Report>,
    /// Why there is no report.
    pub reason: Option<Reason>,
    /// This is the operators' copy of a run that breached its scope. If the run was stopped, `reason` says why
    /// and the report holds only the audit.
    pub withheld: bool,
    /// It resolved, fired and resolved again; this is the last follow-up of its window.
    pub flapping: bool,
}

/// Why a delivery goes to somebody other than its destination.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diversion {
    pub meant_for: Destination,
    /// The reply that refused it for good; none under `redirect_to`.
    pub refusal: Option<String>,
}

/// One delivery's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    /// Unique, of `[0-9a-f.]`, and the same on every retry: it makes the Message-ID and the idempotency key.
    pub key: String,
    pub created: Time,
    pub destination: Destination,
    pub diversion: Option<Diversion>,
    /// More than one make a digest of notices and follow-ups, all of one owner and route.
    pub messages: Vec<Message>,
}

/// The first message of a thread at one destination.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// A Message-ID, or a Slack `ts`.
    pub id: String,
    /// A mail's subject line, which Gmail and Outlook also thread by.
    pub title: String,
}

/// How one attempt at a delivery ended. `reply` is the other side's, for `why`; it is never logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sent {
    /// `anchor` is what later messages of the thread should follow, if it has none yet.
    Accepted { anchor: Option<Anchor> },
    /// It has not arrived, and may later, as after a 4xx reply or with a corrected password.
    Retry { reply: String, after: Option<Duration> },
    /// The message was sent and no answer came, so it may have arrived.
    Unconfirmed { reply: String },
    /// This destination will never take this message.
    Refused { reply: String },
}
