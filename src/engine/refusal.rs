//! What becomes of a message that its destination refuses, or has not taken for three days.
//!
//! It goes to the operators. If they are refused too, the fault is in the set-up: the message is kept, and
//! its first destination and the operators are tried in turn.

use super::{
    context::Tx,
    event::Event,
    outbox,
    records::{Delivery, Trouble, envelope_key},
    storm,
};
use crate::{
    policy::Destination,
    report::{Diversion, Envelope, Message},
    store::Result,
};

/// Whether what `destination` refuses has nowhere else to go.
pub fn is_last_resort(tx: &Tx, destination: &Destination) -> bool {
    tx.policy.redirect_to.is_some() || tx.policy.all_operators().contains(destination)
}

/// Whether what `destination` has refused is tried again. A line in a digest cannot go back to its owner, so no
/// mail becomes one while the fault may be in the set-up.
pub fn must_keep(tx: &mut Tx, destination: &Destination) -> Result<bool> {
    if is_last_resort(tx, destination) {
        return storm::set_doubt(tx, destination, true).map(|()| true);
    }
    match (destination, tx.policy.all_operators().first()) {
        (Destination::Mail(_), Some(operators)) => storm::is_in_doubt(tx, operators),
        _ => Ok(false),
    }
}

/// Hands the messages of a delivery that has ended to the operators, and says what became of them.
pub fn divert(
    tx: &mut Tx,
    delivery: &Delivery,
    messages: &[Message],
    reply: &str,
    is_refused: bool,
) -> Result<String> {
    let refused_by = delivery.destination.clone();
    if is_last_resort(tx, &refused_by) {
        let event = format!("was refused for {refused_by} and given up: {reply}");
        tx.events.push(Event::Undeliverable { delivery: delivery.id, destination: refused_by });
        return Ok(event);
    }
    let diversion = Diversion { meant_for: refused_by.clone(), refusal: Some(reply.into()) };
    let mut may_return = is_refused && matches!(refused_by, Destination::Mail(_));
    let operators = tx.policy.all_operators();
    for to in &operators {
        let place = (delivery.lane.clone(), delivery.threads.clone());
        let to = (to.clone(), Some(diversion.clone()));
        let id = outbox::post_written(tx, to, place, messages.to_vec())?;
        // One that is held may gain other messages.
        if std::mem::take(&mut may_return)
            && let Some(copy) = tx.get(&Delivery::key(id))?.filter(|copy| !copy.held)
        {
            storm::set_doubt(tx, &copy.destination, true)?;
            // It goes on with the age and the back-off of the first, so that going to and fro has an end.
            let (created, attempts) = (delivery.created, delivery.attempts);
            let trouble = Trouble { may_return: true, ..delivery.trouble.clone() };
            tx.put(Delivery::key(id), &Delivery { created, attempts, trouble, ..copy })?;
        }
    }
    let operators: Vec<_> = operators.iter().map(ToString::to_string).collect();
    Ok(format!(
        "was refused for {refused_by} and goes to {} instead: {reply}",
        operators.join(", ")
    ))
}

/// Turns a copy that the operators were refused back to its first destination, if it has one.
pub fn turn_back(tx: &mut Tx, delivery: &mut Delivery) -> Result<()> {
    let key = envelope_key(delivery.id);
    if std::mem::take(&mut delivery.trouble.may_return)
        && let Some(envelope) = tx.get(&key)?
        && let Some(Diversion { meant_for, .. }) = envelope.diversion.clone()
    {
        delivery.destination = meant_for.clone();
        tx.put(key, &Envelope { destination: meant_for, diversion: None, ..envelope })?;
        outbox::extend_threads(tx, delivery, &delivery.threads)?;
    }
    Ok(())
}
