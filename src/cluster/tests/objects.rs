//! An API server that holds given objects, and the objects and subjects to try it with.

use std::time::Duration;

use axum::response::Response;
use serde_json::{Value, json};

use super::{Asked, respond};
use crate::{
    alert::Subject,
    cluster::{Cluster, Observed, Reader},
    report::Redactor,
};

pub const TIMEOUT: Duration = Duration::from_secs(3);

/// Gets, lists and logs. It ignores selectors, and like the API server's cache it pages only if asked to.
pub fn serve(objects: &[Value], asked: &Asked) -> Option<Response> {
    if asked.path.ends_with("/log") {
        return respond(200, "");
    }
    let collection = |object: &Value| {
        let plural = object["kind"].as_str().unwrap().to_lowercase() + "s";
        let namespace = object["metadata"]["namespace"].as_str();
        namespace.map_or(format!("/v1/{plural}"), |name| format!("/namespaces/{name}/{plural}"))
    };
    if asked.query.contains_key("limit") || asked.query.contains_key("resourceVersion") {
        let limit = asked.query.get("limit").map_or(usize::MAX, |limit| limit.parse().unwrap());
        let start = asked.query.get("continue").map_or(0, |token| token.parse().unwrap());
        let mut rest =
            objects.iter().filter(|it| asked.path.ends_with(&collection(it))).skip(start);
        let items: Vec<_> = rest.by_ref().take(limit).collect();
        let next = rest.next().map(|_| (start + items.len()).to_string());
        return respond(200, json!({"metadata": {"continue": next}, "items": items}));
    }
    let (parent, name) = asked.path.rsplit_once('/').unwrap();
    let is_asked =
        |it: &&Value| it["metadata"]["name"] == name && parent.ends_with(&collection(it));
    objects.iter().find(is_asked).map_or(respond(404, "not found"), |it| respond(200, it))
}

/// An object in `shop`. Both arguments are a kind and a name.
pub fn owned(object: &str, owner: &str) -> Value {
    let ((kind, name), owner) = (object.split_once(' ').unwrap(), owner.split_once(' ').unwrap());
    let owners = [json!({"kind": owner.0, "name": owner.1, "controller": true})];
    json!({"kind": kind, "metadata": {"name": name, "namespace": "shop", "ownerReferences": owners}})
}

pub fn pod(name: &str, owner: &str, node: &str) -> Value {
    let mut pod = owned(&format!("Pod {name}"), owner);
    pod["spec"] = json!({"nodeName": node});
    pod
}

/// A subject in `shop` with one more label.
pub fn subject(label: &str, value: &str) -> Subject {
    Subject::example(&[("alertname", "Down"), ("namespace", "shop"), (label, value)])
}

pub async fn observe_all(cluster: &Cluster, subjects: &[Subject]) -> Vec<Observed> {
    let redactor = &Redactor::default();
    let reader = Reader { timeout: TIMEOUT, logs: true, service_account: None, redactor };
    cluster.facts(subjects, reader).await
}

pub async fn observe(cluster: &Cluster, subject: Subject) -> Observed {
    observe_all(cluster, &[subject]).await.remove(0)
}
