//! What an alert is about: the first rule that matches names the workload.

use super::{
    Kind, Workload,
    cleanup::LabelSet,
    pod_name::{self, workload_of_pod},
    reporter::{self, Victim, is_from, is_from_kubernetes},
    workload::{Named, first_of},
};

pub(super) const MESH_SERVERS: &[(&str, Kind)] = &[
    ("destination_workload", Kind::MeshWorkload),
    ("dst_deployment", Kind::Deployment),
    ("dst_statefulset", Kind::StatefulSet),
    ("dst_daemonset", Kind::DaemonSet),
];

const PROBE_JOBS: &[&str] = &["blackbox", "probe", "snmp"];
/// The blackbox and SNMP exporters' own: an `instance` with one is the prober itself.
const PROBER_PORTS: &[&str] = &[":9115", ":9116"];
const NODE_EXPORTERS: &[&str] = &["node-exporter", "node_exporter"];
const WINDOWS_EXPORTERS: &[&str] = &["windows-exporter", "windows_exporter"];

/// What a `deployment` label holds where it means an environment.
#[rustfmt::skip]
const ENVIRONMENTS: &[&str] = &[
    "production", "prod", "prd", "live", "staging", "stage", "stg", "preprod", "development", "dev", "test", "qa",
    "uat", "sandbox", "preview", "canary", "stable", "blue", "green",
];

/// Beside these, `pod` is usually the exporter.
const OBJECTS: &[(&str, Kind)] = &[
    ("deployment", Kind::Deployment),
    ("statefulset", Kind::StatefulSet),
    ("daemonset", Kind::DaemonSet),
    ("cronjob", Kind::CronJob),
    ("job_name", Kind::Job),
    ("horizontalpodautoscaler", Kind::HorizontalPodAutoscaler),
    ("poddisruptionbudget", Kind::PodDisruptionBudget),
    ("persistentvolumeclaim", Kind::PersistentVolumeClaim),
    ("persistentvolume", Kind::PersistentVolume),
    ("resourcequota", Kind::ResourceQuota),
    ("ingress", Kind::Ingress),
];

#[derive(Default)]
pub(super) struct About {
    /// What people are told.
    pub workload: Named,
    /// What the fingerprint holds in place of the labels that say where a pod runs. For a reported victim that is
    /// the reporter's workload, and the victim's label is in the fingerprint with all the others.
    pub anchor: Named,
    /// Labels that vary within most workloads, but tell this one's problems apart.
    pub telling: &'static [&'static str],
    /// `pod` is healthy, and only reported the alert.
    pub is_reported: bool,
    /// Its `namespace` label only says where the scraped Service lives.
    pub is_cluster_level: bool,
}

impl About {
    /// `owner` is the namespace that the labels name.
    pub fn of(labels: &LabelSet, owner: Option<&str>) -> Self {
        let is_foreign = owner.zip(labels.get("namespace")).is_some_and(|(a, b)| a != b);
        let named = first_of(labels, MESH_SERVERS)
            .or_else(|| probe(labels))
            .or_else(|| object(labels, is_foreign))
            .or_else(|| node(labels, owner.is_some()));
        if let Some((_, workload)) = &named {
            let is_cluster_level = matches!(workload.kind, Kind::Node | Kind::PersistentVolume);
            let is_reported = reporter::scraped_pod(labels).is_some_and(|pod| {
                reporter::is_exporter(labels, pod) && workload_of_pod(pod, None) != *workload
            });
            return Self { is_cluster_level, is_reported, ..Self::plain(named) };
        }
        let pod = labels.get("pod").map(|pod| ("pod", workload_of_pod(pod, labels.get("node"))));
        let anchor = pod
            .or_else(|| first_of(labels, &[("service_name", Kind::Service)]))
            .or_else(|| reporter::server(labels).filter(|_| is_from(labels, &["exporter"])));
        match reporter::victim(labels, is_foreign) {
            Some(victim) => Self::reported(victim, anchor, labels),
            // Two workloads can share all that is left of a name that was cut.
            None if labels.get("pod").is_some_and(pod_name::has_lost_its_end) => {
                Self { telling: &["container"], ..Self::plain(anchor) }
            }
            None => Self::plain(anchor),
        }
    }

    fn plain(named: Named) -> Self {
        Self { workload: named.clone(), anchor: named, ..Self::default() }
    }

    fn reported(victim: Victim, reporter: Named, labels: &LabelSet) -> Self {
        let anchor = reporter.map(|(label, workload)| (label, reporter::steady(workload)));
        let about = match victim {
            Victim::Labelled(label, victim) => Self {
                workload: Some((label, victim)),
                anchor,
                telling: &["image"],
                ..Self::default()
            },
            Victim::Placed(label, victim) if victim.kind == Kind::Node => {
                Self { telling: &["reason"], ..Self::plain(Some((label, victim))) }
            }
            Victim::Placed(label, victim) => Self::plain(Some((label, victim))),
            // Scraping by annotation adds the exporter's own node; a ServiceMonitor does not.
            Victim::Unnamed
                if labels.get("job").is_some_and(|it| it.starts_with("kubernetes-")) =>
            {
                Self { anchor, telling: &["image"], ..Self::default() }
            }
            Victim::Unnamed => Self { anchor, telling: &["image", "node"], ..Self::default() },
        };
        Self { is_reported: true, ..about }
    }

    /// The pod that is affected, if the alert names one.
    pub fn pod<'a>(&self, labels: &'a LabelSet) -> Option<&'a str> {
        let (_, workload) = self.workload.as_ref().filter(|_| !self.is_reported)?;
        labels.get("pod").filter(|pod| pod.starts_with(&*workload.name))
    }
}

pub(super) fn names_a_workload(label: &str) -> bool {
    MESH_SERVERS.iter().chain(OBJECTS).any(|(known, _)| *known == label)
        || matches!(label, "node" | "pod" | "service_name" | "instance")
}

fn probe(labels: &LabelSet) -> Named {
    let instance = labels.get("instance")?;
    let is_prober = || labels.has("pod") && PROBER_PORTS.iter().any(|it| instance.ends_with(it));
    let is_probe = instance.contains("://")
        || (PROBE_JOBS.iter().any(|job| labels.contains("job", job)) && !is_prober());
    is_probe.then(|| ("instance", Workload::new(Kind::Probe, instance)))
}

fn object(labels: &LabelSet, is_foreign: bool) -> Named {
    let (label, workload) = OBJECTS.iter().find_map(|&(label, kind)| {
        let name = labels.get(label)?;
        let is_object = label != "deployment" || is_deployment(name, labels, is_foreign);
        is_object.then(|| (label, Workload::new(kind, name)))
    })?;
    match pod_name::strip_stamp(&workload.name) {
        Some(cron_job) if workload.kind == Kind::Job => {
            Some((label, Workload::new(Kind::CronJob, cron_job)))
        }
        _ => Some((label, workload)),
    }
}

/// Whether the `deployment` label names a Deployment. Many use it for an environment or a region.
fn is_deployment(name: &str, labels: &LabelSet, is_foreign: bool) -> bool {
    if labels.sent_as("deployment").is_some() {
        return true;
    }
    let is_environment = ENVIRONMENTS.iter().any(|word| name.eq_ignore_ascii_case(word));
    let Some(pod) = labels.get("pod") else {
        return !is_environment || labels.contains("alertname", "Deployment");
    };
    let own = workload_of_pod(pod, None).name;
    if pod.contains("state-metrics") && !labels.has("uid") {
        // Beside another object, it is a label of the sender's.
        let has_other = || OBJECTS[1..].iter().any(|(label, _)| labels.has(label));
        return !(has_other() || (is_environment && labels.has("node")));
    }
    if is_environment {
        return own == name;
    }
    let is_reporter = reporter::scraped_pod(labels)
        .is_some_and(|pod| is_foreign || reporter::is_exporter(labels, pod));
    is_reporter || pod.starts_with(name) || (pod_name::is_cut(pod) && name.starts_with(&*own))
}

fn node(labels: &LabelSet, has_owner: bool) -> Named {
    let job = labels.get("job").unwrap_or_default();
    let from_node_exporter = || {
        let is_in_kubernetes = has_owner && !is_from_kubernetes(labels);
        NODE_EXPORTERS.iter().any(|name| job.contains(name))
            || (job == "node" && labels.contains("pod", "node-exporter"))
            || (is_in_kubernetes
                && (is_from(labels, NODE_EXPORTERS) || is_from(labels, WINDOWS_EXPORTERS)))
    };
    let names_only_a_node = || {
        let is_about_one = || labels.contains("alertname", "Node") && is_from_kubernetes(labels);
        !labels.has("pod") && (job == "kubelet" || !has_owner || is_about_one())
    };
    let from_state_metrics = || {
        !labels.has("uid")
            && labels.contains("pod", "kube-state-metrics")
            && !labels.has("customresource_kind")
            && !labels.has("replicaset")
            && reporter::scraped_pod(labels).is_some()
    };
    let is_node = (labels.has("instance") && from_node_exporter())
        || (labels.has("node") && (names_only_a_node() || from_state_metrics()));
    is_node.then(|| first_of(labels, &[("node", Kind::Node), ("instance", Kind::Node)])).flatten()
}
