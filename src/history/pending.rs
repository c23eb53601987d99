//! Work that has not ended: queued and running subjects, and deliveries that wait.
//!
//! None of these is indexed by name, so in a storm only so many are looked at, and the answer says so.

use std::collections::BTreeSet;

use super::{
    reader::{History, Pager},
    search::Search,
    timeline::Moment,
};
use crate::{
    engine::records::{
        Delivery, DeliveryLease, Entry, Followers, Investigation, Lane, Lease, Leased, Waiting,
        envelope_key,
    },
    store::{Key, Order, Result},
    time::Time,
};

const ENTRIES_A_READ: usize = 20;
const RECORDS_A_READ: usize = 1000;
const MAX_QUEUED: usize = 5000;
const MAX_LANES: usize = 10_000;
/// Each costs a scan of its own; more than these are read together with the others.
const MAX_CHOSEN_LANES: usize = 20;
const MAX_DELIVERIES: usize = 10_000;
const MAX_ENVELOPES: usize = 200;

impl History {
    /// The queue's entries that `search` finds, some of which may be stale, and whether those are all.
    pub(super) async fn queued(&self, search: &Search) -> Result<(Vec<Waiting>, bool)> {
        let followers = self.0.read(|tx| tx.list(&Key::<Followers>::all())).await?;
        let followers = followers.into_iter().flat_map(|Followers(subjects)| subjects);
        let mut found: Vec<_> = followers.filter(|it| search.finds(&it.subject)).collect();
        let mut seen = 0;
        for range in self.queue_ranges(search).await? {
            let mut entries = Pager::under(range, ENTRIES_A_READ);
            while entries.has_more() {
                if seen >= MAX_QUEUED {
                    return Ok((found, false));
                }
                for Entry(subjects) in entries.next(self).await?.unwrap_or_default() {
                    seen += subjects.len();
                    found.extend(subjects.into_iter().filter(|it| search.finds(&it.subject)));
                }
            }
        }
        Ok((found, true))
    }

    async fn queue_ranges(&self, search: &Search) -> Result<Vec<Key<Entry>>> {
        let (mut lanes, mut ranges) = (Pager::<Lane>::under(Key::all(), RECORDS_A_READ), vec![]);
        for _ in 0..MAX_LANES / RECORDS_A_READ {
            let page = lanes.next(self).await?.unwrap_or_default();
            let chosen = page.iter().filter(|lane| search.may_find_in(&lane.name.owner));
            ranges.extend(chosen.map(|lane| Key::all().hash(lane.name.id().short())));
            if ranges.len() > MAX_CHOSEN_LANES {
                break;
            } else if !lanes.has_more() {
                return Ok(ranges);
            }
        }
        Ok(vec![Key::all()])
    }

    /// There are no more than `holmes.concurrency` runs and a few notices.
    pub(super) async fn leases(&self) -> Result<Vec<(Lease, Vec<Waiting>)>> {
        self.0
            .read(|tx| {
                let leases = tx.list(&Key::<Lease>::all())?.into_iter();
                let with_subjects = |lease: Lease| {
                    let Leased(subjects) = tx.get(&Leased::key(lease.id))?.unwrap_or_default();
                    Ok((lease, subjects))
                };
                leases.map(with_subjects).collect()
            })
            .await
    }

    /// Each message of their incidents that has not gone yet, by incident, and whether those are all.
    pub(super) async fn waiting_deliveries(
        &self,
        investigations: &[&Investigation],
    ) -> Result<(Vec<(u64, Moment)>, bool)> {
        let threads: BTreeSet<_> = investigations.iter().map(|it| it.incident).collect();
        let all = Key::<Delivery>::all();
        let mut pager = Pager::new(all.clone(), all.end(), Order::Descending, RECORDS_A_READ);
        let mut deliveries = Vec::new();
        for _ in 0..MAX_DELIVERIES / RECORDS_A_READ {
            let page = pager.next(self).await?.into_iter().flatten();
            deliveries.extend(page.filter(|it| it.threads.iter().any(|id| threads.contains(id))));
        }
        let is_all = !pager.has_more() && deliveries.len() <= MAX_ENVELOPES;
        deliveries.truncate(MAX_ENVELOPES);
        let envelopes = self.get_all(deliveries.iter().map(|it| envelope_key(it.id)).collect());
        let (envelopes, now, mut moments) = (envelopes.await?, self.now().await?, Vec::new());
        let leases = self.get_all(deliveries.iter().map(|it| DeliveryLease::key(it.id)).collect());
        for ((delivery, envelope), lease) in
            deliveries.iter().zip(envelopes).zip(leases.await?).rev()
        {
            let (kind, state) = state(delivery, lease.is_some(), now);
            let messages = envelope.into_iter().flat_map(|envelope| envelope.messages);
            let to = &delivery.destination;
            for message in messages {
                if let Some(known) = investigations.iter().find(|it| it.id == message.investigation)
                {
                    let text = format!("The {} message to {to} {state}.", message.kind);
                    moments.push((known.incident, Moment::new(now, kind, Some(known.id), text)));
                }
            }
            for (incident, _) in delivery.drafts.iter().filter(|(id, _)| threads.contains(id)) {
                let text = format!("The next message to {to} {state}.");
                moments.push((*incident, Moment::new(now, kind, Some(*incident), text)));
            }
        }
        Ok((moments, is_all))
    }
}

fn state(delivery: &Delivery, is_being_sent: bool, now: Time) -> (&'static str, String) {
    let due = delivery.due.max(now);
    match delivery.attempts {
        _ if is_being_sent => ("waiting", "is being sent".into()),
        _ if delivery.held => {
            ("held", format!("is held by the rate limit on notices, until {due} or later"))
        }
        0 => ("waiting", "waits for its turn".into()),
        attempt if due == now => ("waiting", format!("waits for attempt {}", attempt + 1)),
        attempt => ("waiting", format!("waits for attempt {}, at {due}", attempt + 1)),
    }
}
