//! Short reads of the engine's records.

use crate::{
    engine::{Engine, records::DayTotals},
    store::{Key, Order, Result, Table},
    time::{DAY, Time},
};

/// Answers the queries. The other files of this folder each add theirs.
#[derive(Clone)]
pub struct History(pub Engine);

/// A scan that gives up the store's thread after each page.
pub(super) struct Pager<T> {
    /// None once it has all been read.
    left: Option<(Key<T>, Key<T>)>,
    order: Order,
    size: usize,
}

impl<T: Table + Send + 'static> Pager<T> {
    pub(super) fn new(start: Key<T>, end: Key<T>, order: Order, size: usize) -> Self {
        Self { left: Some((start, end)), order, size }
    }

    pub(super) fn under(prefix: Key<T>, size: usize) -> Self {
        Self::new(prefix.clone(), prefix.end(), Order::Ascending, size)
    }

    pub(super) async fn next(&mut self, history: &History) -> Result<Option<Vec<T>>> {
        let Some((start, end)) = self.left.take() else { return Ok(None) };
        let (from, to, order, size) = (start.clone(), end.clone(), self.order, self.size);
        let page = history.0.read(move |tx| tx.scan(&from, &to, order, size)).await?;
        self.left = page.last().filter(|_| page.len() == size).map(|(last, _)| match order {
            Order::Ascending => (last.next(), end),
            Order::Descending => (start, last.clone()),
        });
        Ok(Some(page.into_iter().map(|(_, record)| record).collect()))
    }

    pub(super) fn has_more(&self) -> bool {
        self.left.is_some()
    }
}

impl History {
    /// The record under each key, in one round trip.
    pub(super) async fn get_all<T: Table + Send + 'static>(
        &self,
        keys: Vec<Key<T>>,
    ) -> Result<Vec<Option<T>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.0
            .read(move |tx| {
                tx.prefetch(keys.iter().cloned())?;
                keys.iter().map(|key| tx.get(key)).collect()
            })
            .await
    }

    pub(super) async fn now(&self) -> Result<Time> {
        self.0.read(|tx| Ok(tx.now)).await
    }
}

/// The start of the last `days` UTC days, of which today is one.
pub(super) fn first_day(now: Time, days: u16) -> Time {
    DayTotals::day_of(now).before(DAY * days.saturating_sub(1).into())
}
