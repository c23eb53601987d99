//! Evidence in the sentences that prompts and messages share.

use std::{cmp::Reverse, fmt, time::Duration};

use super::{
    Change, ContainerFacts, EventFacts, Level, LogEntry, LogFacts, PodFacts, Rollout, Symptom,
};
use crate::{
    text::counted,
    time::{DAY, Time},
};

/// In its largest sensible unit, such as `40 s`, `12 min`, `5 h` or `9 days`.
pub fn roughly(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

impl Rollout {
    /// Long enough ago, and complete, so that its differences are no longer news.
    pub fn is_old(&self, now: Time) -> bool {
        !self.is_unproven && self.at.is_some_and(|at| now.since(at) >= 2 * DAY)
    }

    /// Times and revisions, and no word on causes. `alert_start` is when the alert began to fire.
    pub fn headline(&self, now: Time, alert_start: Option<Time>) -> String {
        let Self { revision, .. } = self;
        let age = self.at.map(|at| roughly(now.since(at)));
        let mut when = age.as_ref().map(|age| format!(" {age} ago")).unwrap_or_default();
        match self.at.zip(alert_start).filter(|_| !self.is_old(now)) {
            Some((at, start)) if at > start => when += ", after the alert began",
            Some((at, start)) if now.since(start).as_secs() >= 60 => {
                when += &format!(", {} before the alert", roughly(start.since(at)));
            }
            _ => {}
        }
        let age = age.unwrap_or_default();
        match (&self.compared_with, revision.starts_with("Job ")) {
            (None, true) => {
                format!("No change in the Job template since {revision}, created{when}")
            }
            (Some(base), true) => format!("{revision}, created{when}, differs from {base}"),
            _ if self.is_old(now) => format!("No rollout for {age} ({revision})"),
            (None, _) => format!("Created{when} ({revision}); no earlier revision is kept"),
            (Some(base), _) if self.is_rollback => {
                format!("Rolled back{when}, from {base} to an earlier template as {revision}")
            }
            (Some(base), _) => format!("Rolled out{when}, from {base} to {revision}"),
        }
    }
}

impl Change {
    /// Such as `app image: cart:1 → cart:2`.
    pub fn with_values(&self) -> String {
        let field = &self.field;
        match (&self.from, &self.to) {
            (Some(from), Some(to)) if from == to => self.by_name(),
            (Some(from), Some(to)) => format!("{field}: {} → {}", or_none(from), or_none(to)),
            (None, Some(to)) => format!("{field} added: {to}"),
            (Some(from), None) => format!("{field} removed, was {from}"),
            (None, None) => field.clone(),
        }
    }

    /// Such as `app env DB_HOST changed`.
    pub fn by_name(&self) -> String {
        let verb = match (&self.from, &self.to) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        format!("{} {verb}", self.field)
    }
}

fn or_none(value: &str) -> &str {
    if value.is_empty() { "(none)" } else { value }
}

impl PodFacts {
    /// It names the pod's workload only if that is not the one `shown` for the whole subject.
    pub fn state(&self, shown: Option<&String>) -> String {
        let workload = self.workload.iter().filter(|&own| Some(own) != shown).cloned();
        let place = [self.phase.clone(), self.node.as_ref().map(|node| format!("on {node}"))];
        let place = place.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let parts = self.containers.iter().map(ToString::to_string).chain([place]).chain(workload);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }
}

impl fmt::Display for ContainerFacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.state)?;
        if self.restarts > 0 {
            write!(f, ", {}", counted(self.restarts as usize, "restart", "restarts"))?;
        }
        self.last_termination.iter().try_for_each(|end| write!(f, ", last ended with {end}"))
    }
}

impl fmt::Display for EventFacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let times = if self.count > 1 { format!(" ({} times)", self.count) } else { String::new() };
        write!(f, "{} on {}{times}: {}", self.reason, self.object, self.message)
    }
}

impl LogFacts {
    /// Such as `app in cart-0, the run that ended`.
    pub fn source(&self) -> String {
        let run = if self.has_ended { "the run that ended" } else { "still running" };
        format!("{} in {}, {run}", self.container, self.pod)
    }

    /// The places of its entries, most telling first: the last words of a run that failed, then the
    /// gravest, and of those the ones that began last.
    pub fn by_weight(&self) -> Vec<usize> {
        let mut places: Vec<_> = (0..self.entries.len()).collect();
        places.sort_by_key(|&place| {
            let LogEntry { level, first, .. } = self.entries[place];
            let is_last_word = self.is_failing && place + 1 == self.entries.len();
            let weight = if is_last_word { level.max(Level::Error) } else { level };
            let began = first.filter(|_| level > Level::Routine && !self.has_ended);
            Reverse((weight, began, place))
        });
        places
    }
}

impl LogEntry {
    /// Such as `40 times, from 20 min ago to 3 s ago`.
    pub fn when(&self, now: Time) -> String {
        let ago = |at: Option<Time>| at.map(|at| format!("{} ago", roughly(now.since(at))));
        match (self.count, ago(self.first), ago(self.last)) {
            (..=1, _, last) => last.unwrap_or_default(),
            (count, Some(first), Some(last)) if first != last => {
                format!("{count} times, from {first} to {last}")
            }
            (count, _, Some(last)) => format!("{count} times, {last}"),
            (count, ..) => format!("{count} times"),
        }
    }

    /// The entry in a line or two: a stack trace's first line and its root cause, without the frames.
    pub fn gist(&self) -> Vec<&str> {
        const FRAMING: &[&str] =
            &["Traceback", "goroutine ", "created by", "stack backtrace", "note:", "}", "#"];
        let lines: Vec<_> = self.text.lines().collect();
        let is_indented = |line: &str| line.starts_with([' ', '\t']);
        let is_telling = |line: &&str| {
            // A Go frame is a call at the start of a line.
            let is_call =
                line.ends_with(')') && !line.split('(').next().unwrap_or_default().contains(' ');
            !is_indented(line) && !is_call && !FRAMING.iter().any(|it| line.starts_with(it))
        };
        let mut telling = lines.iter().copied().filter(is_telling);
        let Some(first) = telling.next() else { return lines.into_iter().take(2).collect() };
        // With no root cause, the place where it happened, or the detail under a heading.
        let mut indented = lines.iter().copied().filter(|line| is_indented(line));
        let detail = if self.text.starts_with("Traceback") {
            let is_library =
                |line: &str| ["<frozen", "/lib/python"].iter().any(|it| line.contains(it));
            indented.rfind(|line| line.trim_start().starts_with("File ") && !is_library(line))
        } else {
            indented.next()
        };
        [Some(first), telling.next_back().or(detail)].into_iter().flatten().map(str::trim).collect()
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host { name, .. } => write!(f, "{name} refuses connections or times out"),
            Self::Dns => write!(f, "DNS lookups fail"),
            Self::Registry(host) => write!(f, "the registry {host} fails to serve images"),
            Self::NoNode(None) => write!(f, "pods have no node to run on"),
            Self::NoNode(Some(labels)) => write!(f, "pods find no node with {labels}"),
        }
    }
}
