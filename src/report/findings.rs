//! The records that a run leaves.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{alert::Fingerprint, policy::Usage, time::Time};

/// A tool call as Holmes streams it. It is audited and dropped: raw output is never stored.
#[derive(Clone, Default)]
pub struct ToolCall {
    pub tool: String,
    pub toolset: String,
    pub description: String,
    /// Holmes's word for it, which can be `success` for a denied call.
    pub status: String,
    pub error: String,
    pub data: String,
    pub params: serde_json::Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CallStatus {
    Ok,
    /// It worked and found nothing.
    Empty,
    Failed,
    /// It failed for lack of rights.
    Denied,
}

/// What the audit keeps of a tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub toolset: String,
    /// One redacted line.
    pub description: String,
    pub status: CallStatus,
    /// It went to a system that a runbook excludes.
    pub wasted: bool,
    /// The namespaces outside the scope that it named or got data from.
    pub foreign: Vec<String>,
}

impl Call {
    pub fn failed(&self) -> bool {
        matches!(self.status, CallStatus::Failed | CallStatus::Denied)
    }
}

/// Whether a tool serves the model's own planning and reads nothing about the incident.
pub(super) fn is_bookkeeping(tool: &str) -> bool {
    matches!(tool, "TodoWrite" | "fetch_skill" | "fetch_runbook")
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub calls: Vec<Call>,
}

impl Audit {
    pub fn failed(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.failed())
    }

    pub fn wasted(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.wasted)
    }

    pub fn breaches(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| !call.foreign.is_empty())
    }

    /// No query succeeded, so the answer rests on nothing that Holmes read.
    pub fn is_unsupported(&self) -> bool {
        self.calls.iter().all(|call| call.failed() || is_bookkeeping(&call.tool))
    }

    pub fn toolsets(&self) -> std::collections::BTreeSet<&str> {
        let queries = self.calls.iter().filter(|call| !is_bookkeeping(&call.tool));
        queries.map(|call| call.toolset.as_str()).filter(|name| !name.is_empty()).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

/// A scheduled check's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CheckResult {
    Passed,
    Failed,
    Unknown,
}

/// An answer in its parts, as redacted Markdown. Together they hold all of it; a missing part is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// One line of plain text.
    pub cause: String,
    pub confidence: Option<Confidence>,
    pub fix: String,
    pub evidence: String,
    pub not_checked: String,
    /// Whatever belongs to no other part: the whole answer if it did not parse.
    pub rest: String,
}

/// An investigation's result after audit and redaction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub verdict: Verdict,
    /// The model ran out of output tokens.
    pub cut_off: bool,
    /// Set for a scheduled check.
    pub check: Option<CheckResult>,
    pub audit: Audit,
    pub model: Option<String>,
    pub runbooks: Vec<String>,
    pub usage: Usage,
    pub duration: Duration,
}

impl Report {
    /// Whether its owner must get nothing of it.
    pub fn is_withheld(&self) -> bool {
        self.audit.breaches().next().is_some()
    }

    /// As its owner may read it, unless it is withheld.
    pub fn for_owner(&self) -> Self {
        self.clone()
    }

    /// Whether its owner gets less than the whole, which then goes to the operators.
    pub fn was_cut(&self) -> bool {
        false
    }
}

/// What a subject that returns is told about its past.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub fingerprint: Fingerprint,
    /// When it was last investigated.
    pub at: Time,
    /// That report's [`Verdict::headline`]. Never of a withheld one.
    pub cause: String,
    pub firings: u32,
}
