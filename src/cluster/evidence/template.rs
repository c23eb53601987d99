//! A pod template as named fields in words, and how two templates differ.

use std::collections::BTreeMap;

use serde_json::Value;

use super::objects::{fields, items, joined, pairs, text};
use crate::report::Change;

const MAX_CHANGES: usize = 20;
pub const PROBES: [&str; 3] = ["startupProbe", "livenessProbe", "readinessProbe"];
/// Kubernetes sets these itself, or copies them from another field.
#[rustfmt::skip]
const DERIVED: &[&str] = &[
    "pod-template-hash", "controller-uid", "job-name", "serviceAccount", "terminationMessagePath",
];

#[derive(Clone, PartialEq, Eq)]
struct Field {
    value: String,
    is_private: bool,
}

/// By rank, so that what most often breaks a workload comes first, then by name.
type Fields = BTreeMap<(u8, String), Field>;

pub fn changes(from: &Value, to: &Value) -> Vec<Change> {
    let (before, after) = (flatten(from, to), flatten(to, from));
    let mut keys: Vec<_> = before.keys().chain(after.keys()).collect();
    keys.sort();
    keys.dedup();
    keys.retain(|key| before.get(key) != after.get(key));
    let more = keys.len().saturating_sub(MAX_CHANGES);
    let shown = keys.into_iter().take(MAX_CHANGES).map(|key| {
        let (from, to) = (before.get(key), after.get(key));
        Change {
            field: key.1.clone(),
            is_private: from.into_iter().chain(to).any(|field| field.is_private),
            from: from.map(|field| field.value.clone()),
            to: to.map(|field| field.value.clone()),
        }
    });
    let rest =
        (more > 0).then(|| Change { field: format!("{more} more fields"), ..Change::default() });
    shown.chain(rest).collect()
}

/// A container that `other` lacks is one field, not one for each of its settings.
fn flatten(template: &Value, other: &Value) -> Fields {
    let mut all = Fields::new();
    let mut add = |rank, name: String, value: String, is_private| {
        all.insert((rank, name), Field { value, is_private });
    };
    for (key, value) in fields(&template["spec"]).filter(|(key, _)| !is_derived(key)) {
        match key.as_str() {
            "containers" | "initContainers" => {
                let kind = if key == "containers" { "container" } else { "init container" };
                for container in items(value) {
                    let name = text(&container["name"]);
                    if items(&other["spec"][key]).any(|it| it["name"] == container["name"]) {
                        flatten_container(container, |rank, field, value, is_private| {
                            add(rank, format!("{name} {field}"), value, is_private);
                        });
                    } else {
                        let runs = joined([text(&container["image"]), command(container)], ", ");
                        add(0, format!("{kind} {name}"), runs, false);
                    }
                }
            }
            "volumes" => items(value).for_each(|volume| {
                let source = fields(volume).filter(|(key, _)| *key != "name");
                let source = source.map(|(kind, source)| format!("{kind} {}", words(source)));
                add(5, format!("volume {}", text(&volume["name"])), joined(source, " "), false);
            }),
            _ => add(6, key.clone(), words(value), false),
        }
    }
    for (name, value) in fields(&template["metadata"]["annotations"]) {
        // Other annotations can hold whole config files.
        let is_marker = ["checksum", "hash", "restartedAt"].iter().any(|it| name.contains(it));
        let value = text(value);
        let is_digest = value.len() >= 32 && value.bytes().all(|b| b.is_ascii_hexdigit());
        let value = if is_marker && is_digest { value[..8].into() } else { value };
        add(if is_marker { 4 } else { 7 }, format!("annotation {name}"), value, !is_marker);
    }
    for (name, value) in fields(&template["metadata"]["labels"]).filter(|it| !is_derived(it.0)) {
        add(8, format!("label {name}"), text(value), false);
    }
    all
}

fn flatten_container(container: &Value, mut add: impl FnMut(u8, String, String, bool)) {
    add(1, "command".into(), command(container), false);
    for (key, value) in fields(container).filter(|(key, _)| !is_derived(key)) {
        match key.as_str() {
            "name" | "command" | "args" => {}
            "image" => add(0, key.clone(), text(value), false),
            "resources" => {
                for bound in ["limits", "requests"] {
                    for (resource, amount) in fields(&value[bound]) {
                        let field = format!("{resource} {}", bound.trim_end_matches('s'));
                        add(2, field, text(amount), false);
                    }
                }
            }
            "env" => items(value).for_each(|variable| {
                let field = format!("env {}", text(&variable["name"]));
                add(3, field, env_value(variable), variable["valueFrom"].is_null());
            }),
            "volumeMounts" => items(value).for_each(|mount| {
                add(5, format!("mount {}", text(&mount["mountPath"])), words(mount), false);
            }),
            name if PROBES.contains(&name) => add(2, key.clone(), probe(value), false),
            // A hook can have HTTP headers.
            name => add(5, key.clone(), words(value), name == "lifecycle"),
        }
    }
}

fn is_derived(key: &str) -> bool {
    DERIVED.iter().any(|derived| key.ends_with(derived))
}

/// Without the quotes of JSON, which cost tokens and say nothing.
pub fn words(value: &Value) -> String {
    match value {
        Value::Array(all) => format!("[{}]", joined(all.iter().map(words), ", ")),
        Value::Object(all) => {
            let all = all.iter().map(|(name, value)| format!("{name}={}", words(value)));
            format!("{{{}}}", joined(all, " "))
        }
        other => text(other),
    }
}

pub fn command(container: &Value) -> String {
    joined(items(&container["command"]).chain(items(&container["args"])).map(text), " ")
}

/// Its value, or where that comes from, such as `from Secret db, key url`.
pub fn env_value(variable: &Value) -> String {
    let Some((kind, source)) = fields(&variable["valueFrom"]).next() else {
        return text(&variable["value"]);
    };
    let (name, key) = (text(&source["name"]), text(&source["key"]));
    match kind.as_str() {
        "secretKeyRef" => format!("from Secret {name}, key {key}"),
        "configMapKeyRef" => format!("from ConfigMap {name}, key {key}"),
        _ => format!("from {}", words(source)),
    }
}

/// Such as `GET :8080/healthz, delay 0s, timeout 1s, period 10s, 3 failures`. Headers are left out.
pub fn probe(probe: &Value) -> String {
    let action = match (&probe["httpGet"], &probe["tcpSocket"], &probe["grpc"]) {
        (http @ Value::Object(_), ..) => {
            format!("GET :{}{}", text(&http["port"]), text(&http["path"]))
        }
        (_, tcp @ Value::Object(_), _) => format!("TCP :{}", text(&tcp["port"])),
        (_, _, grpc @ Value::Object(_)) => format!("gRPC :{}", text(&grpc["port"])),
        _ => format!("exec {}", command(&probe["exec"])),
    };
    let number = |name: &str, default| probe[name].as_u64().unwrap_or(default);
    format!(
        "{action}, delay {}s, timeout {}s, period {}s, {} failures",
        number("initialDelaySeconds", 0),
        number("timeoutSeconds", 1),
        number("periodSeconds", 10),
        number("failureThreshold", 3),
    )
}

/// Such as `limits memory=256Mi; requests cpu=1`.
pub fn resources(container: &Value) -> String {
    let bounds = ["limits", "requests"].map(|bound| match pairs(&container["resources"][bound]) {
        amounts if amounts.is_empty() => format!("no {bound}"),
        amounts => format!("{bound} {amounts}"),
    });
    bounds.join("; ")
}

/// Init containers too.
pub fn containers(pod_spec: &Value) -> impl Iterator<Item = &Value> + Clone {
    items(&pod_spec["containers"]).chain(items(&pod_spec["initContainers"]))
}
