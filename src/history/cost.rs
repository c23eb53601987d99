//! What was spent and saved, from the daily totals.

use std::collections::BTreeMap;

use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};

use super::reader::{History, Pager, first_day};
use crate::{
    engine::records::{DayTotals, Dimension, Totals},
    store::{Order, Result},
    time::{DAY, Time},
};

const ROWS_A_READ: usize = 2000;

/// Whole UTC days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// None: `days` before its end.
    pub first: Option<Time>,
    /// None: today.
    pub last: Option<Time>,
    pub days: u16,
}

impl Period {
    /// Of which today is one.
    pub fn last_days(days: u16) -> Self {
        Self { first: None, last: None, days }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub by: Dimension,
    pub since: Time,
    /// The end of its last day.
    #[serde(default)]
    pub until: Time,
    /// Set if the period begins before `store.retention` does: the first day that is still counted.
    #[serde(default)]
    pub kept_since: Option<Time>,
    /// Days in order; anything else from the dearest down.
    pub rows: Vec<CostRow>,
    /// Not the sum of the rows: a run about two alerts counts for each of them.
    pub total: CostRow,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CostRow {
    /// None for the total, for cluster-level alerts, and for the model that Holmes picks.
    pub name: Option<CompactString>,
    #[serde(flatten)]
    pub totals: Totals,
}

impl CostRow {
    fn new(name: CompactString, totals: Totals) -> Self {
        Self {
            name: Some(name).filter(|name| !name.is_empty()),
            // Sums of floats end in noise.
            totals: Totals { usd: (totals.usd * 1e6).round() / 1e6, ..totals },
        }
    }
}

impl History {
    pub async fn cost(&self, by: Dimension, period: Period) -> Result<Cost> {
        let now = self.now().await?;
        let last = DayTotals::day_of(period.last.unwrap_or(now));
        let (since, until) = (period.first.unwrap_or(first_day(last, period.days)), last + DAY);
        let kept_since = DayTotals::day_of(now.before(self.0.policy().retention));
        let kept_since = Some(kept_since).filter(|kept_since| *kept_since > since);
        let daily = self.sums(Dimension::Day, since, until).await?;
        let mut total = Totals::default();
        daily.values().for_each(|day| total += *day);
        let sums = if by == Dimension::Day { daily } else { self.sums(by, since, until).await? };
        let mut rows: Vec<_> = sums.into_iter().map(|(name, it)| CostRow::new(name, it)).collect();
        if by != Dimension::Day {
            rows.sort_by(|CostRow { totals: a, .. }, CostRow { totals: b, .. }| {
                b.usd.total_cmp(&a.usd).then(b.alerts.cmp(&a.alerts))
            });
        }
        Ok(Cost { by, since, until, kept_since, rows, total: CostRow::new("".into(), total) })
    }

    async fn sums(
        &self,
        by: Dimension,
        since: Time,
        until: Time,
    ) -> Result<BTreeMap<CompactString, Totals>> {
        let range = DayTotals::range(by);
        let mut rows =
            Pager::new(range.clone().time(since), range.time(until), Order::Ascending, ROWS_A_READ);
        let mut sums = BTreeMap::<_, Totals>::new();
        while let Some(page) = rows.next(self).await? {
            for DayTotals { day, value, totals } in page {
                let name =
                    if by == Dimension::Day { day.date().to_compact_string() } else { value };
                *sums.entry(name).or_default() += totals;
            }
        }
        Ok(sums)
    }
}
