//! Kubernetes objects, as far as evidence needs them. Nothing here is redacted yet.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{report::roughly, time::Time};

/// Conditions of these types should be true. Any other is a fault when it is true.
#[rustfmt::skip]
const GOOD_CONDITIONS: &[&str] = &[
    "Ready", "Available", "Progressing", "Healthy", "AbleToScale", "ScalingActive", "DisruptionAllowed",
];
const NEUTRAL_CONDITIONS: &[&str] =
    &["Complete", "Completed", "SuccessCriteriaMet", "FailureTarget"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
}

impl Reference {
    pub fn new(kind: &str, name: &str) -> Self {
        Self { kind: kind.into(), name: name.into() }
    }

    /// Such as `Deployment cart`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub generation: Option<u64>,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize)]
struct OwnerReference {
    #[serde(flatten)]
    object: Reference,
    controller: Option<bool>,
}

impl Metadata {
    pub fn controller(&self) -> Option<&Reference> {
        let controller = self.owner_references.iter().find(|owner| owner.controller == Some(true));
        controller.or(self.owner_references.first()).map(|owner| &owner.object)
    }
}

/// JSON that stays text until it is needed: a list holds many objects, and few are looked into.
#[derive(Default, Deserialize)]
pub struct Unparsed(Option<Box<RawValue>>);

impl Unparsed {
    pub fn parse<T: DeserializeOwned + Default>(&self) -> T {
        self.0.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }
}

/// Any object but a pod or an event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub metadata: Metadata,
    spec: Unparsed,
    status: Unparsed,
    /// Of a ControllerRevision.
    pub revision: Option<u64>,
    pub data: Unparsed,
    /// Of a StorageClass.
    pub provisioner: String,
    pub allow_volume_expansion: Option<bool>,
}

impl Object {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn spec(&self) -> Value {
        self.spec.parse()
    }

    pub fn status(&self) -> Value {
        self.status.parse()
    }

    pub fn is_owned_by(&self, owner: &Reference) -> bool {
        self.metadata.controller() == Some(owner)
    }

    pub fn conditions(&self) -> Vec<Condition> {
        Vec::deserialize(&self.status()["conditions"]).unwrap_or_default()
    }

    pub fn is(&self, condition: &str) -> bool {
        self.conditions().iter().any(|it| it.is(condition))
    }

    /// The conditions that are not as they should be, in words.
    pub fn faults(&self, now: Time) -> Vec<String> {
        self.conditions().iter().filter(|it| it.is_fault()).map(|it| it.describe(now)).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Time>,
    pub last_update_time: Option<Time>,
}

impl Condition {
    pub fn is(&self, name: &str) -> bool {
        self.r#type == name && self.status == "True"
    }

    fn is_fault(&self) -> bool {
        let name = self.r#type.as_str();
        !NEUTRAL_CONDITIONS.contains(&name) && GOOD_CONDITIONS.contains(&name) != self.is(name)
    }

    /// Such as `Progressing=False for 5 min (ProgressDeadlineExceeded: …)`.
    fn describe(&self, now: Time) -> String {
        let since = self.last_transition_time.map(|at| format!(" for {}", roughly(now.since(at))));
        // This one only repeats its reason.
        let message = Some(&self.message).filter(|_| self.reason != "MinimumReplicasUnavailable");
        let why = joined([Some(&self.reason), message].into_iter().flatten(), ": ");
        let why = if why.is_empty() { why } else { format!(" ({why})") };
        format!("{}={}{}{why}", self.r#type, self.status, since.unwrap_or_default())
    }
}

/// Writers of the older event API set `count` and `lastTimestamp`; the scheduler and others set
/// `eventTime` and `series`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub involved_object: Reference,
    pub reason: String,
    pub message: String,
    count: Option<u32>,
    last_timestamp: Option<Time>,
    event_time: Option<Time>,
    series: Option<Series>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Series {
    count: Option<u32>,
    last_observed_time: Option<Time>,
}

impl Event {
    pub fn count(&self) -> u32 {
        self.series.and_then(|series| series.count).or(self.count).unwrap_or(1)
    }

    pub fn last_seen(&self) -> Option<Time> {
        let of_series = self.series.and_then(|series| series.last_observed_time);
        of_series.or(self.last_timestamp).or(self.event_time)
    }
}

/// A string as it is, nothing as an empty string, and anything else as JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

pub fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Such as `cpu=1,memory=2Gi`.
pub fn pairs(object: &Value) -> String {
    joined(fields(object).map(|(name, value)| format!("{name}={}", text(value))), ",")
}

/// Leaves out the parts that are empty.
pub fn joined(parts: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator)
}

pub fn ago(at: Time, now: Time) -> String {
    format!("{} ago", roughly(now.since(at)))
}
