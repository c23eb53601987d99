//! A subject's identity. Unknown labels stay in it: a false split costs a run, a false merge hides an incident.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::{
    LabelRules, Owner,
    about::{About, MESH_SERVERS},
    cleanup::LabelSet,
};

/// The SHA-256 of a subject.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    /// Each part is preceded by its length, so no two lists of parts give the same bytes.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u32).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// Enough of it to key a record.
    pub fn short(&self) -> &[u8] {
        &self.0[..16]
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Hex in JSON, bytes in the store.
impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = if deserializer.is_human_readable() {
            hex::FromHex::from_hex(String::deserialize(deserializer)?).ok()
        } else {
            <&[u8]>::deserialize(deserializer)?.try_into().ok()
        };
        bytes.map(Self).ok_or_else(|| serde::de::Error::custom("not a SHA-256"))
    }
}

/// `owner_label` is the label that named the owner.
pub(super) fn of_alert(
    labels: &LabelSet,
    about: &About,
    (owner, owner_label): (&Owner, Option<&str>),
    rules: &LabelRules,
) -> Fingerprint {
    let anchor_label = about.anchor.as_ref().map(|(label, _)| *label);
    let is_left_out = left_out(labels, about);
    let is_dropped = |name: &str, value: &str| {
        is_left_out(name, value)
            || [anchor_label, owner_label].contains(&Some(name))
            || rules.ignore.iter().any(|ignored| ignored == name)
    };
    let (kind, name) =
        about.anchor.as_ref().map_or(("", ""), |(_, anchor)| (anchor.kind.into(), &anchor.name));
    // So that naming the cluster in the config changes no fingerprint.
    let cluster = owner.cluster.as_deref().or(labels.get("cluster"));
    let head = [cluster.unwrap_or(""), owner.namespace.as_deref().unwrap_or(""), kind, name];
    let rest = labels.iter().filter(|(name, value)| !is_dropped(name, value));
    Fingerprint::of(head.into_iter().chain(rest.flat_map(|(name, value)| [name, value])))
}

/// Says of a label's name and value whether alerts that differ in it may still be one subject.
pub(super) fn left_out(labels: &LabelSet, about: &About) -> impl Fn(&str, &str) -> bool {
    let replica = match &about.anchor {
        Some(("pod", workload)) => labels.get("pod").filter(|pod| *pod != workload.name),
        _ => None,
    };
    move |name, value| match name {
        _ if is_never_identity(name) => true,
        _ if about.anchor.is_none() || about.telling.contains(&name) => false,
        // A copy of the pod's name, such as Strimzi and StatefulSets add.
        _ if replica == Some(value) => true,
        // cAdvisor's.
        "id" | "name" => labels.get("id").is_some_and(|id| id.starts_with('/')),
        // Loki's. Elsewhere they name a message stream or a certificate.
        "stream" => matches!(value, "stdout" | "stderr"),
        "filename" => !about.is_reported,
        "job_name" => labels.has("cronjob"),
        // Argo CD's state.
        "operation" => labels.has("dest_server"),
        // One failing server has many callers.
        _ if name == "reporter" || name.starts_with("source_") => {
            MESH_SERVERS.iter().any(|(server, _)| labels.has(server))
        }
        _ => varies_within_a_workload(name),
    }
}

#[rustfmt::skip]
fn is_never_identity(name: &str) -> bool {
    matches!(name,
        // One problem at another threshold or burn window.
        "severity" | "long" | "short" | "exhaustion" | "sloth_severity" | "sloth_window"
        // The halves of a highly available sender.
        | "prometheus_replica" | "replica" | "thanos_ruler_replica"
        // One query of a Grafana rule.
        | "ref_id"
        // State.
        | "value" | "sync_status" | "health_status" | "ready" | "revision"
    ) || (name.starts_with("__") && name.ends_with("__"))
}

#[rustfmt::skip]
fn varies_within_a_workload(name: &str) -> bool {
    matches!(name,
        // Placement.
        "pod" | "container" | "instance" | "node" | "node_name" | "uid" | "k8s_pod_uid" | "pod_ip" | "host_ip"
        | "controller_pod" | "service_instance_id" | "statefulset_kubernetes_io_pod_name"
        | "node_ip" | "pod_uid" | "kubernetes_node" | "kubernetes_host" | "kubernetes_container_name"
        | "apps_kubernetes_io_pod_index"
        // Release.
        | "replicaset" | "pod_template_hash" | "controller_revision_hash" | "image" | "image_id" | "container_id"
        | "service_version" | "chart" | "helm_sh_chart" | "app_kubernetes_io_version" | "chart_version"
        | "chart_app_version" | "generation" | "pod_template_generation" | "rollouts_pod_template_hash"
        // Symptom.
        | "reason" | "phase" | "status" | "code" | "status_code" | "response_code"
    )
}
