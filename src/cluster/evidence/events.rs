//! The warnings about a subject. Those that differ only in the pod count once.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{
    log::pattern,
    objects::{Event, Reference},
    target::Target,
};
use crate::{
    alert::{Subject, workload_of_pod},
    report::EventFacts,
};

const MAX_EVENTS: usize = 10;

/// What differs from one pod to the next: addresses, ids and generated names.
static PER_POD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:[0-9]+\.){3}[0-9]+(?::[0-9]+)?|\[[0-9a-f:]+\]|[0-9a-f-]{32,}|[Pp]ods? "[^"]+"|kube-api-access-[a-z0-9]+"#,
    )
});

/// Newest first. `others` are further objects that matter, such as claims.
pub fn about<'a>(
    subject: &Subject,
    target: &Target,
    others: &[Reference],
    events: impl Iterator<Item = &'a Arc<Event>>,
) -> Vec<EventFacts> {
    let pods = target.pods.iter().map(|pod| pod.name());
    let pods: HashSet<_> = pods.chain(subject.pods.iter().map(|name| name.as_str())).collect();
    let owners: HashSet<_> = match &target.job {
        Some(job) => [job.name()].into(),
        None => target.children.iter().map(|child| child.name()).collect(),
    };
    let workload = subject.workload.as_ref();
    let is_relevant = |object: &Reference| match &*object.kind {
        // A pod that is gone is known only by its name.
        "Pod" => {
            pods.contains(&*object.name)
                || object.name.rsplit_once('-').is_some_and(|(owner, _)| owners.contains(owner))
                || (target.job.is_none() && Some(&workload_of_pod(&object.name, None)) == workload)
        }
        "ReplicaSet" | "Job" if owners.contains(&*object.name) => true,
        kind => {
            Some(object) == target.controller.as_ref()
                || others.contains(object)
                || workload
                    .is_some_and(|it| it.name == object.name && kind == <&str>::from(it.kind))
                || (kind == "Job" && subject.label("job_name") == Some(&object.name))
        }
    };
    let mut relevant: Vec<_> = events.filter(|it| is_relevant(&it.involved_object)).collect();
    relevant.sort_by_key(|event| Reverse(event.last_seen()));

    let mut merged = Vec::<(EventFacts, HashSet<&str>)>::new();
    let mut places = HashMap::new();
    for event in relevant {
        let object = &event.involved_object;
        // The event recorder adds this prefix once a warning has come ten times.
        let message = event.message.trim_start_matches("(combined from similar events): ");
        let general = PER_POD.replace_all(message, "").replace(&object.name, "");
        let place = *places.entry((&object.kind, &event.reason, general)).or_insert(merged.len());
        if place == merged.len() {
            let (reason, message) = (event.reason.clone(), message.into());
            let last_seen = event.last_seen();
            let facts = EventFacts { object: object.title(), reason, message, count: 0, last_seen };
            merged.push((facts, HashSet::new()));
        }
        let (facts, objects) = &mut merged[place];
        facts.count = facts.count.saturating_add(event.count());
        if objects.insert(&object.name) && objects.len() > 1 {
            facts.object = format!("{} {}s", objects.len(), object.kind.to_lowercase());
        }
    }
    // Many texts of one reason must not push out the only one of another.
    let mut seen = HashMap::<_, usize>::new();
    let mut turn = |event: &EventFacts| {
        *seen.entry(event.reason.clone()).and_modify(|it| *it += 1).or_default()
    };
    let mut kept: Vec<_> = merged.into_iter().map(|(event, _)| (turn(&event), event)).collect();
    kept.sort_by_key(|(turn, _)| *turn);
    kept.truncate(MAX_EVENTS);
    kept.sort_by_key(|(_, event)| Reverse(event.last_seen));
    kept.into_iter().map(|(_, event)| event).collect()
}
