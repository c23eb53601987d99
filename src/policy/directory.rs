//! What is known of the namespaces of the relay's own cluster. A watch writes it and everything else reads it from
//! memory, so no decision waits for the API server. It outlives a reload.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use compact_str::CompactString;

use crate::time::HOUR;

/// Clones share their content.
#[derive(Clone, Debug, Default)]
pub struct Directory(Arc<RwLock<Content>>);

#[derive(Debug, Default)]
struct Content {
    namespaces: HashMap<CompactString, Entry>,
    /// Whether the watch is running. If it is not, what was last read still holds, but may be incomplete.
    is_current: bool,
}

#[derive(Debug)]
struct Entry {
    team: Option<CompactString>,
    deleted: Option<Instant>,
}

/// A namespace's name, and the team that its label or annotation names.
pub type Listed = (CompactString, Option<CompactString>);

impl Directory {
    /// Every namespace, with those deleted lately. None unless the list is known to be complete.
    pub fn names(&self) -> Option<HashSet<CompactString>> {
        let content = self.read();
        content.is_current.then(|| content.namespaces.keys().cloned().collect())
    }

    pub fn team_of(&self, namespace: &str) -> Option<CompactString> {
        self.read().namespaces.get(namespace)?.team.clone()
    }

    pub fn replace_namespaces(&self, all: Vec<Listed>) {
        let entries = all.into_iter().map(|(name, team)| (name, Entry { team, deleted: None }));
        let namespaces = entries.collect();
        let mut content = self.write();
        (content.namespaces, content.is_current) = (namespaces, true);
    }

    pub fn put_namespace(&self, (name, team): Listed) {
        self.write().namespaces.insert(name, Entry { team, deleted: None });
    }

    /// It is remembered for an hour or more, since its last alerts arrive after it has gone.
    pub fn delete_namespace(&self, name: &str) {
        let namespaces = &mut self.write().namespaces;
        namespaces.retain(|_, entry| entry.deleted.is_none_or(|at| at.elapsed() < HOUR));
        if let Some(entry) = namespaces.get_mut(name) {
            entry.deleted = Some(Instant::now());
        }
    }

    pub fn lose_namespaces(&self) {
        self.write().is_current = false;
    }

    fn read(&self) -> RwLockReadGuard<'_, Content> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Content> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}
