//! What came back from a call. Holmes's own status is not enough: several tools report a refusal as a success.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    remarks::{REMARKS, is_complaint, is_error, is_remark, starts_with_any},
    request::{Read, Request},
};
use crate::{
    report::{CallStatus, ToolCall},
    text::clip,
};

pub(super) struct Outcome<'a> {
    pub status: CallStatus,
    /// The output, without what Holmes puts around it. Empty if it is only an error, or an empty result.
    text: Cow<'a, str>,
    /// Where Holmes saved an output that was too large, of which it sent only the start.
    pub saved_to: Option<&'a str>,
    noise: Noise,
}

/// Which lines are no data.
#[derive(Clone, Copy, PartialEq)]
enum Noise {
    /// All of it is a log, whose lines may look like any error.
    None,
    /// What kubectl says.
    Remarks,
    /// Also what any program says when it fails.
    Complaints,
}

/// How the tools of `kubernetes/core` and of the remediation server answer, always with the status `success`.
#[derive(Deserialize)]
struct Wrapper<'a> {
    #[serde(deserialize_with = "Option::deserialize")]
    stderr: Option<String>,
    stdout: Option<String>,
    header: Option<String>,
    #[serde(borrow)]
    rows: Option<Vec<Row<'a>>>,
    #[serde(borrow, alias = "preview")]
    results: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Row<'a>(#[serde(borrow)] Cow<'a, str>);

#[rustfmt::skip]
const DENIALS: &[&str] = &[
    "forbidden", "unauthorized", "unauthenticated", "permission denied", "permissiondenied", "access denied",
    "accessdenied", "must be logged in", "provide credentials", "status 401", "status 403", "http 401", "http 403",
    "code: 401", "code: 403", "requires approval", "deny list", "not in the allow", "rejected for security",
];
/// How much of an error is read for its cause.
const ERROR_BYTES: usize = 4096;

impl<'a> Outcome<'a> {
    pub fn of(call: &'a ToolCall, request: &Request) -> Self {
        let (notice, preview) = call
            .data
            .strip_prefix("The tool call result is too large to return")
            .and_then(|notice| notice.split_once("\nPreview:\n"))
            .unzip();
        let text = preview.unwrap_or(&call.data).trim_start();
        let command = request.command.as_deref();
        let text = command.and_then(|echo| text.strip_prefix(echo)).unwrap_or(text);
        let is_log = request.reads.iter().any(|(_, read)| read.is_log);
        // Holmes ends a pod's log with the parameters of the call.
        let trailer = is_log.then(|| text.rfind("=\nLOG QUERY METADATA\n=")).flatten();
        let text = trailer.map_or(text, |at| text[..at].trim_end_matches('='));
        let text = text.trim_end().trim_start_matches(['\n', '\r']);
        let (text, stderr) = match request.is_wrapped.then(|| unwrapped(text)).flatten() {
            Some((output, stderr)) => (Cow::Owned(output), Some(stderr)),
            None => (text.into(), None),
        };

        let says = |status: &str| call.status.eq_ignore_ascii_case(status);
        let error = call.error.lines().next().unwrap_or_default();
        let is_answer = request.answers_with_1
            && (call.error.ends_with("status 1") || error.ends_with("return code 1"))
            && !text.lines().any(is_complaint);
        // Holmes's Prometheus tools call it an error when nothing matches.
        let found_nothing =
            says("no_data") || error.starts_with("The prometheus query returned no result");
        let has_failed = !says("success") && !found_nothing && !is_answer;
        let noise = match has_failed {
            true => Noise::Complaints,
            false if is_log && request.is_one_program => Noise::None,
            false => Noise::Remarks,
        };
        let saved_to =
            notice.and_then(|it| it.lines().find_map(|it| it.strip_prefix("Saved to: ")));
        let mut outcome = Self { status: CallStatus::Ok, text, saved_to, noise };

        let text = &*outcome.text;
        let has_output = !found_nothing && outcome.has_data(text);
        let is_reply =
            stderr.is_none() && (command.is_none() || request.is_wrapped && text.starts_with('{'));
        let error = if let Some(stderr) = &stderr {
            // Beside results, the noise of API discovery is no failure.
            let is_failure = |line: &&str| {
                if has_output {
                    line.starts_with("Error from server")
                } else {
                    !starts_with_any(line, REMARKS)
                }
            };
            joined(stderr.lines().filter(is_failure))
        } else if is_reply {
            let is_failure = has_failed
                || ((noise != Noise::None || request.is_wrapped) && is_error_reply(text));
            is_failure.then(|| clip(text, ERROR_BYTES).into())
        } else {
            // After a pipe, the exit status is the filter's. In a log, these lines may be the workload's.
            let may_have_failed = has_failed || !has_output || !is_log;
            let is_failure = |line: &&str| is_error(line) || (has_failed && is_complaint(line));
            joined(text.lines().take_while(|_| may_have_failed).filter(is_failure))
        };
        let error = error.or(has_failed.then(String::new));
        // MCP tools put their error in place of the data. A script can fail after it has printed some.
        let is_error_text =
            error.is_some() && is_reply && (!text.contains('\n') || is_error_reply(text));
        outcome.status = match error {
            Some(error) => {
                let cause = format!("{} {error}", clip(&call.error, ERROR_BYTES));
                // Holmes quotes the command, whose words are not the cause.
                let cause =
                    command.map_or(cause.clone(), |it| cause.replace(it, "")).to_lowercase();
                let is_denied =
                    DENIALS.iter().any(|sign| cause.contains(sign)) || says("approval_required");
                if is_denied { CallStatus::Denied } else { CallStatus::Failed }
            }
            None if has_output => CallStatus::Ok,
            None => CallStatus::Empty,
        };
        if !has_output || is_error_text {
            outcome.text = "".into();
        }
        outcome
    }

    /// Each read that got something back, with its stretch of the output. Reads share one if the line that should
    /// part them is missing, or stands more often than it was echoed.
    pub fn stretches(&self, reads: Vec<(String, Read)>) -> Vec<(Read, &str)> {
        /// Keeps the search linear.
        const MAX_MARKERS: usize = 32;
        let echoed = |marker: &str| reads.iter().filter(|(other, _)| other == marker).count();
        let printed = |marker: &str| self.text.lines().filter(|line| line.trim() == marker).count();
        let mut stretches = Vec::new();
        let (mut current, mut rest) = (Read::default(), &*self.text);
        for (place, (marker, read)) in reads.iter().enumerate() {
            if (1..=MAX_MARKERS).contains(&place)
                && echoed(marker) == printed(marker)
                && let Some((before, after)) = split_at_line(rest, marker)
            {
                stretches.push((std::mem::take(&mut current), before));
                rest = after;
            }
            current.merge(read.clone());
        }
        stretches.push((current, rest));
        stretches.retain(|(_, text)| self.has_data(text));
        stretches
    }

    fn has_data(&self, text: &str) -> bool {
        let is_data = |line: &str| match self.noise {
            _ if line.trim().is_empty() => false,
            Noise::None => true,
            Noise::Remarks => !is_remark(line),
            Noise::Complaints => !is_remark(line) && !is_complaint(line),
        };
        text.lines().any(is_data) && !is_empty_result(text)
    }
}

/// What kubectl printed, and its errors.
fn unwrapped(text: &str) -> Option<(String, String)> {
    let Wrapper { stderr, stdout, header, rows, results } = serde_json::from_str(text).ok()?;
    if stdout.is_none() && rows.is_none() && results.is_none() {
        return None;
    }
    let rows = rows.unwrap_or_default();
    let header = header.filter(|_| !rows.is_empty());
    // `kubernetes_count` gives its objects as strings of JSON.
    let results = results.into_iter().flatten().map(RawValue::get).map(|json| {
        match json.starts_with('"').then(|| serde_json::from_str(json)) {
            Some(Ok(Row(text))) => text,
            _ => json.into(),
        }
    });
    let lines =
        stdout.into_iter().chain(header).map(Cow::Owned).chain(rows.into_iter().map(|row| row.0));
    let output = lines.chain(results).fold(String::new(), |output, line| output + &line + "\n");
    Some((output, stderr.unwrap_or_default()))
}

fn split_at_line<'a>(text: &'a str, wanted: &str) -> Option<(&'a str, &'a str)> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if line.trim() == wanted {
            return Some((&text[..start], &text[start + line.len()..]));
        }
        start += line.len();
    }
    None
}

fn joined<'a>(lines: impl Iterator<Item = &'a str>) -> Option<String> {
    let lines: Vec<_> = lines.take(20).map(|line| clip(line, ERROR_BYTES)).collect();
    Some(lines.join("\n")).filter(|error| !error.is_empty())
}

/// A short reply without its white space, or else nothing.
fn squeezed(text: &str) -> String {
    if text.len() <= ERROR_BYTES { text.split_whitespace().collect() } else { String::new() }
}

/// A whole reply that is an error, as MCP servers and HTTP APIs give under a `success`.
fn is_error_reply(text: &str) -> bool {
    let json = squeezed(text);
    let is_one_line = text.len() <= ERROR_BYTES && !text.contains('\n');
    let starts =
        [r#"{"error":""#, r#"{"error":{"#, r#"{"status":"error""#, r#"{"success":false,"error""#];
    (is_one_line
        && (is_error(text)
            || starts_with_any(text, &["failed to ", "Failed to ", "Error: ", "error: "])))
        || starts_with_any(&json, &starts)
        || (json.starts_with(r#"{"kind":"Status""#) && json.contains(r#""status":"Failure""#))
}

/// A short reply whose only list is one of results, and empty.
fn is_empty_result(text: &str) -> bool {
    const LISTS: &[&str] =
        &["items", "result", "results", "data", "traces", "hits", "logs", "groups"];
    let json = squeezed(text);
    let has_empty_list = || LISTS.iter().any(|key| json.contains(&format!(r#""{key}":[]"#)));
    let has_no_other = || json.split(r#"":["#).skip(1).all(|rest| rest.starts_with(']'));
    matches!(&*json, "[]" | "{}" | "null" | r#"{"items":null}"#)
        || (json.starts_with("apiVersion:v1items:[]") && json.len() < 120)
        || (json.starts_with('{')
            && json.ends_with('}')
            && !json.contains(r#""name":"#)
            && has_empty_list()
            && has_no_other())
}
