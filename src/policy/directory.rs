//! What is known of the namespaces of the relay's own cluster. A watch writes it and everything else reads it from
//! memory, so no decision waits for the API server. It outlives a reload.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use compact_str::CompactString;

use super::Written;
use crate::{alert::NamedClusters, time::HOUR};

/// Clones share their content.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    content: Arc<RwLock<Content>>,
    pub named_clusters: NamedClusters,
}

#[derive(Debug, Default)]
struct Content {
    namespaces: HashMap<CompactString, Entry>,
    /// Whether the watch is running. If it is not, what was last read still holds, but may be incomplete.
    is_current: bool,
    /// The `team_label` that the teams were read by.
    team_label: Option<String>,
    /// Each namespace's own ConfigMap. None until they have been listed.
    configmaps: Option<HashMap<CompactString, Arc<Written>>>,
}

#[derive(Debug)]
struct Entry {
    team: Option<CompactString>,
    deleted: Option<Instant>,
}

/// What a config needs of the cluster, beside the namespaces' names.
#[derive(Clone, Default, PartialEq)]
pub struct Wanted {
    pub team_label: Option<String>,
    pub configmaps: bool,
}

/// A namespace's name, and the team that its label or annotation names.
pub type Listed = (CompactString, Option<CompactString>);

impl Directory {
    /// Every namespace, with those deleted lately. None unless the list is known to be complete.
    pub fn names(&self) -> Option<HashSet<CompactString>> {
        let content = self.read();
        content.is_current.then(|| content.namespaces.keys().cloned().collect())
    }

    /// How many namespaces there are, and how many of them name a team.
    pub fn counts(&self) -> (usize, usize) {
        let namespaces = &self.read().namespaces;
        (namespaces.len(), namespaces.values().filter(|entry| entry.team.is_some()).count())
    }

    /// None until the namespaces have been listed.
    pub fn has(&self, namespace: &str) -> Option<bool> {
        let namespaces = &self.read().namespaces;
        (!namespaces.is_empty()).then(|| namespaces.contains_key(namespace))
    }

    pub(super) fn has_teams_by(&self, label: &str) -> bool {
        self.read().team_label.as_deref() == Some(label)
    }

    pub(super) fn team_of(&self, namespace: &str) -> Option<CompactString> {
        self.read().namespaces.get(namespace)?.team.clone()
    }

    pub fn replace_teams(&self, all: Vec<Listed>, team_label: Option<&str>) {
        self.replace_namespaces(all);
        self.write().team_label = team_label.map(Into::into);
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

    pub(super) fn has_configmaps(&self) -> bool {
        self.read().configmaps.is_some()
    }

    pub(super) fn written_by(&self, namespace: &str) -> Option<Arc<Written>> {
        self.read().configmaps.as_ref()?.get(namespace).cloned()
    }

    pub fn replace_configmaps(&self, all: Vec<(CompactString, Written)>) {
        let all = all.into_iter().map(|(namespace, written)| (namespace, Arc::new(written)));
        self.write().configmaps = Some(all.collect());
    }

    /// None deletes it.
    pub fn put_configmap(&self, namespace: CompactString, written: Option<Written>) {
        let mut content = self.write();
        let all = content.configmaps.get_or_insert_default();
        match written {
            Some(written) => all.insert(namespace, Arc::new(written)),
            None => all.remove(&namespace),
        };
    }

    fn read(&self) -> RwLockReadGuard<'_, Content> {
        self.content.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Content> {
        self.content.write().unwrap_or_else(PoisonError::into_inner)
    }
}
