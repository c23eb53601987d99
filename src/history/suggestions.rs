//! The toolsets that keep failing or returning nothing in a namespace.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::reader::{History, Pager, first_day};
use crate::{
    engine::toolsets::{ToolsetDay, ToolsetUse},
    store::{Key, Order, Result},
};

const DAYS_A_READ: usize = 1000;
/// A toolset that helps in more than one run of ten is worth its other calls.
const RUNS_FOR_EACH_USEFUL: u64 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suggestion {
    /// None for cluster-level alerts.
    pub namespace: Option<CompactString>,
    pub do_not_use: BTreeMap<CompactString, ToolsetUse>,
}

impl History {
    /// From the last `days` UTC days. A toolset is judged only where `min_runs` runs have tried it.
    pub async fn suggestions(&self, days: u16, min_runs: u64) -> Result<Vec<Suggestion>> {
        let (all, since) = (Key::<ToolsetDay>::all(), first_day(self.now().await?, days));
        let mut rows =
            Pager::new(all.clone().time(since), all.end(), Order::Ascending, DAYS_A_READ);
        let mut namespaces = BTreeMap::<_, BTreeMap<_, ToolsetUse>>::new();
        while let Some(page) = rows.next(self).await? {
            for ToolsetDay { namespace, toolsets, .. } in page {
                let sums = namespaces.entry(namespace).or_default();
                toolsets.into_iter().for_each(|(name, it)| *sums.entry(name).or_default() += it);
            }
        }
        let suggestions = namespaces.into_iter().filter_map(|(namespace, mut do_not_use)| {
            do_not_use.retain(|_, used| {
                used.runs >= min_runs && used.useful_runs * RUNS_FOR_EACH_USEFUL <= used.runs
            });
            let namespace = Some(namespace).filter(|name| !name.is_empty());
            (!do_not_use.is_empty()).then_some(Suggestion { namespace, do_not_use })
        });
        Ok(suggestions.collect())
    }
}
