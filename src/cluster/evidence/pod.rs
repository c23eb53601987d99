//! A pod, and its status in words.

use serde::Deserialize;
use serde_json::Value;

use super::objects::{Condition, Metadata, Unparsed, ago, joined};
use crate::{
    report::{ContainerFacts, roughly},
    time::{DAY, MINUTE, Time},
};

const MAX_CONTAINERS: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    spec: Unparsed,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    /// Such as `Evicted`.
    reason: String,
    message: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    ready: bool,
    restart_count: u32,
    pub state: State,
    pub last_state: State,
}

#[derive(Default, Deserialize)]
pub struct State {
    pub waiting: Option<Cause>,
    pub running: Option<Cause>,
    pub terminated: Option<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cause {
    pub reason: String,
    pub message: String,
    exit_code: Option<i64>,
    started_at: Option<Time>,
    finished_at: Option<Time>,
}

impl Pod {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn spec(&self) -> Value {
        self.spec.parse()
    }

    pub fn node(&self) -> Option<String> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Placement {
            node_name: Option<String>,
        }
        self.spec.parse::<Placement>().node_name.filter(|name| !name.is_empty())
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.phase == "Succeeded"
    }

    pub fn is_well(&self) -> bool {
        self.has_succeeded() || self.status.conditions.iter().any(|it| it.is("Ready"))
    }

    /// The scheduler's reason for leaving it without a node.
    pub fn unschedulable(&self) -> Option<&str> {
        let is_refusal = |it: &&Condition| it.r#type == "PodScheduled" && it.status == "False";
        self.status.conditions.iter().find(is_refusal).map(|it| it.message.as_str())
    }

    /// Such as `Running, terminating` or `Failed, Evicted: The node was low on memory`.
    pub fn phase(&self) -> Option<String> {
        let Status { phase, reason, message, conditions, .. } = &self.status;
        let terminating = self.metadata.deletion_timestamp.map_or("", |_| "terminating");
        let disruption = conditions.iter().find(|it| it.is("DisruptionTarget"));
        let disruption = disruption.filter(|_| message.is_empty()).map_or("", |it| &it.message);
        let words = joined([phase, reason, terminating], ", ");
        Some(joined([&words, message, disruption], ": ")).filter(|_| !phase.is_empty())
    }

    /// Less the init containers that ended well, and the containers that only wait for the others.
    pub fn containers(&self) -> impl Iterator<Item = &Container> + Clone {
        let init = self.status.init_container_statuses.iter().filter(|it| !it.has_succeeded());
        let waits_for_init = |container: &Container| {
            container.state.waiting.as_ref().is_some_and(|it| it.reason == "PodInitializing")
        };
        let is_initializing = init.clone().any(move |it| !waits_for_init(it));
        let all = init.chain(&self.status.container_statuses);
        all.filter(move |it| !(is_initializing && waits_for_init(it))).take(MAX_CONTAINERS)
    }

    /// Those that are down now, then those that only restarted lately.
    pub fn failing_containers(&self, now: Time) -> Vec<&Container> {
        let is_failing = |it: &&Container| it.is_down() || it.recent_end(now).is_some();
        let mut failing: Vec<_> = self.containers().filter(is_failing).collect();
        failing.sort_by_key(|it| (!it.is_down(), it.state.running.is_some()));
        failing
    }

    /// Equal for pods that fail in the same way, wherever each is in its crash loop.
    pub fn failure(&self, now: Time) -> Vec<(&str, &str, Option<i64>)> {
        let of_containers = self.failing_containers(now).into_iter().map(|container| {
            let Container { name, state, last_state, .. } = container;
            let causes = [&state.terminated, &last_state.terminated, &state.waiting];
            let cause = causes.into_iter().flatten().next();
            (&**name, cause.map_or("", |it| &it.reason), cause.and_then(|it| it.exit_code))
        });
        of_containers.chain([(&*self.status.phase, &*self.status.reason, None)]).collect()
    }

    /// Within the last half hour, or so that it is still down.
    pub fn was_oom_killed(&self, now: Time) -> bool {
        self.containers().any(|container| {
            let is_news = |end: &Cause| {
                container.is_down() || end.finished_at.is_none_or(|at| now.since(at) < 30 * MINUTE)
            };
            let end =
                container.state.terminated.as_ref().or(container.last_state.terminated.as_ref());
            end.is_some_and(|end| end.reason == "OOMKilled" && is_news(end))
        })
    }
}

impl Container {
    fn has_succeeded(&self) -> bool {
        self.state.terminated.as_ref().is_some_and(|cause| cause.exit_code == Some(0))
    }

    pub fn is_down(&self) -> bool {
        !self.ready && !self.has_succeeded()
    }

    /// How its previous run ended, unless it has been well for a day since.
    pub fn recent_end(&self, now: Time) -> Option<&Cause> {
        let is_recent = |end: &&Cause| end.finished_at.is_none_or(|at| now.since(at) < DAY);
        self.last_state.terminated.as_ref().filter(|end| self.is_down() || is_recent(end))
    }

    pub fn facts(&self, now: Time) -> ContainerFacts {
        let (state, detail) = match &self.state {
            State { terminated: Some(cause), .. } => ("terminated", cause.describe(now)),
            State { waiting: Some(cause), .. } => ("waiting", cause.describe(now)),
            State { running: Some(_), .. } if !self.ready => ("running", "not ready".into()),
            State { running: Some(_), .. } => ("running", String::new()),
            State { .. } => ("unknown", String::new()),
        };
        ContainerFacts {
            name: self.name.clone(),
            state: joined([state, &detail], ": "),
            restarts: self.restart_count,
            last_termination: self.last_state.terminated.as_ref().map(|end| end.describe(now)),
        }
    }
}

impl Cause {
    /// Any other message of an ended run is the container's own output, and counts as its log.
    pub fn is_from_kubelet(&self) -> bool {
        self.exit_code.is_none() || matches!(&*self.reason, "StartError" | "ContainerCannotRun")
    }

    /// Such as `OOMKilled, exit code 137, 2 min ago after running 40 s`.
    fn describe(&self, now: Time) -> String {
        let exit = self.exit_code.map(|code| format!("exit code {code}"));
        // A container that never started has the start time 1970.
        let started = self.started_at.filter(|at| *at > Time::default());
        let when = self.finished_at.map(|end| match started {
            Some(start) => format!("{} after running {}", ago(end, now), roughly(end.since(start))),
            None => ago(end, now),
        });
        let words = joined([Some(self.reason.clone()), exit, when].into_iter().flatten(), ", ");
        let says_more = self.is_from_kubelet() && self.reason != "CrashLoopBackOff";
        joined([&*words, if says_more { &self.message } else { "" }], ": ")
    }
}
