//! One state of the whole store, read a page at a time while work goes on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{
    backend::{Backend, Order, Result, StoreError, Writes},
    key::ALL_TABLES,
};

const PAGE_RECORDS: usize = 200;
/// What a reader that falls behind may cost in memory.
const MAX_PRESERVED_BYTES: usize = 32 << 20;
const BYTES_PER_ENTRY: usize = 100;

pub type Page = Vec<(Vec<u8>, Vec<u8>)>;

/// How far a snapshot has been read, and what the keys beyond that held before they were changed.
pub struct Unread {
    from: Vec<u8>,
    preserved: Writes,
    preserved_bytes: usize,
}

impl Unread {
    pub fn new() -> Self {
        Self { from: ALL_TABLES.start.to_vec(), preserved: Writes::new(), preserved_bytes: 0 }
    }

    fn is_overtaken(&self) -> bool {
        self.preserved_bytes > MAX_PRESERVED_BYTES
    }

    /// None at the end.
    pub fn next_page(&mut self, backend: &mut dyn Backend) -> Result<Option<Page>> {
        if self.is_overtaken() {
            let cause = "it changes faster than the export is read; try again at a quieter time";
            return Err(StoreError::Unavailable(cause.into()));
        }
        if self.from == ALL_TABLES.end {
            return Ok(None);
        }
        let stored =
            backend.scan(&self.from[..]..ALL_TABLES.end, Order::Ascending, PAGE_RECORDS)?;
        self.from = match stored.get(PAGE_RECORDS - 1) {
            Some((last, _)) => [last.as_slice(), &[0]].concat(),
            None => ALL_TABLES.end.to_vec(),
        };
        let later = self.preserved.split_off(&self.from);
        let mut page: Writes = stored.into_iter().map(|(key, value)| (key, Some(value))).collect();
        for (key, value) in std::mem::replace(&mut self.preserved, later) {
            self.preserved_bytes -= size(&key, value.as_deref());
            page.insert(key, value);
        }
        Ok(Some(page.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()))
    }
}

fn size(key: &[u8], value: Option<&[u8]>) -> usize {
    BYTES_PER_ENTRY + key.len() + value.map_or(0, <[u8]>::len)
}

pub fn locked(unread: &Mutex<Unread>) -> MutexGuard<'_, Unread> {
    unread.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Those being read from a backend that has no snapshots of its own.
#[derive(Default)]
pub struct Snapshots(Vec<Weak<Mutex<Unread>>>);

impl Snapshots {
    pub fn watch(&mut self, unread: &Arc<Mutex<Unread>>) {
        self.0.push(Arc::downgrade(unread));
    }

    /// To be called before `writes` are committed.
    pub fn preserve(&mut self, backend: &mut dyn Backend, writes: &Writes) -> Result<()> {
        self.0.retain(|unread| unread.upgrade().is_some_and(|it| !locked(&it).is_overtaken()));
        for unread in self.0.iter().filter_map(Weak::upgrade) {
            let mut unread = locked(&unread);
            let is_new =
                |key: &&[u8]| *key >= &unread.from[..] && !unread.preserved.contains_key(*key);
            let keys: Vec<_> = writes.keys().map(Vec::as_slice).filter(is_new).collect();
            for (key, value) in keys.iter().zip(backend.get(&keys)?) {
                unread.preserved_bytes += size(key, value.as_deref());
                unread.preserved.insert(key.to_vec(), value);
            }
        }
        Ok(())
    }
}
