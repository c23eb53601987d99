//! parse ▶ switch ▶ subject ▶ route ▶ admit. It calls no service but the store.

use std::{collections::hash_map::Entry, ops::AddAssign, sync::PoisonError};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Relay, Settings};
use crate::{
    alert::{Body, BodyError, Draft, Fingerprint, Owner, Reduced, Skipped, Subject, reduce},
    engine::{
        Admission, Admitted, Arrival, Tally,
        records::{Dimension, Note, NoteKind},
    },
    policy::{Action, Route, Switch},
    store::StoreError,
    text,
    time::Time,
};

/// Between two saves of the tally, so that neither memory nor writes grow with the rate of alerts.
const MAX_TALLIED: usize = 1000;

/// A body takes several times its size once it is parsed, so beyond this much, the next waits as it came.
/// It is enough to fill one transaction while another is written.
pub(super) const PARSED_BYTES: u32 = 768 << 10;

/// A larger body is read and admitted in parts, so that the memory that it takes does not grow with it.
const SUBJECTS_AT_ONCE: usize = 500;

/// The answer to a body, in alerts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub switch: CompactString,
    pub queued: u64,
    pub duplicate: u64,
    pub resolved: u64,
    /// With those dropped because the switch is off.
    pub skipped: u64,
}

impl AddAssign for Receipt {
    fn add_assign(&mut self, part: Self) {
        self.queued += part.queued;
        self.duplicate += part.duplicate;
        self.resolved += part.resolved;
        self.skipped += part.skipped;
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("the switch has not been read, so it is not known whether to keep alerts")]
    SwitchUnknown,
    #[error("the queue is full (limits.max_queued)")]
    QueueFull,
    #[error(
        "a namespace has filled its share of the queue (budget.max_share of limits.max_queued)"
    )]
    ShareFull,
    #[error("the store's disk is nearly full (store.min_free_bytes)")]
    DiskFull,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What is to be done with a subject of a body.
#[derive(Clone, Copy)]
pub(super) enum Fate<'a> {
    Admit(&'a Route),
    /// The switch is off, so it is only recorded, and only if it is known.
    Off(&'a Route),
    /// Its route ignores it, or the switch is off and it says nothing that could be recorded.
    Drop(NoteKind),
    /// It has resolved alerts only, but the body left others out.
    Unproven,
}

pub(super) fn fate<'a>(
    draft: &Draft,
    truncated: bool,
    switch: &Switch,
    settings: &'a Settings,
) -> Fate<'a> {
    let route = settings.policy.routes.select(draft);
    match (switch.allows(&draft.owner), draft.firing) {
        (true, 0) if truncated => Fate::Unproven,
        (true, 1..) if route.action == Action::Ignore => Fate::Drop(NoteKind::Ignored),
        (true, _) => Fate::Admit(route),
        (false, 0) if truncated => Fate::Drop(NoteKind::SwitchOff),
        (false, 1..) if route.action == Action::Ignore => Fate::Drop(NoteKind::SwitchOff),
        (false, _) => Fate::Off(route),
    }
}

impl Relay {
    /// Returns once every new subject is on disk. After a refusal some may be; the sender's retry finds them.
    pub async fn take_in(&self, body: &[u8], cluster: Option<&str>) -> Result<Receipt, Refusal> {
        let _room = self
            .parsing
            .acquire_many(u32::try_from(body.len()).unwrap_or(u32::MAX).min(PARSED_BYTES))
            .await;
        let json = text::decode(body);
        let body = Body::parse(&json)?;
        let switch = self.switch().ok_or(Refusal::SwitchUnknown)?;
        let settings = self.settings();
        let state = if switch.is_on() { "on" } else { "off" };
        let (mut receipt, mut refusal) =
            (Receipt { switch: state.into(), ..Receipt::default() }, None);
        for part in body.split(SUBJECTS_AT_ONCE, &settings.labels, cluster) {
            let reduced = settings.reduce(part, cluster);
            let fate = |draft| fate(draft, reduced.truncated, &switch, &settings);
            let fates: Vec<_> = reduced.subjects.iter().map(fate).collect();
            let arrivals = settings.arrivals(&reduced.subjects, &fates);
            let admitted = if arrivals.is_empty() {
                Vec::new()
            } else {
                let is_off = arrivals.iter().all(|arrival| arrival.is_off);
                match self.engine.admit(Admission { group: reduced.group, arrivals }).await {
                    // While off, alerts get 200 even if the store is away.
                    Err(_) if is_off => Vec::new(),
                    admitted => admitted?,
                }
            };
            receipt += self.count(&reduced, &fates, &admitted, &settings);
            refusal = refusal.or(admitted.iter().find_map(|admitted| match admitted {
                Admitted::QueueFull => Some(Refusal::QueueFull),
                Admitted::ShareFull => Some(Refusal::ShareFull),
                Admitted::DiskFull => Some(Refusal::DiskFull),
                _ => None,
            }));
        }
        refusal.map_or(Ok(receipt), Err)
    }

    fn count(
        &self,
        reduced: &Reduced,
        fates: &[Fate],
        admitted: &[Admitted],
        settings: &Settings,
    ) -> Receipt {
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        let mut receipt = Receipt { skipped: reduced.skipped.len() as u64, ..Receipt::default() };
        // A body's subjects mostly count in the same rows, so a stretch of them is added at once.
        let mut counted: Option<Counted> = None;
        let (mut off, mut admitted) = (0, admitted.iter());
        for (draft, fate) in reduced.subjects.iter().zip(fates) {
            let (firing, resolved) = (u64::from(draft.firing), u64::from(draft.resolved));
            receipt.skipped += u64::from(draft.ignored);
            let mut note = |kind, alerts| {
                note(&mut tally, (draft.fingerprint, kind), alerts, || settings.subject_of(draft))
            };
            match *fate {
                Fate::Unproven => receipt.resolved += resolved,
                Fate::Off(_) => {
                    admitted.next();
                    note(NoteKind::SwitchOff, firing);
                    off += firing + resolved;
                }
                Fate::Drop(kind) => {
                    note(kind, firing);
                    *(if kind == NoteKind::SwitchOff { &mut off } else { &mut receipt.skipped }) +=
                        firing + resolved;
                }
                Fate::Admit(route) => {
                    receipt.resolved += resolved;
                    let queued = match admitted.next() {
                        Some(Admitted::Queued) => 1,
                        Some(Admitted::Duplicate) => 0,
                        Some(Admitted::QueueFull | Admitted::ShareFull | Admitted::DiskFull) => {
                            note(NoteKind::Refused, firing);
                            continue;
                        }
                        Some(Admitted::Resolved | Admitted::Off) | None => continue,
                    };
                    note(NoteKind::Duplicate, firing - queued);
                    receipt.queued += queued;
                    receipt.duplicate += firing - queued;
                    let lane = (&draft.owner, &route.name, draft.label("alertname"));
                    match &mut counted {
                        Some((last, _, alerts)) if *last == lane => *alerts += firing,
                        _ => {
                            let earlier = counted.replace((lane, route, firing));
                            earlier.into_iter().for_each(|it| add_alerts(&mut tally, settings, it));
                        }
                    }
                }
            }
        }
        counted.into_iter().for_each(|it| add_alerts(&mut tally, settings, it));
        for Skipped { alertname, .. } in &reduced.skipped {
            let fingerprint = Fingerprint::of([&**alertname]);
            let labels =
                || [("alertname", settings.redactor.redact(alertname))].into_iter().collect();
            note(&mut tally, (fingerprint, NoteKind::Skipped), 1, || Subject {
                fingerprint,
                labels: labels(),
                ..Subject::default()
            });
        }
        drop(tally);

        let Receipt { queued, duplicate, resolved, skipped, .. } = receipt;
        let outcomes = [
            ("queued", queued),
            ("duplicate", duplicate),
            ("resolved", resolved),
            ("skipped", skipped),
            ("off", off),
        ];
        for (outcome, alerts) in outcomes.into_iter().filter(|(_, alerts)| *alerts > 0) {
            self.metrics.alerts.get_or_create(&[("outcome", outcome)]).inc_by(alerts);
        }
        Receipt { skipped: skipped + off, ..receipt }
    }

    /// Hands the store what intake has counted since the last call. If the store is away, those counts are lost.
    pub async fn save_tally(&self) {
        let tally = std::mem::take(&mut *self.tally.lock().unwrap_or_else(PoisonError::into_inner));
        if !tally.alerts.is_empty() || !tally.notes.is_empty() {
            // The write goes on regardless; `why` and `cost` should not wait for it behind another replica's lock.
            let _ = tokio::time::timeout(super::POLL, self.engine.save_tally(tally)).await;
        }
    }
}

impl Settings {
    pub fn reduce<'a>(&self, body: Body<'a>, cluster: Option<&'a str>) -> Reduced<'a> {
        let routes = &self.policy.routes;
        let ignores = |route: &Route| route.action == Action::Ignore;
        let may_ignore = routes.iter().any(ignores);
        reduce(body, &self.labels, cluster, |draft| may_ignore && ignores(routes.select(draft)))
    }

    pub(super) fn arrivals(&self, drafts: &[Draft], fates: &[Fate]) -> Vec<Arrival> {
        let arrival = |(draft, fate): (&Draft, &Fate)| match fate {
            Fate::Admit(route) | Fate::Off(route) => Some(Arrival {
                subject: self.subject_of(draft),
                route: route.name.clone(),
                ends_at: draft.ends_at,
                is_off: matches!(fate, Fate::Off(_)),
            }),
            _ => None,
        };
        drafts.iter().zip(fates).filter_map(arrival).collect()
    }

    pub fn subject_of(&self, draft: &Draft) -> Subject {
        let mut subject =
            draft.to_subject(&self.labels, |name, text| self.redactor.redact_named(name, text));
        if !draft.has_labels(&subject.labels) {
            let matched = &self.policy.routes.select(draft).name;
            subject.route =
                (*matched != self.policy.routes.of(&subject).name).then(|| matched.clone());
        }
        subject
    }
}

fn note(
    tally: &mut Tally,
    key: (Fingerprint, NoteKind),
    alerts: u64,
    subject: impl FnOnce() -> Subject,
) {
    if alerts == 0 {
        return;
    }
    let has_room = tally.notes.len() < MAX_TALLIED;
    match tally.notes.entry(key) {
        Entry::Occupied(mut note) => note.get_mut().alerts += alerts,
        Entry::Vacant(vacant) if has_room => {
            let Subject { fingerprint, owner, workload, severity, labels, pods, route, .. } =
                subject();
            let subject = Subject {
                fingerprint,
                owner,
                workload,
                severity,
                labels,
                pods,
                route,
                ..Subject::default()
            };
            let now = Time::now();
            vacant.insert(Note { kind: key.1, subject, first: now, last: now, alerts });
        }
        Entry::Vacant(_) => {}
    }
}

/// An owner, a route's name and an alert name; that route; and a number of alerts.
type Counted<'a> = ((&'a Owner, &'a CompactString, Option<&'a str>), &'a Route, u64);

fn add_alerts(tally: &mut Tally, settings: &Settings, counted: Counted) {
    let (((owner, _, alertname), route, alerts), policy) = (counted, &settings.policy);
    let named = [
        (Dimension::Day, None),
        (Dimension::Model, policy.model(route)),
        (Dimension::Alert, alertname),
    ];
    let named = named
        .map(|(dimension, value)| (dimension, text::clip(value.unwrap_or_default(), 512).into()));
    for mut key in named.into_iter().chain(Dimension::of_lane(policy, owner, &route.name)) {
        if tally.alerts.len() >= MAX_TALLIED
            && key.0 != Dimension::Day
            && !tally.alerts.contains_key(&key)
        {
            key.1 = "(other)".into();
        }
        *tally.alerts.entry(key).or_default() += alerts;
    }
}
