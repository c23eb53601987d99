//! What templates see, and what a webhook is sent. `docs/delivery.md` lists the fields.

mod message;
mod observed;
mod run;
mod subject;
mod wording;
mod writer;

use message::MessageView;
use serde::Serialize;
pub use wording::has_own_title;
use writer::Writer;
pub use writer::{Format, Room};

use crate::{
    report::{Envelope, MessageKind},
    time::Time,
};

#[derive(Serialize)]
pub struct View {
    version: u8,
    key: String,
    created: Time,
    pub kind: MessageKind,
    owner: String,
    cluster: Option<String>,
    pub namespace: Option<String>,
    pub title: String,
    meant_for: Option<String>,
    refusal: Option<String>,
    digest: bool,
    messages: Vec<MessageView>,
    more_messages: usize,
    shortened: bool,
}

impl View {
    pub fn new(envelope: &Envelope, format: Format, room: Room) -> Self {
        let all = &envelope.messages;
        let writer =
            Writer { format, room, subjects: all.iter().map(|it| it.subjects.len()).sum() };
        let (messages, more_messages) = writer.list(all, |each| MessageView::new(each, writer));
        let first = all.first();
        let owner = first.map(|message| message.owner.clone()).unwrap_or_default();
        let diversion = envelope.diversion.as_ref();
        let digest = all.len() > 1;
        let has_notice = all.iter().any(|message| message.kind == MessageKind::Plain);
        let title = if digest { Some(digest_title(envelope)) } else { first.map(wording::title) };
        Self {
            version: 1,
            key: envelope.key.clone(),
            created: envelope.created,
            kind: match first {
                Some(message) if !has_notice => message.kind,
                _ => MessageKind::Plain,
            },
            owner: writer.line(&owner),
            cluster: owner.cluster.map(|cluster| writer.line(&cluster)),
            namespace: owner.namespace.map(Into::into),
            title: writer.line(&title.unwrap_or_default()),
            meant_for: diversion.map(|diversion| writer.line(&diversion.meant_for)),
            refusal: diversion.and_then(|it| it.refusal.as_ref()).map(|reply| writer.line(reply)),
            digest,
            messages,
            more_messages,
            shortened: room != Room::WHOLE,
        }
    }
}

/// Such as `3 updates: 2 not investigated, 1 resolved`.
fn digest_title(envelope: &Envelope) -> String {
    let kinds = [
        (MessageKind::Report, "investigated"),
        (MessageKind::Escalated, "escalated"),
        (MessageKind::Plain, "not investigated"),
        (MessageKind::Update, "changed"),
        (MessageKind::Check, "checked"),
        (MessageKind::Resolved, "resolved"),
    ];
    let parts: Vec<_> = kinds
        .into_iter()
        .map(|(kind, word)| (envelope.messages.iter().filter(|it| it.kind == kind).count(), word))
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    format!("{} updates: {}", envelope.messages.len(), parts.join(", "))
}
