//! The things that an alert can be about.

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::cleanup::LabelSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
    Job,
    HorizontalPodAutoscaler,
    PodDisruptionBudget,
    PersistentVolumeClaim,
    PersistentVolume,
    ResourceQuota,
    Ingress,
    Node,
    Service,
    Pod,
    StaticPod,
    /// Pods named `<name>-<suffix>`: a DaemonSet's or a Job's.
    Generated,
    /// An Istio workload, whose kind the labels do not give.
    MeshWorkload,
    Probe,
    /// A server that an exporter asks.
    Target,
    ReplicaSet,
    Secret,
    Volume,
    CephDaemon,
    ConsumerGroup,
    Topic,
    Queue,
    /// A custom resource of a kind that is not listed here.
    Resource,
    Application,
    Certificate,
    ScaledObject,
    Schedule,
    HelmRelease,
    HelmChart,
    HelmRepository,
    Kustomization,
    GitRepository,
    OCIRepository,
    Kafka,
    KafkaTopic,
    KafkaUser,
    KafkaConnect,
    KafkaConnector,
}

impl Kind {
    #[rustfmt::skip]
    const RESOURCES: &[Self] = &[
        Self::Application, Self::Certificate, Self::ScaledObject, Self::HelmRelease, Self::HelmChart,
        Self::HelmRepository, Self::Kustomization, Self::GitRepository, Self::OCIRepository, Self::Kafka,
        Self::KafkaTopic, Self::KafkaUser, Self::KafkaConnect, Self::KafkaConnector,
    ];

    pub(super) fn of_resource(name: &str) -> Option<Self> {
        Self::RESOURCES.iter().copied().find(|kind| <&str>::from(kind) == name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub kind: Kind,
    pub name: CompactString,
}

impl Workload {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }
}

/// For people: `Deployment cart`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::Generated => "DaemonSet or Job",
            Kind::StaticPod => "Static pod",
            Kind::MeshWorkload => "Workload",
            Kind::CephDaemon => "Ceph daemon",
            Kind::ConsumerGroup => "Consumer group",
            kind => kind.into(),
        };
        write!(f, "{kind} {}", self.name)
    }
}

/// The label that names a workload, and that workload.
pub(super) type Named = Option<(&'static str, Workload)>;

pub(super) fn first_of(labels: &LabelSet, table: &[(&'static str, Kind)]) -> Named {
    table.iter().find_map(|&(label, kind)| Some((label, Workload::new(kind, labels.get(label)?))))
}
