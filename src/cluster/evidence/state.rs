//! The state of a workload, of its failing container and of the Services around it, in sentences.

use std::sync::Arc;

use serde_json::Value;

use super::{
    api::{AUTOSCALERS, Api, BUDGETS, PODS, SERVICES},
    objects::{Object, ago, fields, items, joined, pairs, text},
    pod::Pod,
    revisions::{differences, pods_by_revision},
    target::Target,
    template::{PROBES, containers, probe, resources},
};
use crate::{
    alert::{Kind, Subject},
    time::Time,
};

const MAX_RUNS: usize = 3;

pub fn of_workload(target: &Target, now: Time) -> Vec<String> {
    let mut lines = Vec::new();
    if let (Some(controller), Some(object)) = (&target.controller, &target.object) {
        match &*controller.kind {
            "Job" => {}
            "CronJob" => lines.extend(cron_job(object, target, now)),
            _ => lines.push(about(&controller.title(), replicas(object), object, now)),
        }
    }
    lines.extend(target.job.as_ref().map(|it| job(it, target, now)));
    lines.extend(pods_by_revision(target));
    lines
}

/// `title`, what is said of it, and its conditions that are not as they should be.
pub fn about(title: &str, parts: Vec<String>, object: &Object, now: Time) -> String {
    format!("{title}: {}", joined(parts.into_iter().chain(object.faults(now)), "; "))
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// `words` with `value` in place of `{}`, if there is a value.
fn if_set(value: &Value, words: &str) -> String {
    if value.is_null() || *value == false {
        String::new()
    } else {
        words.replace("{}", &text(value))
    }
}

fn replicas(object: &Object) -> Vec<String> {
    let (spec, status) = (object.spec(), object.status());
    let [wanted, updated, ready] = match status.get("desiredNumberScheduled") {
        Some(wanted) => [wanted, &status["updatedNumberScheduled"], &status["numberReady"]],
        None => [&spec["replicas"], &status["updatedReplicas"], &status["readyReplicas"]],
    }
    .map(count);
    let is_behind = status["observedGeneration"].as_u64().zip(object.metadata.generation);
    let is_behind = is_behind.is_some_and(|(observed, generation)| observed < generation);
    let strategy = &spec["updateStrategy"];
    let partition = &strategy["rollingUpdate"]["partition"];
    vec![
        format!("{wanted} wanted, {updated} updated, {ready} ready"),
        if_set(&spec["paused"], "paused"),
        if_set(&(strategy["type"] == "OnDelete").into(), "updates a pod only when it is deleted"),
        if_set(&(count(partition) > 0).into(), &format!("updates from pod {partition} up")),
        if_set(&is_behind.into(), "its controller has not seen the latest change"),
        text(&status["message"]),
    ]
}

fn cron_job(object: &Object, target: &Target, now: Time) -> Vec<String> {
    let (spec, status) = (object.spec(), object.status());
    let when = |field: &str, words: &str| {
        let at = serde_json::from_value(status[field].clone()).ok();
        at.map(|at| format!("{words} {}", ago(at, now))).unwrap_or_default()
    };
    let parts = vec![
        joined([if_set(&spec["schedule"], "schedule {}"), text(&spec["timeZone"])], " "),
        if_set(&spec["suspend"], "suspended"),
        if_set(&spec["concurrencyPolicy"], "concurrency {}"),
        when("lastScheduleTime", "last scheduled"),
        when("lastSuccessfulTime", "last succeeded"),
    ];
    let mut lines = vec![about(&format!("CronJob {}", object.name()), parts, object, now)];
    let Some(job) = &target.job else { return lines };
    let place = target.children.iter().position(|it| it.name() == job.name()).unwrap_or(0);
    let runs = |jobs: &[Arc<Object>]| {
        let all =
            jobs.iter().take(MAX_RUNS).map(|it| format!("{} {}", it.name(), outcome(it, now)));
        Some(joined(all, "; ")).filter(|it| !it.is_empty()).unwrap_or("none".into())
    };
    let earlier = target.children.get(place + 1..).unwrap_or_default();
    lines.push(format!(
        "Later runs: {}. Earlier runs: {}",
        runs(&target.children[..place]),
        runs(earlier)
    ));
    let edited = joined(differences(job, object).iter().map(|change| &change.field), ", ");
    if !edited.is_empty() {
        lines.push(format!("Changed in the CronJob since this Job: {edited}"));
    }
    lines
}

/// Such as `succeeded 5 min ago after 40 s`.
fn outcome(job: &Object, now: Time) -> String {
    let conditions = job.conditions();
    let start = serde_json::from_value(job.status()["startTime"].clone()).ok();
    let start: Time = start.or(job.metadata.creation_timestamp).unwrap_or(now);
    let Some(end) = conditions.iter().find(|it| it.is("Complete") || it.is("Failed")) else {
        return format!("is unfinished, started {}", ago(start, now));
    };
    let word = if end.is("Failed") { "failed" } else { "succeeded" };
    let at = end.last_transition_time.unwrap_or(start);
    format!("{word} {} after {}", ago(at, now), crate::report::roughly(at.since(start)))
}

fn job(job: &Object, target: &Target, now: Time) -> String {
    let (spec, status) = (job.spec(), job.status());
    let pods_are_gone = target.pods.is_empty() && target.has_all_pods && job.is("Failed");
    let parts = vec![
        outcome(job, now),
        if_set(&status["failed"], "failed pods: {}"),
        if_set(&spec["backoffLimit"], "backoffLimit {}"),
        if_set(&spec["activeDeadlineSeconds"], "activeDeadlineSeconds {}"),
        if_set(&spec["template"]["spec"]["restartPolicy"], "restartPolicy {}"),
        if_set(&pods_are_gone.into(), "its pods are gone, and their logs with them"),
    ];
    about(&format!("Job {}", job.name()), parts, job, now)
}

/// The containers in question of a pod's `spec`: the failing ones, else the alert's, else the first.
pub fn in_question<'a>(
    spec: &'a Value,
    pod: Option<&Pod>,
    subject: &Subject,
    now: Time,
) -> Vec<&'a Value> {
    let named = |name: &str| containers(spec).find(|container| container["name"] == name);
    let failing = pod.map(|pod| pod.failing_containers(now)).unwrap_or_default();
    let failing: Vec<_> = failing.iter().filter_map(|it| named(&it.name)).take(2).collect();
    if !failing.is_empty() {
        return failing;
    }
    let annotations = pod.map(|pod| &pod.metadata.annotations);
    let default = annotations.and_then(|it| it.get("kubectl.kubernetes.io/default-container"));
    let mut names = subject.label("container").into_iter().chain(default.map(String::as_str));
    names.find_map(named).or(containers(spec).next()).into_iter().collect()
}

/// Its limits, ports and probes.
pub fn of_container(container: &Value) -> String {
    let ports = joined(items(&container["ports"]).map(|port| text(&port["containerPort"])), ",");
    let ports = if ports.is_empty() { ports } else { format!("ports {ports}") };
    let probes = PROBES.iter().filter(|name| container[name].is_object());
    let probes = probes.map(|name| format!("{name} {}", probe(&container[name])));
    let parts = [resources(container), ports].into_iter().chain(probes);
    format!("Container {}: {}", text(&container["name"]), joined(parts, "; "))
}

/// The autoscaler or disruption budget that the alert itself is about.
pub async fn of_alerted_object(api: &Api<'_>, subject: &Subject) -> Option<String> {
    let workload = subject.workload.as_ref()?;
    let resource = match workload.kind {
        Kind::HorizontalPodAutoscaler => AUTOSCALERS,
        Kind::PodDisruptionBudget => BUDGETS,
        _ => return None,
    };
    let object = api.get::<Object>(resource, &workload.name).await?;
    let (spec, status) = (object.spec(), object.status());
    let parts = vec![
        if_set(&status["currentReplicas"], "{} replicas"),
        if_set(&spec["minReplicas"], "at least {}"),
        if_set(&spec["maxReplicas"], "at most {}"),
        if_set(&metrics(&spec["metrics"], "target"), "target {}"),
        if_set(&metrics(&status["currentMetrics"], "current"), "now {}"),
        if_set(&status["currentHealthy"], "{} healthy"),
        if_set(&status["desiredHealthy"], "{} required"),
    ];
    Some(about(&workload.to_string(), parts, &object, api.now))
}

/// An autoscaler's metrics, such as `cpu averageUtilization=80`. `side` is `target` or `current`.
fn metrics(list: &Value, side: &str) -> Value {
    let sources =
        items(list).flat_map(fields).map(|(_, source)| source).filter(|it| it.is_object());
    let each = sources.map(|source| {
        let amounts = fields(&source[side]).filter(|(name, _)| *name != "type");
        let amounts = amounts.map(|(name, amount)| format!("{name}={}", text(amount)));
        joined(
            [text(&source["name"]), text(&source["metric"]["name"])].into_iter().chain(amounts),
            " ",
        )
    });
    Some(joined(each, ", ")).filter(|all| !all.is_empty()).into()
}

/// Its ports, how many of its pods are ready, and what ails one of the others.
pub async fn of_service(api: &Api<'_>, name: &str) -> Option<String> {
    let spec = api.get::<Object>(SERVICES, name).await?.spec();
    let selector = Some(pairs(&spec["selector"])).filter(|it| !it.is_empty())?;
    let pods = api.list::<Pod>(PODS, &selector).await;
    if pods.gap.is_some() {
        return None;
    }
    let ports =
        items(&spec["ports"]).map(|it| format!("{}→{}", it["port"], text(&it["targetPort"])));
    let ready = pods.items.iter().filter(|pod| pod.is_well()).count();
    let ailing = pods.items.iter().find(|pod| !pod.is_well()).map(|pod| {
        let container = pod.failing_containers(api.now).first().map(|it| it.facts(api.now));
        let state = container
            .map(|it| joined([it.state].into_iter().chain(it.last_termination), ", last "));
        format!("; {} is {}", pod.name(), state.or(pod.phase()).unwrap_or("not ready".into()))
    });
    Some(format!(
        "Service {name} (ports {}) selects {selector}: {ready} of {} pods ready{}",
        joined(ports, ", "),
        pods.items.len(),
        ailing.unwrap_or_default(),
    ))
}
