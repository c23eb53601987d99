//! The records of subjects that wait or run, and of what decides their turn.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{
    alert::{Fingerprint, Owner, Subject},
    policy::{Ledger, Life, Outage, Payer, Plan, Policy, Usage, Wait},
    report::CheckResult,
    store::Key,
    time::Time,
};

pub fn life_key(fingerprint: &Fingerprint) -> Key<Life> {
    Key::all().hash(fingerprint.short())
}

/// A subject in the queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub ticket: u64,
    pub wait: Wait,
    pub subject: Subject,
}

/// Subjects are queued up to 50 to a record, so a new subject costs one key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry(pub Vec<Waiting>);

impl Entry {
    /// Critical subjects have their own range, which comes first.
    pub fn range(lane: &Fingerprint, critical: bool) -> Key<Self> {
        Key::all().hash(lane.short()).byte((!critical).into())
    }
}

/// What later bodies said about a subject that is queued or running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Amendment(pub Subject);

impl Amendment {
    pub fn key(fingerprint: &Fingerprint) -> Key<Self> {
        Key::all().hash(fingerprint.short())
    }
}

/// Subjects that may share an investigation: those of one owner and route. A scheduled check shares with none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LaneName {
    pub owner: Owner,
    pub route: CompactString,
    pub check: Option<CompactString>,
}

impl LaneName {
    pub fn of(subject: &Subject, route: &str) -> Self {
        Self {
            owner: subject.owner.clone(),
            route: route.into(),
            check: subject.ask.as_ref().map(|_| subject.alertname().into()),
        }
    }

    pub fn id(&self) -> Fingerprint {
        let Owner { cluster, namespace } = &self.owner;
        let parts =
            [cluster.as_deref(), namespace.as_deref(), Some(&self.route), self.check.as_deref()];
        Fingerprint::of(parts.map(Option::unwrap_or_default))
    }
}

/// The queue of one [`LaneName`]; it exists while it has entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub name: LaneName,
    /// Its first critical subject, and its first other one.
    pub heads: [Option<Wait>; 2],
    /// Its place among the lanes: about the id of its tenant's last claim.
    pub served: u64,
    pub off_since: Option<Time>,
    /// When a critical subject may next be overdue, and the ticket from which to look for it.
    #[serde(default)]
    pub overdue: Option<(Time, u64)>,
    /// Its tenant has had a turn while it waited.
    #[serde(default)]
    pub has_had_turn: bool,
}

impl Lane {
    pub fn key(id: &Fingerprint) -> Key<Self> {
        Key::all().hash(id.short())
    }

    pub fn since(&self) -> Time {
        self.heads.iter().flatten().map(|head| head.since).min().unwrap_or_default()
    }

    /// Critical first, then a cluster-level lane's first turn, then the tenant that was served longest ago.
    pub fn rank(&self) -> Key<Turn> {
        Key::all()
            .byte(self.heads[0].is_none().into())
            .byte((self.name.owner.namespace.is_some() || self.has_had_turn).into())
            .number(self.served)
    }

    pub fn turn(&self) -> Key<Turn> {
        self.rank().time(self.since()).hash(self.name.id().short())
    }
}

/// A lane's place in the order of claiming.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn(pub Fingerprint);

/// A claim in progress. Only whoever knows its id can renew or finish it, and an id is never used again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub id: u64,
    pub lane: LaneName,
    pub engine: String,
    pub plan: Plan,
    pub started: Time,
    pub expires: Time,
    /// So far. It is what a crash is charged.
    pub usage: Usage,
    /// None until its subjects have one.
    #[serde(default)]
    pub incident: Option<u64>,
    /// When the next critical subject that waits for it is overdue.
    #[serde(default)]
    pub overdue_at: Option<Time>,
    /// How many subjects have come to wait for its result.
    #[serde(default)]
    pub followers: usize,
    /// The other firing subjects of its incident, which are in its prompt but are not claimed.
    #[serde(default)]
    pub companions: Vec<Fingerprint>,
}

impl Lease {
    pub fn key(id: u64) -> Key<Self> {
        Key::all().number(id)
    }

    /// The dollars that it reserves, if it is a run.
    pub fn max_usd(&self) -> Option<f64> {
        match self.plan {
            Plan::Run { max_usd } => Some(max_usd),
            _ => None,
        }
    }
}

/// A lease's subjects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leased(pub Vec<Waiting>);

impl Leased {
    pub fn key(id: u64) -> Key<Self> {
        Key::all().number(id)
    }
}

/// Queued subjects that wait for a lease's result, out of their lane's way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Followers(pub Vec<Waiting>);

impl Followers {
    pub fn range(lease: u64) -> Key<Self> {
        Key::all().number(lease)
    }
}

/// The clusters that alerts have named while the config names none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedClusters(pub Vec<CompactString>);

/// Those whose budgets a lane's runs are charged to.
pub fn payers(policy: &Policy, lane: &LaneName) -> Vec<Payer> {
    let budgets = policy.budgets(&lane.owner, policy.routes.named_or_default(&lane.route), true);
    budgets.into_iter().map(|(payer, _)| payer).collect()
}

pub fn ledger_keys(policy: &Policy, lane: &LaneName) -> Vec<Key<Ledger>> {
    payers(policy, lane).iter().map(ledger_key).collect()
}

pub fn overall_ledger_key() -> Key<Ledger> {
    Key::all().byte(0)
}

pub fn ledger_key(payer: &Payer) -> Key<Ledger> {
    match payer {
        Payer::All => overall_ledger_key(),
        Payer::Owner(Owner { cluster, namespace }) => Key::all()
            .byte(1)
            .text(cluster.as_deref().unwrap_or_default())
            .text(namespace.as_deref().unwrap_or_default()),
        Payer::Route(name) => Key::all().byte(2).text(name),
        Payer::Team(name) => Key::all().byte(3).text(name),
        Payer::Tenant(tenant) => Key::all().byte(4).text(tenant.name()),
    }
}

pub fn outage_key(engine: &str) -> Key<Outage> {
    Key::all().text(engine)
}

/// The subjects that say a node is down.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DownNode {
    pub subjects: Vec<Fingerprint>,
    pub updated: Time,
}

impl DownNode {
    pub fn key(owner: &Owner, node: &str) -> Key<Self> {
        Key::all().text(owner.cluster.as_deref().unwrap_or_default()).text(node)
    }
}

/// Where a scheduled check stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schedule {
    /// The latest scheduled time that has been dealt with.
    pub slot: Time,
    pub result: Option<CheckResult>,
}

impl Schedule {
    pub fn key(check: &Fingerprint) -> Key<Self> {
        Key::all().hash(check.short())
    }
}
