//! Which namespace an alert is about.

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{LabelRules, cleanup::LabelSet, runs_exporters};

/// An exporter's own name for the namespace of the thing that it reports on. Tried after `dedup.owner_labels`.
#[rustfmt::skip]
const VICTIM_LABELS: &[&str] = &[
    "pvc_namespace", "persistentvolumeclaim_namespace", "secret_namespace", "configmap_namespace",
    "certificate_namespace", "ingress_namespace", "pod_namespace", "workload_namespace", "resource_namespace",
    "object_namespace", "involved_object_namespace",
    // OpenShift's logs, and GKE's system metrics.
    "kubernetes_namespace_name", "namespace_name",
];

/// The API server's alerts start so. Their `namespace` is that of its Service, `default`.
const API_SERVER_ALERTS: &[&str] = &["KubeAggregatedAPI", "KubeAPI", "KubeClient", "KubernetesApi"];

/// Tried in this order, after those above.
const OWNER_LABELS: &[&str] = &[
    // Where the server or the Argo CD application runs.
    "destination_workload_namespace",
    "destination_service_namespace",
    "dst_namespace",
    "dest_namespace",
    // Beside these two, `namespace` is the exporter's or the collector's.
    "exported_namespace",
    "k8s_namespace_name",
    "namespace",
    // The scrape target's, in older scrape configs.
    "kubernetes_namespace",
];

/// A namespace within its cluster. Without a namespace, the alert is cluster-level.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Owner {
    pub cluster: Option<CompactString>,
    /// Always a DNS label, so it is safe in an address, a header or a URL.
    pub namespace: Option<CompactString>,
}

/// For people: `shop`, `prod/shop`, `prod`, or `cluster`.
impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.cluster, &self.namespace) {
            (Some(cluster), Some(namespace)) => write!(f, "{cluster}/{namespace}"),
            (Some(name), None) | (None, Some(name)) => f.write_str(name),
            (None, None) => f.write_str("cluster"),
        }
    }
}

/// Whether Kubernetes would accept `name` for a namespace.
pub fn is_namespace(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}

pub(super) fn names_an_owner(label: &str, value: &str, owner: &Owner) -> bool {
    OWNER_LABELS.contains(&label)
        || (VICTIM_LABELS.contains(&label) && owner.namespace.as_deref() == Some(value))
}

pub(super) fn is_about_api_server(labels: &LabelSet) -> bool {
    let is_its_alert = |name: &str| API_SERVER_ALERTS.iter().any(|start| name.starts_with(start));
    labels.get("job") == Some("apiserver")
        || (labels.get("namespace") == Some("default")
            && (labels.get("service") == Some("kubernetes")
                || labels.get("alertname").is_some_and(is_its_alert))
            && !labels.has("exported_namespace"))
}

/// The name and value of the label that gives the namespace.
pub(super) fn namespace_label<'a>(
    labels: &'a LabelSet,
    rules: &'a LabelRules,
    cluster: Option<&str>,
) -> Option<(&'a str, &'a str)> {
    let find = |name: &'a str| Some((name, labels.get(name)?));
    let usual = OWNER_LABELS.iter().copied().find_map(find);
    let is_usable = |&(label, value): &(&str, &str)| {
        let known = rules.has_namespace.as_ref().filter(|_| rules.cluster.is_local(cluster));
        known.and_then(|has_namespace| has_namespace(value)).unwrap_or_else(|| {
            !names_a_team(label) || usual.is_none_or(|(_, namespace)| runs_exporters(namespace))
        })
    };
    let configured = rules.owner.iter().filter_map(|name| find(name)).find(is_usable);
    let found = configured.or_else(|| {
        let victims = victims_namespace(labels, usual.is_some());
        victims.filter(|(_, value)| usual.is_none_or(|(_, usual)| usual != *value)).or(usual)
    });
    found.filter(|(_, value)| is_namespace(value))
}

/// Such a label holds a namespace's name only by luck.
pub fn names_a_team(label: &str) -> bool {
    ["team", "squad", "owner"].iter().any(|word| label.ends_with(word))
}

fn victims_namespace<'a>(labels: &'a LabelSet, has_other: bool) -> Option<(&'a str, &'a str)> {
    // Message brokers have a `namespace_name` too.
    let is_kubernetes = |name| name != "namespace_name" || !has_other || labels.has("project_id");
    labels.iter().find(|&(name, value)| {
        VICTIM_LABELS.contains(&name) && is_kubernetes(name) && is_namespace(value)
    })
}
