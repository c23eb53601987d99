//! A store that lasts as long as its process, at one unchanging time.

use std::{collections::BTreeMap, ops::Range};

use super::backend::{Access, Backend, Changes, Order, Pages, Result};
use crate::time::Time;

pub struct Memory {
    records: BTreeMap<Vec<u8>, Vec<u8>>,
    now: Time,
}

impl Memory {
    pub fn new() -> Self {
        Self { records: BTreeMap::new(), now: Time::now() }
    }
}

impl Backend for Memory {
    fn begin(&mut self, _: Access) -> Result<Time> {
        Ok(self.now)
    }

    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(keys.iter().map(|key| self.records.get(*key).cloned()).collect())
    }

    fn scan(
        &mut self,
        range: Range<&[u8]>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let records = self.records.range(range.start.to_vec()..range.end.to_vec());
        let records = records.map(|(key, value)| (key.clone(), value.clone()));
        Ok(match order {
            Order::Ascending => records.take(limit).collect(),
            Order::Descending => records.rev().take(limit).collect(),
        })
    }

    fn commit(&mut self, changes: Changes) -> Result<()> {
        for (key, value) in changes.writes {
            match value {
                Some(value) => self.records.insert(key, value),
                None => self.records.remove(&key),
            };
        }
        Ok(())
    }

    fn load(&mut self, pages: Pages) -> Result<()> {
        let writes = pages.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        self.commit(Changes { writes, ..Changes::default() })
    }

    fn has_room(&mut self) -> bool {
        true
    }

    fn is_shared(&self) -> bool {
        false
    }
}
