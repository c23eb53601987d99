//! Queues deliveries, holding notices and follow-ups to their recipient's allowance and digesting those that wait.

use super::{
    context::Tx,
    records::{
        Delivery, DeliveryTurn, Digest, Findings, Investigation, LaneName, Thread, allowance_key,
        envelope_key, next,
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

/// A delivery before it has an id.
pub struct Letter {
    pub destination: Destination,
    pub diversion: Option<Diversion>,
    pub lane: LaneName,
    pub threads: Vec<u64>,
    pub messages: Vec<Message>,
}

pub fn tell(
    tx: &mut Tx,
    about: &Investigation,
    audience: &[Destination],
    message: &Message,
) -> Result<()> {
    audience.iter().cloned().try_for_each(|destination| {
        let (lane, threads, messages) =
            (about.lane.clone(), vec![about.thread], vec![message.clone()]);
        post(tx, Letter { destination, diversion: None, lane, threads, messages })
    })
}

/// Sends `default_to` what a run that breached its scope found.
pub fn tell_operators(tx: &mut Tx, about: &Investigation, findings: &Findings) -> Result<()> {
    let message = Message { withheld: true, ..about.whole_message(findings, tx.now) };
    tell(tx, about, &[tx.policy.operators()], &message)
}

pub fn post(tx: &mut Tx, mut letter: Letter) -> Result<()> {
    if let Some(trial) = tx.policy.redirection(&letter.destination) {
        let meant_for = std::mem::replace(&mut letter.destination, trial);
        letter.diversion.get_or_insert(Diversion { meant_for, refusal: None });
    }
    let now = tx.now;
    let is_limited = letter.messages.iter().all(|message| message.report.is_none());
    let digest_key = digest_key(&letter.destination, letter.diversion.as_ref(), &letter.lane);
    let after = predecessors(tx, &letter, is_limited)?;
    if is_limited && join_digest(tx, &digest_key, &mut letter, &after)? {
        return Ok(());
    }
    let held_until = match is_limited {
        true => {
            tx.update(allowance_key(&letter.destination), |allowance| allowance.take(now))?.err()
        }
        false => None,
    };

    let Letter { destination, diversion, lane, threads, messages } = letter;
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
        priority: priority(&messages),
        due: held_until.unwrap_or(now),
        attempts: 0,
        held: held_until.is_some(),
        after,
    };
    if delivery.held {
        tx.put(digest_key, &Digest(id))?;
    }
    tx.counters.deliveries += 1;
    tx.put(envelope_key(id), &Envelope { key, created: now, destination, diversion, messages })?;
    extend_threads(tx, &delivery, &delivery.threads)?;
    schedule(tx, &delivery)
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

pub fn digest_key(
    destination: &Destination,
    diversion: Option<&Diversion>,
    lane: &LaneName,
) -> Key<Digest> {
    let meant_for = diversion.map(|diversion| diversion.meant_for.to_string()).unwrap_or_default();
    Key::all().hash(lane.id().short()).text(&destination.to_string()).text(&meant_for)
}

/// The waiting deliveries that come last in a letter's threads. No report waits behind the limit on notices.
fn predecessors(tx: &mut Tx, letter: &Letter, is_limited: bool) -> Result<Vec<u64>> {
    let mut found = Vec::new();
    for thread in &letter.threads {
        if let Some(Thread { last: Some(last), .. }) =
            tx.get(&Thread::key(*thread, &letter.destination))?
            && tx.get(&Delivery::key(last))?.is_some_and(|last| is_limited || !last.held)
        {
            found.push(last);
        }
    }
    Ok(found)
}

fn join_digest(tx: &mut Tx, key: &Key<Digest>, letter: &mut Letter, after: &[u64]) -> Result<bool> {
    let Some(Digest(id)) = tx.get(key)? else { return Ok(false) };
    let (Some(mut digest), Some(mut envelope)) =
        (tx.get(&Delivery::key(id))?, tx.get(&envelope_key(id))?)
    else {
        return Ok(false);
    };
    let subjects: usize = envelope
        .messages
        .iter()
        .chain(&letter.messages)
        .map(|message| message.subjects.len())
        .sum();
    let is_slack = matches!(letter.destination, Destination::Slack(_));
    let room = if is_slack { SLACK_DIGEST_SUBJECTS } else { DIGEST_SUBJECTS };
    if !digest.held || subjects > room || after.iter().any(|earlier| *earlier > id) {
        return Ok(false);
    }
    extend_threads(tx, &digest, &letter.threads)?;
    tx.delete(digest.place());
    envelope.messages.append(&mut letter.messages);
    digest.threads.append(&mut letter.threads);
    digest.threads.sort_unstable();
    digest.threads.dedup();
    digest.after.extend(after.iter().filter(|earlier| **earlier != id));
    digest.priority = priority(&envelope.messages);
    tx.put(envelope_key(id), &envelope)?;
    schedule(tx, &digest)?;
    Ok(true)
}

fn extend_threads(tx: &mut Tx, delivery: &Delivery, threads: &[u64]) -> Result<()> {
    let now = tx.now;
    threads.iter().try_for_each(|thread| {
        tx.update(Thread::key(*thread, &delivery.destination), |thread| {
            (thread.last, thread.used) = (Some(delivery.id), now);
        })
    })
}

/// Critical first; good news last.
fn priority(messages: &[Message]) -> u8 {
    let of = |message: &Message| match message.kind {
        MessageKind::Resolved => 2,
        _ => u8::from(message.subjects.iter().all(|subject| subject.severity < Severity::Critical)),
    };
    messages.iter().map(of).min().unwrap_or_default()
}
