//! Headers and MIME structure.

use lettre::message::{
    Attachment, Body, Mailbox, Message, MultiPart, SinglePart,
    header::{ContentType, HeaderName, HeaderValue},
};

use crate::{
    alert::Fingerprint,
    fault::Fault,
    policy::Address,
    report::{Anchor, Envelope, MessageKind},
    text::{clip, one_line},
};

/// Gmail clips at 102 KB. The rest is left for what gateways add.
const MAX_ENCODED_HTML_BYTES: usize = 96_000;
const MAX_SUBJECT_BYTES: usize = 300;

pub struct Parts {
    pub subject: String,
    pub text: String,
    pub html: String,
    /// The HTML lacks some of what the text holds.
    pub is_shortened: bool,
    pub kind: MessageKind,
    pub namespace: Option<String>,
}

pub fn escapes_clipping(html: &str) -> bool {
    // No encoding that is chosen for text doubles its size.
    html.len() <= MAX_ENCODED_HTML_BYTES / 2
        || (html.len() <= MAX_ENCODED_HTML_BYTES
            && Body::new(html.to_owned()).len() <= MAX_ENCODED_HTML_BYTES)
}

/// `thread` comes with whether the mail keeps its subject line.
pub fn compose(
    from: &Mailbox,
    to: &Address,
    envelope: &Envelope,
    thread: Option<(&Anchor, bool)>,
    parts: Parts,
) -> Result<String, Fault> {
    let fault = |error: &dyn std::fmt::Display| Fault::at_key("mail", error);
    let domain =
        url::Host::parse(from.email.domain()).map_or("invalid".into(), |it| it.to_string());
    let id = format!("<{}@{domain}>", envelope.key);
    let mut builder = Message::builder()
        .from(from.clone())
        .to(to.as_str().parse().map_err(|error| fault(&error))?)
        .date(envelope.created.timestamp().into())
        .message_id(Some(id.clone()));
    builder = match thread {
        Some((first, is_reply)) => {
            // Gmail and Outlook start a new conversation when the subject changes.
            let subject = if is_reply {
                format!("Re: {}", first.title)
            } else {
                subject_line(&parts.subject)
            };
            builder.subject(subject).in_reply_to(first.id.clone()).references(first.id.clone())
        }
        // Amazon SES replaces the Message-ID, and then only this ties follow-ups to the first mail.
        None => builder.subject(subject_line(&parts.subject)).references(id),
    };
    let list = parts.namespace.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
    let meant_for = envelope.diversion.as_ref().map(|it| one_line(&it.meant_for.to_string()));
    let headers = [
        ("List-Id", Some(format!("<{list}holmes-relay.{domain}>"))),
        ("Auto-Submitted", Some("auto-generated".into())),
        // Exchange does not read Auto-Submitted.
        ("X-Auto-Response-Suppress", Some("OOF, AutoReply".into())),
        ("X-Holmes-Relay-Kind", Some(parts.kind.to_string())),
        ("X-Holmes-Relay-Namespace", parts.namespace.clone()),
        ("X-Holmes-Relay-Meant-For", meant_for),
    ];
    for (name, value) in headers {
        if let Some(value) = value {
            builder =
                builder.raw_header(HeaderValue::new(HeaderName::new_from_ascii_str(name), value));
        }
    }
    let message = builder.multipart(body(parts)).map_err(|error| fault(&error))?;
    String::from_utf8(message.formatted()).map_err(|error| fault(&error.utf8_error()))
}

/// What follow-ups to this mail refer to.
pub fn anchor_of(content: &str) -> Option<Anchor> {
    let mail = mail_parser::MessageParser::new().parse_headers(content)?;
    let title = one_line(mail.subject().unwrap_or_default().trim_start_matches("Re: "));
    Some(Anchor { id: format!("<{}>", mail.message_id()?), title })
}

fn subject_line(rendered: &str) -> String {
    // A reader would decode `=?…?=`, which could hide anything.
    clip(&one_line(rendered), MAX_SUBJECT_BYTES).replace("=?", "= ?")
}

fn body(parts: Parts) -> MultiPart {
    // A text cannot hold its own hash, and a random boundary would differ between renderings.
    let hash = hex::encode(Fingerprint::of([&*parts.text, &*parts.html]).short());
    let whole = parts.is_shortened.then(|| parts.text.clone());
    let alternatives = MultiPart::alternative()
        .boundary(format!("a-{hash}"))
        .singlepart(SinglePart::plain(parts.text))
        .singlepart(SinglePart::html(parts.html));
    match whole {
        Some(text) => MultiPart::mixed()
            .boundary(format!("m-{hash}"))
            .multipart(alternatives)
            .singlepart(Attachment::new("message.txt".into()).body(text, ContentType::TEXT_PLAIN)),
        None => alternatives,
    }
}
