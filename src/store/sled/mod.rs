//! The embedded store. sled's own `flush()` does not survive a power cut; `docs/reliability.md` gives the rules
//! that make it do so, and all of them are kept in this module.

mod chunks;
mod database;
mod folder;
mod load;
mod replacement;
#[cfg(test)]
mod tests;

use std::{
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

pub use self::replacement::Replacement;
use self::{database::Database, folder::Folder};
use super::backend::{Access, Backend, Changes, Order, Pages, Result, StoreError};
use crate::time::{Clock, Time};

const REOPEN_EVERY: Duration = Duration::from_secs(1);

pub struct Sled {
    /// None after an I/O error: sled refuses all writes from then on, until it is opened again.
    database: Option<Database>,
    folder: Folder,
    clock: Clock,
    failure: Option<(Instant, StoreError)>,
}

impl Sled {
    pub fn open(path: &Path, min_free_bytes: u64, clock: Clock) -> Result<Self> {
        let refuse = |problem| refusal(path, &problem);
        let mut folder = Folder::open(path, min_free_bytes).map_err(refuse)?;
        let database = folder.open_database().map_err(refuse)?;
        let mut sled = Self { database: Some(database), folder, clock, failure: None };
        load::undo_unfinished(&mut sled)?;
        Ok(sled)
    }

    /// What can be told of the folder without opening it, which a running relay would not allow.
    pub fn probe(path: &Path) -> Result<String> {
        folder::probe(path).map_err(|problem| refusal(path, &problem))
    }

    fn with<R>(&mut self, action: impl FnOnce(&mut Database) -> sled::Result<R>) -> Result<R> {
        let database = self
            .database
            .as_mut()
            .ok_or_else(|| StoreError::Unavailable("it is being reopened".into()))?;
        action(database).map_err(|error| {
            self.folder.drop_ballast();
            self.database = None;
            self.fail(&error)
        })
    }

    fn fail(&mut self, cause: &impl ToString) -> StoreError {
        self.failure.insert((Instant::now(), StoreError::Unavailable(cause.to_string()))).1.clone()
    }
}

fn refusal(path: &Path, problem: &folder::Problem) -> StoreError {
    StoreError::Open(format!("the store at {} {problem}", path.display()))
}

impl Backend for Sled {
    fn begin(&mut self, _: Access) -> Result<Time> {
        if self.database.is_none() {
            if let Some((_, error)) =
                self.failure.as_ref().filter(|(at, _)| at.elapsed() < REOPEN_EVERY)
            {
                return Err(error.clone());
            }
            self.database = Some(
                self.folder
                    .reopen_database()
                    .map_err(|problem| self.fail(&format!("it {problem}")))?,
            );
        }
        Ok((self.clock)())
    }

    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
        self.with(|database| keys.iter().map(|key| chunks::get(&database.tree, key)).collect())
    }

    fn scan(
        &mut self,
        range: Range<&[u8]>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.with(|database| {
            let whole = |pair: sled::Result<(sled::IVec, sled::IVec)>| {
                let (key, head) = pair?;
                Ok((key.to_vec(), chunks::join(&database.tree, &key, &head)?))
            };
            match order {
                Order::Ascending => database.tree.range(range).take(limit).map(whole).collect(),
                Order::Descending => {
                    database.tree.range(range).rev().take(limit).map(whole).collect()
                }
            }
        })
    }

    fn commit(&mut self, changes: Changes) -> Result<()> {
        if changes.writes.is_empty() {
            return Ok(());
        }
        let commits = self.with(|database| {
            let mut writer = chunks::Writer::new(&database.tree);
            for (key, value) in changes.writes {
                writer.write(&key, value.as_deref())?;
            }
            database.apply(writer.batch, changes.durable)
        })?;
        self.folder.mark(commits, false);
        Ok(())
    }

    fn load(&mut self, pages: Pages) -> Result<()> {
        load::load(self, pages)
    }

    fn has_room(&mut self) -> bool {
        self.folder.has_room()
    }

    fn is_shared(&self) -> bool {
        false
    }
}

impl Drop for Sled {
    fn drop(&mut self) {
        if let Ok(commits) = self.with(|database| database.apply(sled::Batch::default(), true)) {
            self.folder.mark(commits, true);
        }
    }
}
