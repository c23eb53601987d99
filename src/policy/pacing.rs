//! When a delivery is tried: the retry schedule, the rate limit on notices and follow-ups, and the
//! operators' digests.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::Tenant;
use crate::time::{DAY, MINUTE, Time, backoff};

const MAX_BACKOFF: Duration = Duration::from_mins(5);
/// No delivery is ever scheduled further ahead, whatever `Retry-After` says.
pub const MAX_DELIVERY_DELAY: Duration = Duration::from_mins(15);
/// Long enough for a weekend with a wrong password.
const RETRY_FOR: Duration = DAY.saturating_mul(3);
/// A day of retries, so that neither downtime nor a clock set forward gives a delivery up.
const MIN_ATTEMPTS: u32 = 288;
const NOTICE_BURST: u32 = 5;
/// How long a turn is kept free for another tenant, whose delivery may have been withdrawn.
const TURN_KEPT_FOR: Duration = Duration::from_secs(10);
const MAX_SERVED: usize = 500;

const SINGLES: usize = 10;
const SINGLES_WITHIN: Duration = Duration::from_mins(10);
/// After this many digests of one storm, those with nothing critical come less often.
const QUICK_DIGESTS: u32 = 10;
const SLOW_DIGEST_GAP: Duration = Duration::from_mins(5);
/// How many messages one of the operators' digests takes.
pub const DIGEST_LINES: usize = 500;
const TENANT_LINES: usize = 100;

/// When to try again after the `attempts`th failure; none to give up.
pub fn retry_at(created: Time, attempts: u32, asked: Option<Duration>, now: Time) -> Option<Time> {
    let backoff = backoff(attempts).min(MAX_BACKOFF);
    let delay =
        asked.map_or(backoff, |asked| asked.clamp(Duration::from_secs(1), MAX_DELIVERY_DELAY));
    (now.since(created) < RETRY_FOR || attempts < MIN_ATTEMPTS).then(|| now + delay)
}

/// One recipient's allowance of notices and follow-ups: five at once, then one a minute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    /// When all five are available again.
    pub full_at: Time,
    /// The tenants that have had a turn in this round, each with the priority that it went at.
    #[serde(default)]
    served: Vec<(Tenant, u8)>,
    /// The first priority at which one waits that is not among them.
    #[serde(default)]
    awaited: Option<u8>,
    /// The last turn was not its tenant's first of the round.
    #[serde(default)]
    was_repeat: bool,
    #[serde(default)]
    kept_until: Option<Time>,
}

impl Allowance {
    /// Uses one up, or says when to ask again. Tenants that share the recipient take turns. One that is more
    /// urgent than those who wait may go twice, but gets no more than every other turn.
    pub fn take(&mut self, tenant: Tenant, priority: u8, now: Time) -> Result<(), Time> {
        if self.full_at <= now {
            *self = Self::default();
        }
        self.full_at = self.full_at.clamp(now, now + MINUTE * NOTICE_BURST);
        let available_at = self.full_at.before(MINUTE * (NOTICE_BURST - 1));
        let turn = (tenant, priority);
        let is_repeat = self.served.contains(&turn);
        if available_at > now {
            if !is_repeat {
                self.awaited = Some(self.awaited.unwrap_or(priority).min(priority));
            }
            return Err(available_at);
        }
        match self.awaited.filter(|_| is_repeat) {
            Some(awaited) if awaited <= priority || self.was_repeat => {
                let kept_until = *self.kept_until.get_or_insert(now + TURN_KEPT_FOR);
                if !kept_until.is_due(now, TURN_KEPT_FOR) {
                    return Err(kept_until);
                }
                self.served.clear();
            }
            None if is_repeat || self.served.len() >= MAX_SERVED => self.served.clear(),
            _ => {}
        }
        self.served.extend((!self.served.contains(&turn)).then_some(turn));
        // Whoever still waits asks again at once.
        (self.awaited, self.was_repeat, self.kept_until) = (None, is_repeat, None);
        self.full_at = self.full_at + MINUTE;
        Ok(())
    }
}

/// An operators' inbox: ten messages singly in any ten minutes, then one digest a minute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inbox {
    /// When its last ten messages came. Those in digests count, so that a storm gets no further singles.
    recent: Vec<Time>,
    pub last_mail: Time,
    last_storm: Option<Time>,
    /// A mail has been refused since this inbox last took one, so the server may be refusing all.
    pub is_doubted: bool,
    /// Since its last single.
    pub digests: u32,
    /// How many messages each tenant has in the next digest.
    lines: BTreeMap<Tenant, usize>,
}

impl Inbox {
    /// Counts a message, and says whether it is a mail of its own.
    pub fn takes_singly(&mut self, is_good_news: bool, now: Time) -> bool {
        self.recent.retain(|at| *at <= now && now.since(*at) < SINGLES_WITHIN);
        let is_storm = self.recent.len() >= SINGLES;
        self.recent.drain(..usize::from(is_storm));
        self.recent.push(now);
        self.last_storm = is_storm.then_some(now).or(self.last_storm);
        // A storm ends in as many resolutions, and the first ten of them are no more urgent than the rest.
        let is_aftermath = is_good_news && self.last_storm.is_some_and(|at| now.since(at) < DAY);
        let is_single = !is_storm && !is_aftermath;
        if is_single {
            (self.last_mail, self.digests) = (now, 0);
        }
        is_single
    }

    /// Takes a place in the next digest. Half of them are for critical messages, and no tenant gets them all.
    pub fn takes_line(&mut self, tenant: Tenant, is_critical: bool) -> bool {
        let room = if is_critical { DIGEST_LINES } else { DIGEST_LINES / 2 };
        let has_room = self.lines.values().sum::<usize>() < room
            && self.lines.get(&tenant).is_none_or(|lines| *lines < TENANT_LINES);
        if has_room {
            *self.lines.entry(tenant).or_default() += 1;
        }
        has_room
    }

    pub fn begin_digest(&mut self) {
        self.lines.clear();
    }

    pub fn next_digest(&mut self, is_critical: bool, now: Time) -> Time {
        self.last_mail = self.last_mail.min(now);
        let is_quick = is_critical || self.digests < QUICK_DIGESTS;
        (self.last_mail + if is_quick { MINUTE } else { SLOW_DIGEST_GAP }).max(now)
    }

    pub fn count_digest(&mut self, now: Time) {
        (self.last_mail, self.digests) = (now, self.digests.saturating_add(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1_800_000_000_000);

    fn tenant(name: &str) -> Tenant {
        Tenant(Some(name.into()))
    }

    #[test]
    fn five_notices_go_at_once_and_then_one_a_minute() {
        let mut allowance = Allowance::default();
        let mut take = |now| allowance.take(tenant("shop"), 1, now);
        assert!((0..5).all(|_| take(NOW).is_ok()));
        assert_eq!(take(NOW), Err(NOW + MINUTE));
        assert_eq!(take(NOW + MINUTE), Ok(()));
        assert_eq!(take(NOW + MINUTE), Err(NOW + MINUTE * 2));
    }

    /// Who gets each minute's notice, if all of `waiting` always ask in this order and the first took the five.
    fn turns(waiting: &[(&str, u8)], minutes: u32) -> String {
        let mut allowance = Allowance::default();
        (0..5).for_each(|_| allowance.take(tenant(waiting[0].0), waiting[0].1, NOW).unwrap());
        let asks = (0..=minutes).flat_map(|minute| waiting.iter().map(move |it| (minute, it)));
        let twice = asks.flat_map(|ask| [ask, ask]);
        let granted = twice.filter(|(minute, (name, priority))| {
            allowance.take(tenant(name), *priority, NOW + MINUTE * *minute).is_ok()
        });
        granted.map(|(_, (name, _))| *name).collect()
    }

    #[test]
    fn tenants_take_turns_and_a_critical_one_gets_at_most_every_other() {
        assert_eq!(turns(&[("a", 0), ("b", 0), ("c", 0)], 6), "bcabca");
        assert_eq!(turns(&[("a", 0), ("b", 1), ("c", 1), ("d", 1)], 6), "bacada");
    }

    #[test]
    fn a_turn_that_is_kept_for_nobody_is_lost_for_seconds_only() {
        let mut allowance = Allowance::default();
        (0..5).for_each(|_| allowance.take(tenant("a"), 1, NOW).unwrap());
        assert!(allowance.take(tenant("b"), 1, NOW).is_err());
        let again = allowance.take(tenant("a"), 1, NOW + MINUTE).unwrap_err();
        assert_eq!(again, NOW + MINUTE + TURN_KEPT_FOR);
        assert_eq!(allowance.take(tenant("a"), 1, again), Ok(()));
    }

    #[test]
    fn an_inbox_takes_ten_singly_and_no_more_until_the_storm_has_passed() {
        let mut inbox = Inbox::default();
        let each_half_minute = (0..60).map(|n| NOW + MINUTE * n / 2);
        assert_eq!(each_half_minute.filter(|at| inbox.takes_singly(false, *at)).count(), 10);
        assert!(!inbox.takes_singly(true, NOW + MINUTE * 60));
        assert!(inbox.takes_singly(false, NOW + MINUTE * 60));
    }

    #[test]
    fn a_delivery_is_retried_for_three_days() {
        let (mut now, mut attempts) = (Time(0), 1);
        while let Some(next) = retry_at(Time(0), attempts, None, now) {
            (now, attempts) = (next, attempts + 1);
        }
        assert_eq!(now.since(Time(0)).as_secs() / 3600, 72);
        assert!(
            retry_at(Time(0), 1, None, Time(0) + DAY * 400).is_some(),
            "a clock set forward gives nothing up"
        );
    }
}
