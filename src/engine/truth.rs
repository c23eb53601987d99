//! What is true of an incident's subjects now, beside what a recipient was told.

use super::{
    context::Tx,
    records::{Incident, Recipient, life_key},
};
use crate::{
    policy::{Comparison, Condition, Destination, Life, Told},
    store::Result,
    time::Time,
};

pub struct Truth {
    /// By position. None for a member that has gone on to another incident.
    pub members: Vec<Option<(Condition, Life)>>,
    /// When time alone changes a condition.
    pub changes_at: Option<Time>,
    is_known: bool,
    mails_resolved: bool,
}

impl Truth {
    pub fn of(tx: &mut Tx, incident: &Incident) -> Result<Self> {
        tx.prefetch(incident.members.iter().map(life_key))?;
        let (mut members, mut changes) = (Vec::new(), Vec::new());
        for member in &incident.members {
            let life = tx.get(&life_key(member))?;
            members.push(life.filter(|it| it.last_incident() == Some(incident.id)).map(|life| {
                let (condition, changes_at) = life.condition(tx.policy.quiet(), tx.now);
                changes.extend(changes_at);
                (condition, life)
            }));
        }
        Ok(Self {
            members,
            changes_at: changes.into_iter().min(),
            is_known: incident.recipients.iter().any(Recipient::has_heard),
            mails_resolved: tx.policy.mailboxes.send_resolved,
        })
    }

    /// The recipient's own subjects, each with its position.
    pub fn subjects<'a>(
        &'a self,
        recipient: &'a Recipient,
    ) -> impl Iterator<Item = (usize, Told, Condition, &'a Life)> {
        recipient.subjects.iter().filter_map(|(member, told)| {
            let (condition, life) = self.members.get(*member)?.as_ref()?;
            Some((*member, *told, *condition, life))
        })
    }

    pub fn compare(&self, recipient: &Recipient) -> Comparison {
        let is_mail = matches!(recipient.destination, Destination::Mail(_));
        Comparison {
            subjects: self.subjects(recipient).map(|(_, told, is, _)| (told, is)).collect(),
            unsent: recipient.unsent.first().copied(),
            was_sent_resolved: recipient.was_sent_resolved,
            is_known: self.is_known,
            wants_resolved: self.mails_resolved || !is_mail,
        }
    }
}
