//! What belongs to the cluster and not to a namespace.

/// Kubernetes's own, in the singular, with kubectl's short names.
#[rustfmt::skip]
const KINDS: &[&str] = &[
    "node", "no", "nodemetrics", "namespace", "ns", "persistentvolume", "pv", "componentstatus", "cs",
    "storageclass", "sc", "csidriver", "csinode", "volumeattachment", "volumeattributesclass",
    "priorityclass", "pc", "runtimeclass", "ingressclass", "servicecidr", "deviceclass", "resourceslice",
    "clusterrole", "clusterrolebinding", "certificatesigningrequest", "csr",
    "customresourcedefinition", "crd", "apiservice", "flowschema", "prioritylevelconfiguration",
    "mutatingwebhookconfiguration", "validatingwebhookconfiguration",
    "validatingadmissionpolicy", "validatingadmissionpolicybinding",
];
/// Of common add-ons and OpenShift.
#[rustfmt::skip]
const ADD_ON_KINDS: &[&str] = &[
    "volumesnapshotclass", "volumesnapshotcontent", "gatewayclass", "clusterissuer", "clusterpolicy",
    "clustersecretstore", "nodeclaim", "ec2nodeclass", "ciliumnode", "ciliumclusterwidenetworkpolicy",
    "providerrevision", "compositeresourcedefinition",
    "scc", "securitycontextconstraints", "clusteroperator", "clusterversion", "machineconfigpool",
];
/// Cluster-level in this API group. Another add-on may have a namespaced kind of the same name.
const SHARED_NAMES: &[(&str, &str)] = &[
    ("co", "config.openshift.io"),
    ("composition", "apiextensions.crossplane.io"),
    ("ipaddress", "networking.k8s.io"),
    ("nodepool", "karpenter.sh"),
    ("project", "project.openshift.io"),
    ("provider", "pkg.crossplane.io"),
];

/// Whom a kind or a metric belongs to, going by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Cluster,
    Either,
    Namespace,
}

/// The name and the API group in `Node`, `nodes`, `node/a` or `storageclasses.storage.k8s.io`.
fn split(kind: &str) -> (String, String) {
    let kind = kind.trim().split('/').next().unwrap_or_default().to_ascii_lowercase();
    let (kind, group) = kind.split_once('.').unwrap_or((&kind, ""));
    (kind.into(), group.into())
}

fn is_form_of(kind: &str, singular: &str) -> bool {
    matches!(kind.strip_prefix(singular), Some("" | "s" | "es"))
        || kind.strip_suffix("ies").is_some_and(|stem| singular.strip_suffix('y') == Some(stem))
}

pub(super) fn is_one_of(kind: &str, singulars: &[&str]) -> bool {
    let (kind, _) = split(kind);
    singulars.iter().any(|singular| is_form_of(&kind, singular))
}

pub(super) fn of_kind(kind: &str) -> Level {
    let (kind, group) = split(kind);
    let is = |singular: &&str| is_form_of(&kind, singular);
    // Not so `nodes.longhorn.io`.
    let is_built_in = !group.trim_end_matches('.').contains('.') || group.ends_with(".k8s.io");
    match SHARED_NAMES.iter().find(|(name, _)| is(name)) {
        Some(_) if group.is_empty() => Level::Either,
        Some((_, known)) if group.ends_with(known) => Level::Cluster,
        None if (is_built_in && KINDS.iter().any(is)) || ADD_ON_KINDS.iter().any(is) => {
            Level::Cluster
        }
        _ => Level::Namespace,
    }
}

/// On these series, `namespace` only says where the exporter runs.
#[rustfmt::skip]
const CLUSTER_METRICS: &[&str] = &[
    "node_cpu_", "node_load", "node_memory_", "node_filesystem_", "node_disk_", "node_network_", "node_netstat_",
    "node_sockstat_", "node_vmstat_", "node_pressure_", "node_nf_conntrack_", "node_timex_", "node_time_", "node_boot_",
    "node_uname_", "node_systemd_", "node_hwmon_", "node_filefd_", "node_procs_", "node:", ":node_", "instance:node_",
    "instance_device:node_", "machine_cpu_", "machine_memory_", "kube_node_", "kubelet_node_", "kube_persistentvolume_",
    "kube_storageclass_", "cluster:", "cluster_autoscaler_", "karpenter_node",
];
/// A tenant's own etcd, job scheduler or Node.js service has such metrics and jobs too.
const SHARED_METRICS: &[&str] =
    &["node_", "machine_", "kubelet_", "apiserver_", "etcd_", "scheduler_"];
#[rustfmt::skip]
const SHARED_JOBS: &[&str] = &["apiserver", "kubelet", "etcd", "kube-etcd", "kube-scheduler", "kube-controller-manager", "kube-proxy"];

/// Either may be empty.
pub(super) fn of_series(metric: &str, job: &str) -> Level {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| metric.starts_with(prefix));
    // Recording rules such as `node_namespace_pod_container:…` are about pods.
    if metric.contains("namespace") || starts(&["kubelet_volume_", "kubelet_container_"]) {
        Level::Namespace
    } else if starts(CLUSTER_METRICS) || job == "node-exporter" {
        Level::Cluster
    } else if starts(SHARED_METRICS) || SHARED_JOBS.contains(&job) {
        Level::Either
    } else {
        Level::Namespace
    }
}

pub(super) fn is_api_server(metric: &str, job: &str) -> bool {
    job == "apiserver" || metric.starts_with("apiserver_")
}

/// Where a series of [`Level::Either`] is the cluster's. The API server's Service is in `default`.
pub(super) fn is_system_namespace(name: &str, is_api_server: bool) -> bool {
    matches!(name, "kube-system" | "monitoring")
        || name.starts_with("openshift-")
        || (is_api_server && name == "default")
}
