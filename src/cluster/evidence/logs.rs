//! Which logs matter: the failing container's last run, and a running one's recent lines.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;

use super::{
    api::Api,
    log::{Tail, condense, shape},
    pod::{Container, Pod},
    state::in_question,
};
use crate::{
    alert::Subject,
    report::{Level, LogEntry, LogFacts},
};

const MAX_PODS: usize = 3;
const MAX_READS: usize = 6;
const MAX_LOGS: usize = 3;

struct Run<'a> {
    pod: &'a Pod,
    container: &'a Container,
    is_previous: bool,
}

/// The first log is kept whole. A later one is kept if it adds an error, or shows another failure.
pub async fn read(api: &Api<'_>, subject: &Subject, pods: &[Arc<Pod>]) -> Vec<LogFacts> {
    let mut failures = HashSet::new();
    let has_unwell = pods.iter().any(|pod| !pod.is_well());
    // Pods that fail alike log alike. Of pods that look well, any one may hold the errors.
    let chosen = pods.iter().enumerate().filter(|&(place, pod)| match pod.is_well() {
        true => place == 0 || !has_unwell,
        false => failures.insert(pod.failure(api.now)),
    });
    let chosen = chosen.take(MAX_PODS);
    let runs: Vec<_> =
        chosen.flat_map(|(_, pod)| runs_of(api, subject, pod)).take(MAX_READS).collect();
    let all = join_all(runs.iter().map(|run| read_run(api, run))).await;

    let shape_of = |entry: &LogEntry| shape(entry.text.lines()).join(" ");
    let (mut kept, mut seen) = (Vec::new(), HashSet::new());
    for mut log in all.into_iter().flatten() {
        let is_first = kept.is_empty();
        log.entries.retain(|entry| {
            let is_new = seen.insert(shape_of(entry));
            is_first || (is_new && (log.is_failing || entry.level > Level::Routine))
        });
        if !log.entries.is_empty() && kept.len() < MAX_LOGS {
            kept.push(log);
        }
    }
    kept
}

fn runs_of<'a>(api: &Api<'_>, subject: &Subject, pod: &'a Pod) -> Vec<Run<'a>> {
    let spec = pod.spec();
    let chosen = in_question(&spec, Some(pod), subject, api.now);
    let mut containers: Vec<_> = pod.containers().collect();
    let place = |container: &Container| chosen.iter().position(|it| it["name"] == container.name);
    containers.sort_by_key(|container| place(container).unwrap_or(usize::MAX));
    // The second may be a sidecar, such as a database proxy, that says why the first fails.
    let runs = containers.into_iter().take(2).flat_map(|container| {
        let has_ended = container.state.terminated.is_some();
        let previous = !has_ended && container.recent_end(api.now).is_some();
        let current = has_ended || container.state.running.is_some();
        let wanted = [(previous, true), (current, false)].into_iter().filter(|(wanted, _)| *wanted);
        wanted.map(move |(_, is_previous)| Run { pod, container, is_previous })
    });
    runs.collect()
}

async fn read_run(api: &Api<'_>, run: &Run<'_>) -> Option<LogFacts> {
    let Run { pod, container, is_previous } = *run;
    let digest = |tail: Tail| (tail.lines.len() as u32, condense(&tail));
    let read = async |previous| {
        let log = api.log(pod.name(), &container.name, previous, digest).await;
        log.filter(|(_, entries)| !entries.is_empty())
    };
    let end =
        if is_previous { &container.last_state } else { &container.state }.terminated.as_ref();
    let mut log = read(is_previous).await;
    // In a crash loop, the run may have become the previous one since the status was written.
    if log.is_none()
        && container.state.running.is_none()
        && container.last_state.terminated.is_some()
    {
        log = read(!is_previous).await;
    }
    let last_words =
        end.filter(|end| !end.is_from_kubelet()).map(|end| digest(Tail::of(&end.message)));
    let (lines_read, entries) = log.or(last_words)?;
    Some(LogFacts {
        pod: pod.name().into(),
        container: container.name.clone(),
        has_ended: end.is_some(),
        is_failing: is_previous || container.is_down(),
        lines_read,
        entries,
    })
}
