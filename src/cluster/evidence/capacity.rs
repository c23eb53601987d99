//! What a pod needs from the cluster: claims, quota and a node.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use super::{
    api::{Api, CLAIMS, NODES, QUOTAS, STORAGE_CLASSES},
    objects::{Object, fields, items, joined, pairs, text},
    pod::Pod,
    state::about,
    template::words,
};
use crate::{cluster::ClusterError, report::Symptom, text::counted};

const MAX_CLAIMS: usize = 3;
const MAX_QUOTAS: usize = 3;
const MAX_CLASSES: usize = 10;

/// The claims in sentences, and whether any of them is not bound.
pub async fn claims(api: &Api<'_>, names: &[String]) -> (Vec<String>, bool) {
    let read = names.iter().take(MAX_CLAIMS).map(|name| api.try_get::<Object>(CLAIMS, name));
    let (mut lines, mut classes, mut is_unbound) = (Vec::new(), Vec::new(), false);
    for (name, claim) in names.iter().zip(join_all(read).await) {
        match claim {
            Ok(claim) => {
                let (spec, status) = (claim.spec(), claim.status());
                let class = text(&spec["storageClassName"]);
                let size =
                    status["capacity"]["storage"].as_str().map(|size| format!("holds {size}"));
                let parts = vec![
                    text(&status["phase"]),
                    format!("asks for {}", text(&spec["resources"]["requests"]["storage"])),
                    size.unwrap_or_default(),
                    joined(items(&spec["accessModes"]).map(text), ","),
                    if class.is_empty() {
                        "no StorageClass".into()
                    } else {
                        format!("StorageClass {class}")
                    },
                ];
                lines.push(about(&format!("Claim {name}"), parts, &claim, api.now));
                is_unbound |= status["phase"] != "Bound";
                classes.push(class);
            }
            Err(ClusterError::Refused { code: 404, .. }) => {
                lines.push(format!("Claim {name} does not exist"));
            }
            Err(_) => {}
        }
    }
    if !classes.is_empty() {
        lines.extend(
            storage_classes(api, |name| is_unbound || classes.iter().any(|it| it == name)).await,
        );
    }
    (lines, is_unbound)
}

async fn storage_classes(api: &Api<'_>, matters: impl Fn(&str) -> bool) -> Option<String> {
    let all = api.list::<Object>(STORAGE_CLASSES, "").await;
    let shown = all.items.iter().filter(|class| matters(class.name())).map(|class| {
        let default = class.metadata.annotations.get("storageclass.kubernetes.io/is-default-class");
        let default = if default.is_some_and(|it| it == "true") { "default" } else { "" };
        let grows = if class.allow_volume_expansion == Some(true) {
            "expandable"
        } else {
            "not expandable"
        };
        format!("{} ({})", class.name(), joined([&class.provisioner, default, grows], ", "))
    });
    let mut shown: Vec<_> = shown.collect();
    if shown.len() > MAX_CLASSES {
        let more = shown.drain(MAX_CLASSES..).count();
        shown.push(format!("and {more} more"));
    }
    let shown = if shown.is_empty() { "none".into() } else { shown.join(", ") };
    all.gap.is_none().then(|| format!("StorageClasses: {shown}"))
}

pub async fn quotas(api: &Api<'_>) -> Vec<String> {
    let all = api.list::<Object>(QUOTAS, "").await;
    let lines = all.items.iter().take(MAX_QUOTAS).map(|quota| {
        let status = quota.status();
        let used = fields(&status["hard"]).map(|(resource, hard)| {
            format!("{resource} {} of {}", text(&status["used"][resource]), text(hard))
        });
        format!("ResourceQuota {}: {}", quota.name(), joined(used, ", "))
    });
    lines.collect()
}

/// What is wrong with a node. None if nothing is.
pub async fn node(api: &Api<'_>, name: &str) -> Option<String> {
    let node = match api.try_get::<Object>(NODES, name).await {
        Ok(node) => node,
        Err(ClusterError::Refused { code: 404, .. }) => {
            return Some(format!("Node {name} is not in the cluster"));
        }
        Err(_) => return None,
    };
    let cordoned = (node.spec()["unschedulable"] == true).then(|| "cordoned".to_owned());
    let is_unwell = cordoned.is_some() || !node.faults(api.now).is_empty();
    is_unwell.then(|| about(&format!("Node {name}"), Vec::from_iter(cordoned), &node, api.now))
}

/// What an unschedulable pod asks for beside what the nodes have. With the scheduler's `refusal`, that
/// gives the symptom, unless the pod asks for more than any node could give.
pub async fn scheduling(api: &Api<'_>, pod: &Pod, refusal: &str) -> (Vec<String>, Option<Symptom>) {
    let spec = pod.spec();
    let rules = ["nodeSelector", "affinity", "topologySpreadConstraints"];
    let rules = rules.iter().filter(|rule| !spec[rule].is_null());
    let rules = rules.map(|rule| format!("{rule} {}", words(&spec[rule])));
    // Every pod tolerates Kubernetes's own taints for a while.
    let tolerated = items(&spec["tolerations"]).map(|it| text(&it["key"]));
    let tolerated = tolerated.filter(|key| !key.starts_with("node.kubernetes.io/"));
    let rules = joined(rules.chain(tolerated.map(|key| format!("tolerates {key}"))), "; ");
    let mut lines = Vec::from_iter((!rules.is_empty()).then(|| format!("Placement: {rules}")));

    let nodes = api.list::<Object>(NODES, "").await;
    if nodes.items.is_empty() && nodes.gap.is_some() {
        return (lines, shortage(&spec, refusal));
    }
    let is_selected = |node: &&Arc<Object>| {
        let has = |(name, value): (_, &Value)| {
            node.metadata.labels.get(name).is_some_and(|it| value == it)
        };
        fields(&spec["nodeSelector"]).all(has)
    };
    let selector = pairs(&spec["nodeSelector"]);
    let selected: Vec<_> = nodes.items.iter().filter(is_selected).collect();
    let ready = nodes.items.iter().filter(|node| node.is("Ready")).count();
    let mut parts = vec![format!("{}, {ready} ready", counted(nodes.items.len(), "node", "nodes"))];
    if !selector.is_empty() {
        parts.push(format!("{} with {selector}", selected.len()));
    }
    let allocatable: Vec<_> =
        selected.iter().map(|node| node.status()["allocatable"].clone()).collect();
    let mut resources: Vec<_> = items(&spec["containers"])
        .flat_map(|container| {
            fields(&container["resources"]["requests"]).map(|(name, _)| name.as_str())
        })
        .chain(["cpu", "memory"])
        .collect();
    resources.sort_unstable();
    resources.dedup();
    let (mut largest, mut is_too_large) = (Vec::new(), false);
    for resource in resources {
        let requests =
            items(&spec["containers"]).map(|it| quantity(&it["resources"]["requests"][resource]));
        let offers = allocatable.iter().map(|all| &all[resource]);
        let Some(most) = offers.max_by(|a, b| quantity(a).total_cmp(&quantity(b))) else {
            continue;
        };
        is_too_large |= requests.sum::<f64>() > quantity(most);
        largest.push(format!("{resource}={}", readable(most)));
    }
    if !largest.is_empty() {
        parts.push(format!("the largest can allocate {}", largest.join(", ")));
    }
    lines.push(format!("Nodes: {}", parts.join("; ")));
    if selected.is_empty() && !selector.is_empty() && !refusal.is_empty() && !nodes.items.is_empty()
    {
        return (lines, Some(Symptom::NoNode(Some(selector))));
    }
    (lines, shortage(&spec, refusal).filter(|_| !is_too_large))
}

/// Whether the scheduler lacks nodes, as opposed to a claim, a free port or the like.
fn shortage(pod_spec: &Value, refusal: &str) -> Option<Symptom> {
    const SHORTAGES: &[&str] =
        &["Insufficient", "Too many pods", "unschedulable", "taint", "no nodes available", "0/0 "];
    if refusal.to_lowercase().contains("persistentvolumeclaim") {
        return None;
    }
    // A control plane's taint is in most refusals, whatever is wrong.
    let mut reasons = refusal.split(", ").filter(|it| !it.contains("node-role.kubernetes.io"));
    if reasons.any(|reason| SHORTAGES.iter().any(|it| reason.contains(it))) {
        return Some(Symptom::NoNode(None));
    }
    // Others share this only if they ask for the same nodes, as for a pool that is gone.
    let wanted = joined(
        [pairs(&pod_spec["nodeSelector"]), words(&pod_spec["affinity"]["nodeAffinity"])],
        " ",
    );
    refusal.contains("node affinity/selector").then_some(Symptom::NoNode(Some(wanted)))
}

/// Nodes give their memory in Ki, and pods ask for it in Gi.
fn readable(amount: &Value) -> String {
    match amount.as_str() {
        Some(written) if written.ends_with("Ki") => {
            format!("{:.1}Gi", quantity(amount) / 1024_f64.powi(3))
        }
        written => written.unwrap_or("0").into(),
    }
}

/// Such as `500m` or `2Gi`. Zero if it is missing.
fn quantity(amount: &Value) -> f64 {
    let written = amount.as_str().unwrap_or_default();
    let number = written.trim_end_matches(char::is_alphabetic);
    let unit = &written[number.len()..];
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let power = match unit.trim_end_matches('i') {
        "m" => -1,
        "k" | "K" => 1,
        "M" => 2,
        "G" => 3,
        "T" => 4,
        "P" => 5,
        _ => 0,
    };
    number.parse().unwrap_or(0.0) * base.powi(power)
}
