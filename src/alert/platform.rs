//! Namespaces that belong to the platform and not to a tenant, going by their names.

const PREFIXES: &[&str] = &["kube-", "openshift-", "cattle-", "gke-", "gmp-", "config-management-"];

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "openshift", "amazon-cloudwatch", "aks-command", "calico-system", "tigera-operator", "istio-system", "linkerd",
    "metallb-system", "ingress-nginx", "cert-manager", "external-secrets", "gatekeeper-system", "kyverno", "keda",
    "karpenter", "longhorn-system", "rook-ceph", "velero", "cnpg-system", "flux-system", "argocd",
];

/// Often a team's, so they keep their mailbox.
const MONITORING: &[&str] =
    &["monitoring", "observability", "prometheus", "metrics", "telemetry", "opentelemetry"];

pub fn is_platform(namespace: &str) -> bool {
    NAMES.contains(&namespace) || PREFIXES.iter().any(|prefix| namespace.starts_with(prefix))
}

/// Whether programs that report on other namespaces are expected there.
pub fn runs_exporters(namespace: &str) -> bool {
    is_platform(namespace) || MONITORING.contains(&namespace)
}
