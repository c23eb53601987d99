//! Claims and settles deliveries.

use std::time::Duration;

use super::{
    context::Tx,
    event::Event,
    lease::{LEASE, has_come},
    outbox::{self, Letter},
    record,
    records::{
        Channel, Delivery, DeliveryLease, DeliveryTurn, Digest, Rendered, Thread, allowance_key,
        envelope_key,
    },
};
use crate::{
    policy::{Destination, MAX_DELIVERY_DELAY, retry_at},
    report::{Anchor, Diversion, Envelope, Sent},
    store::{Key, Result},
    time::Time,
};

/// Keeps one claim short when many deliveries turn out to have to wait.
const MAX_DEFERRED: usize = 200;

#[derive(Clone, Debug)]
pub struct Attempt {
    pub delivery: u64,
    /// Tells this claim from a later one on the same delivery.
    pub number: u32,
    pub envelope: Envelope,
    pub thread: Option<Anchor>,
    /// The content, if an earlier attempt has rendered it.
    pub frozen: Option<String>,
}

/// The first delivery of each priority in each channel, and how long until it is due.
pub fn upcoming(tx: &mut Tx) -> Result<Vec<(Destination, Duration)>> {
    let (all, mut upcoming) = (Key::<DeliveryTurn>::all(), Vec::new());
    let mut from = all.clone();
    while let Some((_, due)) = tx.first_from(&all, &from)? {
        from = DeliveryTurn::range(&Channel::of(&due.destination)).byte(due.priority).end();
        let wait = if has_come(due.at, tx.now, MAX_DELIVERY_DELAY) {
            Duration::ZERO
        } else {
            due.at.since(tx.now)
        };
        upcoming.push((due.destination, wait));
    }
    Ok(upcoming)
}

/// Puts back the chosen deliveries that are being sent: their sender has crashed or stalled.
pub fn end_leases(tx: &mut Tx, is_over: impl Fn(&DeliveryLease) -> bool) -> Result<()> {
    for DeliveryLease { delivery: id, .. } in tx.list(&Key::all())?.into_iter().filter(&is_over) {
        if let Some(delivery) = tx.get(&Delivery::key(id))? {
            tx.delete(DeliveryLease::key(id));
            outbox::schedule(tx, &Delivery { due: tx.now, ..delivery })?;
        }
    }
    Ok(())
}

pub fn claim(tx: &mut Tx, channel: &Channel) -> Result<Option<Attempt>> {
    let range = DeliveryTurn::range(channel);
    let mut from = range.clone();
    for _ in 0..MAX_DEFERRED {
        let Some((key, due)) = tx.first_from(&range, &from)? else { break };
        if !has_come(due.at, tx.now, MAX_DELIVERY_DELAY) {
            from = range.clone().byte(due.priority).end();
            continue;
        }
        tx.delete(key);
        if let Some(delivery) = tx.get(&Delivery::key(due.delivery))?
            && let Some(attempt) = start(tx, delivery)?
        {
            return Ok(Some(attempt));
        }
    }
    Ok(None)
}

fn start(tx: &mut Tx, mut delivery: Delivery) -> Result<Option<Attempt>> {
    let id = delivery.id;
    if let Some(due) = must_wait(tx, &delivery)? {
        return outbox::schedule(tx, &Delivery { due, ..delivery }).map(|()| None);
    }
    let Some(envelope) = tx.get(&envelope_key(id))? else { return Ok(None) };
    if std::mem::take(&mut delivery.held) {
        let key =
            outbox::digest_key(&delivery.destination, envelope.diversion.as_ref(), &delivery.lane);
        if tx.get(&key)?.is_some_and(|Digest(open)| open == id) {
            tx.delete(key);
        }
    }
    // `redirect_to` was set after it was queued.
    if tx.policy.redirection(&delivery.destination).is_some() {
        remove(tx, id);
        let Envelope { destination, diversion, messages, .. } = envelope;
        let letter = Letter {
            destination,
            diversion,
            lane: delivery.lane,
            threads: delivery.threads,
            messages,
        };
        return outbox::post(tx, letter).map(|()| None);
    }
    delivery.attempts += 1;
    tx.put(Delivery::key(id), &delivery)?;
    tx.put(
        DeliveryLease::key(id),
        &DeliveryLease { delivery: id, attempt: delivery.attempts, expires: tx.now + LEASE },
    )?;
    let frozen = tx.get(&Rendered::key(id))?.map(|Rendered(content)| content);
    // Read after `must_wait`: the message that it follows may have been accepted in between.
    let thread = match delivery.threads[..] {
        [thread] => tx.get(&Thread::key(thread, &delivery.destination))?,
        _ => None,
    };
    let thread = thread.and_then(|thread| anchor_for(thread, &envelope));
    Ok(Some(Attempt { delivery: id, number: delivery.attempts, envelope, thread, frozen }))
}

fn anchor_for(thread: Thread, envelope: &Envelope) -> Option<Anchor> {
    let has_report = envelope.messages.iter().any(|message| message.report.is_some());
    thread.anchor.filter(|_| !(thread.began_in_digest && has_report))
}

/// Until when, if a message that it follows has not gone yet or its recipient's allowance is used up.
fn must_wait(tx: &mut Tx, delivery: &Delivery) -> Result<Option<Time>> {
    let now = tx.now;
    for earlier in &delivery.after {
        if let Some(earlier) = tx.get(&Delivery::key(*earlier))? {
            let pause = Duration::from_millis(250);
            return Ok(Some((earlier.due.max(now) + pause).min(now + MAX_DELIVERY_DELAY)));
        }
    }
    match delivery.held {
        true => {
            tx.update(allowance_key(&delivery.destination), |allowance| allowance.take(now).err())
        }
        false => Ok(None),
    }
}

/// False if the lease is lost.
pub fn renew(tx: &mut Tx, id: u64, attempt: u32) -> Result<bool> {
    let Some(lease) = tx.get(&DeliveryLease::key(id))?.filter(|lease| lease.attempt == attempt)
    else {
        return Ok(false);
    };
    tx.put(DeliveryLease::key(id), &DeliveryLease { expires: tx.now + LEASE, ..lease })?;
    Ok(true)
}

/// Records how an attempt with `content` ended.
pub fn settle(tx: &mut Tx, attempt: &Attempt, content: String, sent: Sent) -> Result<()> {
    let id = attempt.delivery;
    let Some(delivery) = tx.get(&Delivery::key(id))? else { return Ok(()) };
    let is_holder =
        tx.get(&DeliveryLease::key(id))?.is_some_and(|lease| lease.attempt == attempt.number);
    // A sender that lost its lease may still say that the message arrived: that spares a duplicate.
    if !is_holder && !matches!(sent, Sent::Accepted { .. }) {
        return Ok(());
    }
    tx.delete(DeliveryLease::key(id));
    tx.delete(delivery.place());
    let destination = delivery.destination.clone();
    let sent = match sent {
        Sent::Unconfirmed { reply } => Sent::Retry { reply, after: None },
        sent => sent,
    };
    let (outcome, event) = match sent {
        Sent::Accepted { anchor } => {
            for thread in &delivery.threads {
                tx.update(Thread::key(*thread, &destination), |thread| {
                    if anchor_for(thread.clone(), &attempt.envelope).is_none() {
                        thread.anchor = anchor.clone();
                        thread.began_in_digest = delivery.threads.len() > 1;
                    }
                })?;
            }
            remove(tx, id);
            ("sent", format!("was delivered to {destination}."))
        }
        Sent::Retry { reply, after } => {
            match retry_at(delivery.created, delivery.attempts, after, tx.now) {
                Some(due) => {
                    if attempt.frozen.is_none() {
                        tx.put(Rendered::key(id), &Rendered(content))?;
                    }
                    outbox::schedule(tx, &Delivery { due, ..delivery })?;
                    ("retried", format!("to {destination} will be tried again: {reply}"))
                }
                None => ("refused", divert(tx, delivery, &attempt.envelope, reply)?),
            }
        }
        Sent::Refused { reply } | Sent::Unconfirmed { reply } => {
            ("refused", divert(tx, delivery, &attempt.envelope, reply)?)
        }
    };
    for message in &attempt.envelope.messages {
        record::event(
            tx,
            Some(message.investigation),
            &format!("The {} message {event}", message.kind),
        )?;
    }
    tx.events.push(Event::Attempted { delivery: id, destination, outcome });
    Ok(())
}

/// Sends what its destination will not take to `default_to`, and says what became of it.
fn divert(tx: &mut Tx, delivery: Delivery, envelope: &Envelope, reply: String) -> Result<String> {
    remove(tx, delivery.id);
    let (refused_by, operators) = (delivery.destination, tx.policy.operators());
    if refused_by == operators || tx.policy.redirect_to.is_some() {
        tx.events
            .push(Event::Undeliverable { delivery: delivery.id, destination: refused_by.clone() });
        return Ok(format!("was refused for {refused_by} and given up: {reply}"));
    }
    let event = format!("was refused for {refused_by} and goes to {operators} instead: {reply}");
    let diversion = Some(Diversion { meant_for: refused_by, refusal: Some(reply) });
    let messages = envelope.messages.clone();
    outbox::post(
        tx,
        Letter {
            destination: operators,
            diversion,
            lane: delivery.lane,
            threads: delivery.threads,
            messages,
        },
    )?;
    Ok(event)
}

fn remove(tx: &mut Tx, id: u64) {
    tx.delete(Delivery::key(id));
    tx.delete(envelope_key(id));
    tx.delete(Rendered::key(id));
    tx.counters.deliveries = tx.counters.deliveries.saturating_sub(1);
}
