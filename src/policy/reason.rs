//! Why there is no report. One name serves logs, metrics, `why` and the docs; one sentence serves the reader.

use serde::{Deserialize, Serialize};

use crate::alert::Fingerprint;

#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantNames,
    thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    #[error("Holmes kept failing: {0}.")]
    HolmesFailing(Failure),
    #[error("The investigation broke off three times.")]
    AttemptsSpent,
    /// Only operators are told of such a run, and only if it breached its scope.
    #[error("The investigation broke off, and its subjects wait again.")]
    BrokeOff,
    /// Holds the config key of the budget.
    #[error("The budget for the last 24 hours is spent ({0}).")]
    BudgetSpent(String),
    #[error("It waited an hour for its turn.")]
    WaitedTooLong,
    #[error("The investigation reached Holmes's limit of steps.")]
    StepLimit,
    #[error("The investigation was stopped at its limit of tool calls.")]
    ToolCallLimit,
    #[error("The investigation was stopped at its limit of cost.")]
    CostLimit,
    #[error("The investigation was stopped at its limit of time.")]
    TimeLimit,
    #[error("The investigation was stopped at its limit of output.")]
    SizeLimit,
    #[error("Holmes ended without an answer.")]
    NoAnswer,
    #[error(
        "The investigation's result may hold another namespace's data, so it went to the operators."
    )]
    Withheld,
    /// Holds the node's name.
    #[error("Its pods are on node {0}, which is down and has its own investigation.")]
    NodeDown(String),
    #[error("Its route asks for a notice only.")]
    PlainRoute,
    #[error(
        "No token could be issued for the namespace's ServiceAccount, so no investigation was started."
    )]
    NoToken,
    /// Holds the seconds.
    #[error(
        "A proxy in front of Holmes closes the connection after {0} s of silence, which is less than the model \
         needs. The operators should raise its idle timeout."
    )]
    ProxyTimeout(u64),
    /// Holds the cluster's name.
    #[error(
        "It is from the cluster \"{0}\", and the relay does not know which Holmes runs there. Its operators can \
         set cluster_name if that is the relay's own cluster, or else add it to clusters. If the name is not a \
         Kubernetes cluster's, they can set cluster_label, or post to /alerts?cluster=NAME."
    )]
    UnknownCluster(String),
    #[error(
        "It is critical and has had no report for 5 minutes. One follows as soon as there is one."
    )]
    Overdue,
    #[error(
        "Others have the same symptom: {symptom}. The operators get one investigation of it for all. \
         If this alert outlasts that problem, it gets its own."
    )]
    SharedCause { id: Fingerprint, symptom: String },
}

impl Reason {
    /// A run was paid for and reached its end, so it is not tried again.
    pub fn follows_a_run(&self) -> bool {
        use Reason::{
            CostLimit, NoAnswer, SizeLimit, StepLimit, TimeLimit, ToolCallLimit, Withheld,
        };
        matches!(
            self,
            StepLimit
                | ToolCallLimit
                | CostLimit
                | TimeLimit
                | SizeLimit
                | NoAnswer
                | Withheld
                | Self::ProxyTimeout(_)
        )
    }
}

/// How a run broke off. It holds no text from Holmes, which could quote the prompt or a key.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    #[error("it could not be reached")]
    Unreachable,
    #[error("it refused the relay's API key")]
    KeyRefused,
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("its answer was not an event stream")]
    NotAStream,
    #[error("the model's provider refused Holmes's key")]
    ModelKeyRefused,
    #[error("the model's provider is rate limiting")]
    RateLimited,
    #[error("the model call failed")]
    ModelError,
    #[error("its answer broke off")]
    CutOff,
    #[error("the model gave no output in time")]
    NoOutput,
}

impl Failure {
    /// No model call can have been in progress when the run ended so.
    pub fn is_clean(self) -> bool {
        !matches!(self, Self::CutOff | Self::NoOutput)
    }
}
