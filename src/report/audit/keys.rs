//! What a key, a label or a column's heading says of its value.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// With its [`rank`].
    Namespace(u8),
    /// The name of something that is always a tenant's: a pod, a claim, a host.
    Workload,
    /// The name of anything.
    Name,
    /// The name of what all tenants use: a node, a storage class.
    Shared,
    /// The words of the system itself: a kind, a status, a metric.
    Vocabulary,
    /// A query or a text about one, which may only repeat what the call asked.
    Query,
    /// Text under no key.
    Bare,
    Other,
}

pub(super) const DESTINATION: u8 = 0;
/// Of the label `namespace` itself, which on an exporter's series only says where the exporter runs.
pub(super) const PLAIN: u8 = 3;

#[rustfmt::skip]
const WORKLOADS: &[&str] = &[
    "pod", "pods", "deployment", "statefulset", "daemonset", "replicaset", "cronjob", "workload", "container", "containers",
    "app", "application", "service", "serviceaccounts", "ingress", "claim", "claimref", "persistentvolumeclaim", "pvc",
    "object", "release", "project", "topic", "topics", "queue", "consumergroup", "index", "database", "db", "datname", "table",
    "relname", "bucket", "tenant", "team", "owner", "ip", "podip", "clusterip", "externalip",
];
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "node", "nodes", "nominatednode", "hostip", "internalip", "storageclass", "ingressclass", "class", "priorityclass",
    "zone", "region", "driver", "provisioner", "scheduler",
];
#[rustfmt::skip]
const VOCABULARY: &[&str] = &[
    "kind", "apiversion", "resourceversion", "uid", "status", "state", "phase", "type", "reason", "ready", "age", "health",
    "severity", "resulttype", "tool", "metricspath", "fstype", "manager",
];

pub(super) fn role(key: &str) -> Role {
    // A ConfigMap's entry, say.
    if key.len() > 100 {
        return Role::Other;
    }
    let words = key.to_ascii_lowercase().replace([' ', '-'], "_");
    if let Some(rank) = rank(&words) {
        return Role::Namespace(rank);
    }
    let words = words.strip_prefix("exported_").unwrap_or(&words);
    // `k8s.pod.name` and `podName` are both `pod`.
    let stem = ["name", "names", "_id"].iter().find_map(|end| words.strip_suffix(end));
    let last = stem.unwrap_or(words).trim_end_matches(['_', '.']).rsplit(['.', '/']).next();
    let last = last.unwrap_or_default();
    let joined = last.replace('_', "");
    let is = |list: &[&str]| list.contains(&&*joined);
    if key == "__name__" || is(VOCABULARY) {
        Role::Vocabulary
    } else if is(SHARED) {
        Role::Shared
    } else if is(WORKLOADS) || last.rsplit('_').next().is_some_and(|it| WORKLOADS.contains(&it)) {
        Role::Workload
    } else if is(&["query", "expr", "description", "summary"]) {
        Role::Query
    } else if words.ends_with("name") || words == "names" || is(&["host", "hosts", "job", "group"])
    {
        Role::Name
    } else {
        Role::Other
    }
}

/// For a label that holds a namespace: lower is better at saying whose data this is.
pub(super) fn rank(label: &str) -> Option<u8> {
    let label = label.strip_suffix(".keyword").unwrap_or(label);
    let ends = ["namespace", "namespaces", "namespace_name", "namespace.name", "namespacename"];
    let stem = ends.iter().find_map(|end| {
        let (stem, tail) = label.split_at_checked(label.len().checked_sub(end.len())?)?;
        tail.eq_ignore_ascii_case(end).then_some(stem)
    });
    match stem.or((label == "ns").then_some(""))?.trim_end_matches(['_', '.']) {
        // Switches, and OpenTelemetry's names for groups of services and of code.
        "all" | "service" | "resource.service" | "code" | "db" | "metric" => None,
        "destination_workload" | "destination_service" | "dst" | "dest" => Some(DESTINATION),
        "exported" => Some(1),
        "k8s" | "kube" | "kubernetes" => Some(2),
        "" => Some(PLAIN),
        _ => Some(4),
    }
}

/// Whether it can be a namespace, and is not how a tool says that there is none.
pub(super) fn is_namespace(value: &str) -> bool {
    crate::alert::is_namespace(value) && !matches!(value, "null" | "none" | "all" | "unknown")
}
