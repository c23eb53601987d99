//! What happens next to a waiting subject: a run, a plain notice, or more waiting.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Action, Failure, Grant, Reason, life::MAX_ATTEMPTS};
use crate::{
    alert::Fingerprint,
    fault::Faults,
    time::{HOUR, MINUTE, Time, backoff},
};

const MAX_WAIT: Duration = HOUR;
/// A critical subject with no report by then gets its plain notice.
pub const OVERDUE_AFTER: Duration = Duration::from_mins(5);
const MAX_GROUP: usize = 200;
const MAX_BACKOFF: Duration = MINUTE;
/// Longer than the time between two claims.
const HEAD_START: Duration = Duration::from_secs(1);
const MAX_TRIED: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupingConfig {
    #[serde(with = "crate::time::written")]
    pub wait: Duration,
    pub max_subjects: usize,
    #[serde(with = "crate::time::written")]
    pub join_within: Duration,
    #[serde(with = "crate::time::written")]
    pub resolve_after: Duration,
}

impl Default for GroupingConfig {
    fn default() -> Self {
        Self {
            wait: Duration::from_secs(10),
            max_subjects: 20,
            join_within: 30 * MINUTE,
            // The stock rules have `for: 15m`, so what is still broken is back no sooner.
            resolve_after: 20 * MINUTE,
        }
    }
}

impl GroupingConfig {
    pub fn validate(&self, faults: &mut Faults) {
        faults.require(self.wait <= MAX_WAIT / 2, "grouping.wait", "must be at most 30m");
        faults.require(
            (1..=MAX_GROUP).contains(&self.max_subjects),
            "grouping.max_subjects",
            "must be from 1 to 200",
        );
    }
}

/// How a subject's wait has gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub since: Time,
    pub critical: bool,
    /// Paid attempts in its window.
    pub attempts: u8,
    /// When its first run failed, and how its latest did.
    pub failing: Option<(Time, Failure)>,
}

impl Wait {
    pub fn overdue_at(&self) -> Option<Time> {
        self.critical.then(|| self.since + OVERDUE_AFTER)
    }
}

/// One Holmes and model that is failing. Everything bound for it waits, and one run at a time probes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub since: Time,
    pub last_failure: Time,
    pub failure: Failure,
    failures: u32,
    pub next_probe: Time,
    /// The lanes whose runs have failed since each last had its turn.
    tried: Vec<Fingerprint>,
}

impl Outage {
    /// Whether a run that was claimed at `started` can show that it has ended.
    pub fn is_probed_by(&self, started: Time) -> bool {
        started >= self.last_failure
    }

    /// The fault may lie in one prompt, so lanes that have not been tried get a head start.
    fn may_probe(&self, lane: &Fingerprint, now: Time) -> bool {
        let wait = if self.tried.contains(lane) { HEAD_START } else { Duration::ZERO };
        (self.next_probe + wait).is_due(now, MAX_BACKOFF + HEAD_START)
    }

    /// After a run of `lane` that was claimed at `started` has failed; `paid_attempts` is 0 if it was refunded.
    pub fn after(
        earlier: Option<Self>,
        (lane, failure): (Fingerprint, Failure),
        (started, now): (Time, Time),
        paid_attempts: u8,
        retry_for: Duration,
    ) -> Self {
        // Runs that were in flight together fail together, and count once.
        let failures = earlier
            .as_ref()
            .map_or(1, |earlier| earlier.failures + u32::from(earlier.is_probed_by(started)));
        let free = backoff(failures);
        // There are only three paid attempts, so they are spread further.
        let paid = Duration::from_secs(5 * u64::from(paid_attempts).pow(2));
        let delay =
            free.max(paid).min(MAX_BACKOFF).min((retry_for / 4).max(Duration::from_millis(250)));
        let (since, mut tried) = earlier.map_or((now, Vec::new()), |it| (it.since, it.tried));
        if tried.contains(&lane) || tried.len() == MAX_TRIED {
            tried.clear();
        }
        tried.push(lane);
        Self { since, last_failure: now, failure, failures, next_probe: now + delay, tried }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Plan {
    Run {
        max_usd: f64,
    },
    Notice(Reason),
    /// The switch was off for an hour, or a reload has made its route ignore it.
    Drop,
}

/// What the subjects of one owner and route have in common.
#[derive(Clone, Debug)]
pub struct Situation {
    pub now: Time,
    pub lane: Fingerprint,
    /// Set while the switch is off for the owner.
    pub off_since: Option<Time>,
    /// `grouping.wait` has passed.
    pub is_ready: bool,
    pub action: Action,
    /// Why no Holmes may be asked about the owner's cluster.
    pub no_holmes: Option<Reason>,
    /// For other alerts, and for critical ones.
    pub grants: [Grant; 2],
    pub outage: Option<Outage>,
    pub retry_for: Duration,
    /// A run that probes the outage is in progress.
    pub is_probing: bool,
    pub has_run_slot: bool,
}

impl Situation {
    /// None means that it keeps waiting.
    pub fn plan(&self, wait: &Wait) -> Option<Plan> {
        if let Some(off_since) = self.off_since {
            return (self.now.since(off_since.max(wait.since)) >= MAX_WAIT).then_some(Plan::Drop);
        }
        if !self.is_ready {
            return None;
        }
        if self.action == Action::Ignore {
            return Some(Plan::Drop);
        }
        if let Some(reason) = self.gives_up(wait) {
            return Some(Plan::Notice(reason));
        }
        let may_probe =
            |outage: &Outage| !self.is_probing && outage.may_probe(&self.lane, self.now);
        match self.grants[usize::from(wait.critical)] {
            Grant::Spent(key) => Some(Plan::Notice(Reason::BudgetSpent(key.into()))),
            Grant::Usd(max_usd)
                if self.has_run_slot && self.outage.as_ref().is_none_or(may_probe) =>
            {
                Some(Plan::Run { max_usd })
            }
            _ => (self.now.since(wait.since) >= MAX_WAIT)
                .then_some(Plan::Notice(Reason::WaitedTooLong)),
        }
    }

    /// Whether anything may be started or sent for its subjects.
    pub fn is_active(&self) -> bool {
        self.off_since.is_none() && self.action != Action::Ignore
    }

    /// Whether a subject further back may share `plan`.
    pub fn joins(&self, wait: &Wait, plan: &Plan) -> bool {
        match plan {
            // Riding along costs no further run, so its own budget does not matter.
            Plan::Run { .. } => wait.attempts < MAX_ATTEMPTS,
            _ => self.plan(wait).as_ref() == Some(plan),
        }
    }

    fn gives_up(&self, wait: &Wait) -> Option<Reason> {
        if self.action == Action::Plain {
            return Some(Reason::PlainRoute);
        }
        if self.no_holmes.is_some() {
            return self.no_holmes.clone();
        }
        if wait.attempts >= MAX_ATTEMPTS {
            return Some(
                wait.failing
                    .map_or(Reason::AttemptsSpent, |(_, failure)| Reason::HolmesFailing(failure)),
            );
        }
        // An outage speaks for a subject only if a probe has failed since it arrived.
        let outage = self.outage.as_ref().filter(|outage| outage.last_failure >= wait.since);
        let shared = outage.map(|outage| (outage.since.max(wait.since), outage.failure));
        let mut failing = wait.failing.into_iter().chain(shared);
        failing
            .find(|(since, _)| self.now.since(*since) >= self.retry_for)
            .map(|(_, failure)| Reason::HolmesFailing(failure))
    }
}
