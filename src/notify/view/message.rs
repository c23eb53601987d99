//! One message: what broke, why, how sure that is and what to do.

use serde::Serialize;

use super::{
    observed::{ObservedView, observed},
    run::{Caution, RunView, cautions},
    subject::{Link, SubjectView, name_of, summary_of},
    writer::Writer,
};
use crate::{
    alert::Severity,
    policy::Reason,
    report::{CheckResult, Confidence, Message, MessageKind, Report},
    text::{clip, counted},
    time::Time,
};

#[derive(Serialize)]
pub struct MessageView {
    kind: MessageKind,
    investigation: u64,
    at: Time,
    severity: Severity,
    check: Option<CheckResult>,
    withheld: bool,
    reason: Option<&'static str>,
    status: &'static str,
    /// The severity, or `good` for good news.
    tone: String,
    what: String,
    extent: String,
    headline: String,
    note: Option<String>,
    cause: String,
    confidence: Option<Confidence>,
    cautions: Vec<Caution>,
    fix: String,
    evidence: String,
    not_checked: String,
    rest: String,
    observed: Vec<ObservedView>,
    links: Vec<Link>,
    grouped: bool,
    subjects: Vec<SubjectView>,
    more_subjects: usize,
    run: Option<RunView>,
}

impl MessageView {
    pub fn new(message: &Message, writer: Writer) -> Self {
        let is_firing = message.kind != MessageKind::Resolved;
        // Good news does not repeat the whole report.
        let report = report_of(message).filter(|_| is_firing);
        let verdict = report.map(|report| &report.verdict);
        let prose = |part: Option<&String>| part.map(|it| writer.prose(it)).unwrap_or_default();
        let (subjects, more_subjects) = writer.list(&message.subjects, |subject| {
            SubjectView::new(subject, &message.facts, is_firing, writer)
        });
        let check = check_of(message);
        let is_good = !is_firing || check == Some(CheckResult::Passed);
        Self {
            kind: message.kind,
            investigation: message.investigation,
            at: message.at,
            severity: severity(message),
            check,
            withheld: message.withheld,
            reason: message.reason.as_ref().map(Into::into),
            status: status(message),
            tone: if is_good { "good".into() } else { severity(message).to_string() },
            what: writer.line(&what(message)),
            extent: extent(message),
            headline: writer.line(&headline(message)),
            note: note(message).map(|note| writer.line(&note)),
            cause: writer.line(&cause(message).unwrap_or_default()),
            confidence: verdict.and_then(|verdict| verdict.confidence),
            cautions: report.map(|it| cautions(message, it, writer)).unwrap_or_default(),
            fix: prose(verdict.map(|verdict| &verdict.fix)),
            evidence: prose(verdict.map(|verdict| &verdict.evidence)),
            not_checked: prose(verdict.map(|verdict| &verdict.not_checked)),
            rest: prose(verdict.map(|verdict| &verdict.rest)),
            observed: observed(
                &message.subjects,
                if is_firing { &message.facts } else { &[] },
                writer,
            ),
            links: subjects.first().map(|subject| subject.links.clone()).unwrap_or_default(),
            grouped: message.subjects.len() > 1,
            subjects,
            more_subjects,
            run: report.map(|report| RunView::new(report, writer)),
        }
    }
}

/// The subject line, after the owner. It is not yet fit for any format.
pub fn title(message: &Message) -> String {
    let what = what(message);
    let what = clip(&what, 140);
    let summary = message.subjects.first().and_then(summary_of);
    match (message.kind, cause(message), summary) {
        _ if message.withheld => format!("Withheld: {what}"),
        (MessageKind::Resolved, ..) => format!("Resolved: {what}"),
        (MessageKind::Escalated, None, _) => format!("Now {}: {what}", severity(message)),
        (MessageKind::Escalated, Some(cause), _) => {
            format!("Now {}: {what}: {cause}", severity(message))
        }
        (MessageKind::Check, None, _) => format!("{}: {what}", status(message)),
        (MessageKind::Check, Some(cause), _) => format!("{}: {what}: {cause}", status(message)),
        (_, Some(cause), _) => format!("{what}: {cause}"),
        // A report that follows a plain notice inherits its subject line, so this stays true then.
        (_, None, Some(summary)) => format!("{what} is firing: {summary}"),
        (_, None, None) => format!("{what} is firing"),
    }
}

/// An owner who is told that the report was withheld is shown nothing of it.
fn report_of(message: &Message) -> Option<&Report> {
    message.report.as_ref().filter(|_| message.withheld || message.reason != Some(Reason::Withheld))
}

fn cause(message: &Message) -> Option<String> {
    let cause = &report_of(message)?.verdict.cause;
    Some(cause.trim().to_owned()).filter(|cause| !cause.is_empty())
}

fn check_of(message: &Message) -> Option<CheckResult> {
    let result = report_of(message).and_then(|report| report.check);
    (message.kind == MessageKind::Check).then_some(result.unwrap_or(CheckResult::Unknown))
}

fn severity(message: &Message) -> Severity {
    message.subjects.iter().map(|subject| subject.severity).max().unwrap_or_default()
}

fn status(message: &Message) -> &'static str {
    match (message.kind, check_of(message)) {
        _ if message.withheld => "Withheld",
        (MessageKind::Report, _) => "Investigated",
        (MessageKind::Plain, _) => "Not investigated",
        (MessageKind::Resolved, _) => "Resolved",
        (MessageKind::Escalated, _) => "Escalated",
        (MessageKind::Check, Some(CheckResult::Passed)) => "Check recovered",
        (MessageKind::Check, Some(CheckResult::Failed)) => "Check failed",
        (MessageKind::Check, _) => "Check unknown",
    }
}

/// Such as `KubePodCrashLooping on cart and 2 more`.
fn what(message: &Message) -> String {
    match message.subjects.as_slice() {
        [] => "An alert".into(),
        [only] => name_of(only),
        [first, others @ ..] => format!("{} and {} more", name_of(first), others.len()),
    }
}

/// Such as `40 pods · since 2 Jan 09:17 UTC`.
fn extent(message: &Message) -> String {
    let pods = message.subjects.iter().map(|subject| subject.pod_count as usize).sum();
    let start = message.subjects.iter().filter_map(|subject| subject.starts_at).min();
    let clock = |time: Time| time.timestamp().strftime("%-d %b %H:%M UTC").to_string();
    let when = match (message.kind, start) {
        (MessageKind::Resolved, Some(start)) => {
            format!("{} to {}", clock(start), clock(message.at))
        }
        (MessageKind::Check, _) | (_, None) => clock(message.at),
        (_, Some(start)) => format!("since {}", clock(start)),
    };
    if pods == 0 { when } else { format!("{} · {when}", counted(pods, "pod", "pods")) }
}

fn headline(message: &Message) -> String {
    let summary = || message.subjects.first().and_then(summary_of).map(|it| clip(it, 240).into());
    match (message.kind, cause(message)) {
        (MessageKind::Resolved, _) => "It has stopped firing.".into(),
        (_, Some(cause)) => cause,
        (MessageKind::Escalated, None) => format!("Its severity rose to {}.", severity(message)),
        (MessageKind::Check, None) => match check_of(message) {
            Some(CheckResult::Passed) => "The check passes again.".into(),
            Some(CheckResult::Failed) => "The check failed.".into(),
            _ => "The check gave no clear result.".into(),
        },
        (MessageKind::Report, None) if message.reason.is_none() => {
            "Holmes named no single cause. Its answer follows.".into()
        }
        _ => summary().unwrap_or_else(|| "It is firing.".into()),
    }
}

fn note(message: &Message) -> Option<String> {
    match (message.kind, &message.reason, cause(message)) {
        (MessageKind::Resolved, ..) if message.flapping => Some(
            "It keeps firing and resolving, so this is the last follow-up of its window.".into(),
        ),
        (MessageKind::Resolved, _, cause) => cause.map(|cause| format!("The report said: {cause}")),
        (_, Some(reason), _) => Some(format!("There is no report. {reason}")),
        (MessageKind::Escalated, _, Some(_)) => Some(format!(
            "Its severity rose to {}. This report was written before that.",
            severity(message)
        )),
        _ => None,
    }
}
