//! Queues deliveries, holding notices and follow-ups to their recipient's allowance and digesting those that wait.

use super::{
    context::Tx,
    records::{
        Composed, Delivery, DeliveryTurn, Digest, Findings, Investigation, LaneName, Recipient,
        Rendered, Thread, allowance_key, envelope_key, next,
    },
};
use crate::{
    alert::{Fingerprint, Severity},
    policy::Destination,
    report::{Diversion, Envelope, Message, MessageKind},
    store::{Key, Result},
};

/// Past this many subjects, another digest is started.
const DIGEST_SUBJECTS: usize = 200;
/// As many as one Slack message has room for.
const SLACK_DIGEST_SUBJECTS: usize = 25;

/// How many subjects one delivery to `destination` takes.
pub fn room(destination: &Destination) -> usize {
    if matches!(destination, Destination::Slack(_)) {
        SLACK_DIGEST_SUBJECTS
    } else {
        DIGEST_SUBJECTS
    }
}

/// Critical first; good news last.
pub fn priority(is_good: bool, is_critical: bool) -> u8 {
    if is_good { 2 } else { (!is_critical).into() }
}

/// A delivery before it has an id.
struct NewDelivery {
    destination: Destination,
    diversion: Option<Diversion>,
    lane: LaneName,
    threads: Vec<u64>,
    messages: Vec<Message>,
    drafts: Vec<(u64, Destination)>,
    /// It holds no report, so it counts against its recipient's allowance.
    is_limited: bool,
    priority: u8,
}

pub fn tell(
    tx: &mut Tx,
    about: &Investigation,
    audience: &[Destination],
    message: &Message,
) -> Result<()> {
    audience.iter().try_for_each(|destination| {
        let place = (about.lane.clone(), vec![about.incident]);
        post_written(tx, (destination.clone(), None), place, vec![message.clone()]).map(drop)
    })
}

/// Sends `default_to` what a run found that its owner does not get.
pub fn tell_operators(tx: &mut Tx, about: &Investigation, findings: &Findings) -> Result<()> {
    tell(tx, about, &tx.policy.all_operators(), &about.operators_message(findings, tx.now))
}

/// For messages that are already written. Returns the id of the delivery that carries them.
pub fn post_written(
    tx: &mut Tx,
    (destination, diversion): (Destination, Option<Diversion>),
    (lane, threads): (LaneName, Vec<u64>),
    messages: Vec<Message>,
) -> Result<u64> {
    let is_limited = messages.iter().all(|message| message.report.is_none());
    let is_good = messages.iter().all(|message| message.kind == MessageKind::Resolved);
    let mut subjects = messages.iter().flat_map(|message| &message.subjects);
    let priority = priority(is_good, subjects.any(|it| it.severity == Severity::Critical));
    let drafts = Vec::new();
    let new = NewDelivery {
        destination,
        diversion,
        lane,
        threads,
        messages,
        drafts,
        is_limited,
        priority,
    };
    post(tx, new)
}

/// The delivery that will carry a recipient's next message of an incident.
fn carrier(tx: &mut Tx, incident: u64, recipient: &Recipient) -> Result<Option<Delivery>> {
    let delivery = recipient.delivery.map(|id| tx.get(&Delivery::key(id))).transpose()?.flatten();
    let draft = (incident, recipient.destination.clone());
    Ok(delivery.filter(|delivery| delivery.drafts.contains(&draft)))
}

/// Has a delivery wait for a recipient that is due a message. The message is written when that is sent.
pub fn draft(
    tx: &mut Tx,
    (incident, lane): (u64, &LaneName),
    recipient: &mut Recipient,
    is_report: bool,
    priority: u8,
) -> Result<()> {
    match carrier(tx, incident, recipient)? {
        Some(held) if held.held && is_report => withdraw(tx, incident, recipient)?,
        Some(slow) if slow.priority > priority && tx.take(slow.place())?.is_some() => {
            return schedule(tx, &Delivery { priority, ..slow });
        }
        Some(_) => return Ok(()),
        None => {}
    }
    let new = NewDelivery {
        destination: recipient.destination.clone(),
        diversion: None,
        lane: lane.clone(),
        threads: vec![incident],
        messages: Vec::new(),
        drafts: vec![(incident, recipient.destination.clone())],
        is_limited: !is_report,
        priority,
    };
    recipient.delivery = Some(post(tx, new)?);
    Ok(())
}

/// Takes back a recipient's next message, unless its destination may have received it.
pub fn withdraw(tx: &mut Tx, incident: u64, recipient: &mut Recipient) -> Result<()> {
    if let Some(mut delivery) = carrier(tx, incident, recipient)? {
        if tx.get(&Composed::key(delivery.id))?.is_some() {
            return Ok(());
        }
        delivery.drafts.retain(|(id, to)| (*id, to) != (incident, &recipient.destination));
        let envelope = tx.get(&envelope_key(delivery.id))?;
        if delivery.drafts.is_empty() && envelope.as_ref().is_none_or(|it| it.messages.is_empty()) {
            envelope.iter().try_for_each(|envelope| close_digest(tx, &delivery, envelope))?;
            remove(tx, &delivery);
        } else {
            tx.put(Delivery::key(delivery.id), &delivery)?;
        }
    }
    recipient.delivery = None;
    Ok(())
}

/// Returns the id of the delivery that carries it.
fn post(tx: &mut Tx, mut new: NewDelivery) -> Result<u64> {
    if let Some(trial) = tx.policy.redirection(&new.destination) {
        let meant_for = std::mem::replace(&mut new.destination, trial);
        new.diversion.get_or_insert(Diversion { meant_for, refusal: None });
    }
    let now = tx.now;
    let digest_key = digest_key(&new.destination, new.diversion.as_ref(), &new.lane);
    let after = predecessors(tx, &new)?;
    let mut held_until = None;
    if new.is_limited {
        if let Some(id) = join_digest(tx, &digest_key, &mut new, &after)? {
            return Ok(id);
        }
        held_until = tx.update(allowance_key(&new.destination), |it| it.take(now))?.err();
    }

    let NewDelivery { destination, diversion, lane, threads, messages, drafts, priority, .. } = new;
    let id = next(&mut tx.counters.last_delivery);
    // Unique among relays that share a sender address, and across a store that was started anew.
    let salt = Fingerprint::of([&*destination.to_string(), &lane.id().to_string()]);
    let key = format!("{:x}.{id:x}.{}", now.0, hex::encode(&salt.0[..4]));
    let delivery = Delivery {
        id,
        created: now,
        destination: destination.clone(),
        lane,
        threads,
        priority,
        due: held_until.unwrap_or(now),
        attempts: 0,
        held: held_until.is_some(),
        after,
        drafts,
        trouble: Default::default(),
    };
    if delivery.held {
        tx.put(digest_key, &Digest(id))?;
    }
    tx.counters.deliveries += 1;
    tx.put(envelope_key(id), &Envelope { key, created: now, destination, diversion, messages })?;
    extend_threads(tx, &delivery, &delivery.threads)?;
    schedule(tx, &delivery).map(|()| id)
}

pub fn remove(tx: &mut Tx, delivery: &Delivery) {
    tx.delete(delivery.place());
    tx.delete(Delivery::key(delivery.id));
    tx.delete(envelope_key(delivery.id));
    tx.delete(Composed::key(delivery.id));
    tx.delete(Rendered::key(delivery.id));
    tx.counters.deliveries = tx.counters.deliveries.saturating_sub(1);
}

/// No further notice joins it.
pub fn close_digest(tx: &mut Tx, delivery: &Delivery, envelope: &Envelope) -> Result<()> {
    let key = digest_key(&delivery.destination, envelope.diversion.as_ref(), &delivery.lane);
    if delivery.held && tx.get(&key)?.is_some_and(|Digest(open)| open == delivery.id) {
        tx.delete(key);
    }
    Ok(())
}

/// Saves a delivery and gives it its place in its channel.
pub fn schedule(tx: &mut Tx, delivery: &Delivery) -> Result<()> {
    let Delivery { id, priority, due, .. } = *delivery;
    tx.changes.wake.deliver = true;
    tx.put(
        delivery.place(),
        &DeliveryTurn {
            delivery: id,
            destination: delivery.destination.clone(),
            priority,
            at: due,
        },
    )?;
    tx.put(Delivery::key(id), delivery)
}

fn digest_key(
    destination: &Destination,
    diversion: Option<&Diversion>,
    lane: &LaneName,
) -> Key<Digest> {
    let meant_for = diversion.map(|diversion| diversion.meant_for.to_string()).unwrap_or_default();
    Key::all().hash(lane.id().short()).text(&destination.to_string()).text(&meant_for)
}

/// The waiting deliveries that come last in its threads. No report waits behind the limit on notices.
fn predecessors(tx: &mut Tx, new: &NewDelivery) -> Result<Vec<u64>> {
    let mut found = Vec::new();
    for thread in &new.threads {
        if let Some(Thread { last: Some(last), .. }) =
            tx.get(&Thread::key(*thread, &new.destination))?
            && tx.get(&Delivery::key(last))?.is_some_and(|last| new.is_limited || !last.held)
        {
            found.push(last);
        }
    }
    Ok(found)
}

fn join_digest(
    tx: &mut Tx,
    key: &Key<Digest>,
    new: &mut NewDelivery,
    after: &[u64],
) -> Result<Option<u64>> {
    let Some(Digest(id)) = tx.get(key)? else { return Ok(None) };
    let (Some(mut digest), Some(mut envelope)) =
        (tx.get(&Delivery::key(id))?, tx.get(&envelope_key(id))?)
    else {
        return Ok(None);
    };
    let written = envelope.messages.iter().chain(&new.messages).map(|it| it.subjects.len());
    let subjects = written.sum::<usize>() + digest.drafts.len() + new.drafts.len();
    if !digest.held || subjects > room(&new.destination) || after.iter().any(|it| *it > id) {
        return Ok(None);
    }
    extend_threads(tx, &digest, &new.threads)?;
    tx.delete(digest.place());
    if !new.messages.is_empty() {
        envelope.messages.append(&mut new.messages);
        tx.put(envelope_key(id), &envelope)?;
    }
    digest.drafts.append(&mut new.drafts);
    digest.threads.append(&mut new.threads);
    digest.threads.sort_unstable();
    digest.threads.dedup();
    digest.after.extend(after.iter().filter(|earlier| **earlier != id));
    digest.priority = digest.priority.min(new.priority);
    schedule(tx, &digest).map(|()| Some(id))
}

pub fn extend_threads(tx: &mut Tx, delivery: &Delivery, threads: &[u64]) -> Result<()> {
    let now = tx.now;
    threads.iter().try_for_each(|thread| {
        tx.update(Thread::key(*thread, &delivery.destination), |thread| {
            (thread.last, thread.used) = (Some(delivery.id), now);
        })
    })
}
