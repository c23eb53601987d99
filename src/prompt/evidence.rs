//! A subject's evidence, as the prompt shows it.

use serde::Serialize;

use crate::{
    alert::Subject,
    report::{Facts, LogFacts, Rollout},
    text::clip,
    time::Time,
};

/// The fields stand in the order in which an engineer would read them.
#[derive(Serialize)]
pub(super) struct Evidence {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    state: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pods: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    containers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    what_changed: Vec<Changed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<Log>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_read: Vec<String>,
}

#[derive(Serialize)]
struct Changed {
    when: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    change_cause: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    differences: Vec<String>,
}

#[derive(Serialize)]
struct Log {
    of: String,
    lines: Vec<String>,
}

/// How much of each text and list is shown.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub text_bytes: usize,
    pub items: usize,
}

impl Room {
    pub fn evidence(self, subject: &Subject, facts: &Facts) -> Evidence {
        let now = facts.read_at;
        let warnings = facts.events.iter().map(|event| match event.last_seen {
            Some(at) => format!("[{} ago] {event}", crate::report::roughly(now.since(at))),
            None => event.to_string(),
        });
        // With little room, one list of each kind says more than a little of several.
        let lists = self.items.div_ceil(4);
        Evidence {
            state: self.list(facts.state.iter().cloned()),
            pods: self.list(pods(subject, facts).into_iter()),
            containers: self.list(facts.settings.iter().take(self.items / 4).cloned()),
            what_changed: (facts.rollouts.iter().take(lists))
                .map(|rollout| self.changed(rollout, now, subject.starts_at))
                .collect(),
            warnings: self.list(warnings),
            logs: facts.logs.iter().take(lists).map(|log| self.log(log, now)).collect(),
            not_read: facts.not_read.clone(),
        }
    }

    fn list(self, all: impl Iterator<Item = String>) -> Vec<String> {
        all.take(self.items).map(|text| clip(&text, self.text_bytes).into()).collect()
    }

    fn changed(self, rollout: &Rollout, now: Time, alert_start: Option<Time>) -> Changed {
        Changed {
            when: rollout.headline(now, alert_start),
            change_cause: self.list(rollout.change_cause.iter().cloned()).pop(),
            differences: self.list(rollout.changes.iter().map(|change| change.with_values())),
        }
    }

    fn log(self, log: &LogFacts, now: Time) -> Log {
        let mut places = log.by_weight();
        places.truncate(self.items);
        places.sort_unstable();
        let lines = places.into_iter().map(|place| {
            let entry = &log.entries[place];
            let text = match entry.text.len() <= self.text_bytes {
                true => entry.text.clone(),
                false => self.list(entry.gist().into_iter().map(Into::into)).join("\n"),
            };
            let when = entry.when(now);
            if when.is_empty() { text } else { format!("[{when}] {text}") }
        });
        let of = format!("{}; condensed from its last {} lines", log.source(), log.lines_read);
        Log { of, lines: lines.collect() }
    }
}

/// A pod that is in the same state as the one before it is only named.
fn pods(subject: &Subject, facts: &Facts) -> Vec<String> {
    let workload = subject.workload.as_ref().map(ToString::to_string);
    let without_numbers = |state: &str| state.replace(|c: char| c.is_ascii_digit(), "");
    let mut lines = Vec::<(String, String)>::new();
    for pod in &facts.pods {
        let state = pod.state(workload.as_ref());
        match lines.iter_mut().find(|(_, known)| without_numbers(known) == without_numbers(&state))
        {
            Some((names, _)) => {
                let node = pod.node.as_ref().map(|node| format!(" on {node}"));
                *names += &format!(" (also {}{})", pod.name, node.unwrap_or_default());
            }
            None => lines.push((pod.name.clone(), state)),
        }
    }
    lines.into_iter().map(|(names, state)| format!("{names}: {state}")).collect()
}
