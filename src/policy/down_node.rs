//! Which alerts say that a Kubernetes node is down.

use crate::alert::{Kind, Subject};

/// Other systems have nodes too, so `Down` and `Unreachable` count only after one of these.
const OF_KUBERNETES: &[&str] = &["kube", "k8s", "node", "host"];
const DOWN: &[&str] = &["unreachable", "nodedown", "hostdown", "kubeletdown"];

/// The node that `subject` says is down. An alert with an owner is a tenant's, and cannot say so.
pub fn down_node(subject: &Subject) -> Option<&str> {
    let node = subject.workload.as_ref().filter(|workload| workload.kind == Kind::Node)?;
    let name = subject.alertname().to_lowercase().replace(['_', '-'], "");
    let is_down = name.contains("notready")
        || (OF_KUBERNETES.iter().any(|it| name.starts_with(it))
            && DOWN.iter().any(|it| name.contains(it)));
    (is_down && subject.owner.namespace.is_none()).then_some(&node.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_alert_about_a_kubernetes_node_says_that_it_is_down() {
        let says_so =
            |name| down_node(&Subject::example(&[("alertname", name), ("node", "n1")])).is_some();
        assert!(
            ["KubeNodeNotReady", "KubeNodeUnreachable", "node_down", "EksNodeNotReady"]
                .map(says_so)
                == [true; 4]
        );
        assert!(
            ["RabbitmqNodeDown", "CassandraNodeUnreachable", "NodeClockSkew"].map(says_so)
                == [false; 3]
        );
    }
}
