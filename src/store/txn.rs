//! One transaction: typed records over a backend, seeing its own writes.

use std::{
    collections::{BTreeMap, HashMap},
    ops::{Deref, DerefMut},
};

use super::{
    backend::{Backend, Changes, Order, Result, StoreError},
    key::{Key, Table},
};
use crate::time::Time;

/// It dereferences to `C`, which is whatever its caller needs beside the records.
pub struct Txn<'a, C> {
    backend: &'a mut dyn Backend,
    pub now: Time,
    /// This process has reached the store without a gap for long enough that live leases have been renewed.
    pub may_reap: bool,
    pub changes: Changes,
    prefetched: HashMap<Vec<u8>, Option<Vec<u8>>>,
    context: C,
}

impl<C> Deref for Txn<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.context
    }
}

impl<C> DerefMut for Txn<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.context
    }
}

/// MessagePack arrays: compact, and a later format may add fields at the end.
pub fn encode<T: Table>(record: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec(record).map_err(|_| StoreError::BadRecord(T::NAME))
}

pub fn decode<T: Table>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|_| StoreError::BadRecord(T::NAME))
}

impl<'a, C> Txn<'a, C> {
    pub(super) fn new(backend: &'a mut dyn Backend, now: Time, may_reap: bool, context: C) -> Self {
        let (changes, prefetched) = Default::default();
        Self { backend, now, may_reap, changes, prefetched, context }
    }

    /// Writes are durable, except those of `operation`: a power cut may undo them.
    pub fn without_flush<R>(&mut self, operation: impl FnOnce(&mut Self) -> R) -> R {
        let durable = self.changes.durable;
        let result = operation(self);
        self.changes.durable = durable;
        result
    }

    pub fn is_shared(&self) -> bool {
        self.backend.is_shared()
    }

    pub fn has_room(&mut self) -> bool {
        self.backend.has_room()
    }

    /// Reads these in one round trip, where round trips cost anything.
    pub fn prefetch<T: Table>(&mut self, keys: impl IntoIterator<Item = Key<T>>) -> Result<()> {
        if self.backend.is_shared() {
            let keys = keys.into_iter().map(Key::into_bytes);
            let keys: Vec<_> = keys.filter(|key| !self.prefetched.contains_key(key)).collect();
            if keys.is_empty() {
                return Ok(());
            }
            let values = self.backend.get(&keys.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            self.prefetched.extend(keys.into_iter().zip(values));
        }
        Ok(())
    }

    pub fn get<T: Table>(&mut self, key: &Key<T>) -> Result<Option<T>> {
        let key = key.bytes();
        match self.changes.writes.get(key).or_else(|| self.prefetched.get(key)) {
            Some(known) => known.as_deref().map(decode).transpose(),
            None => self.backend.get(&[key])?.pop().flatten().as_deref().map(decode).transpose(),
        }
    }

    pub fn put<T: Table>(&mut self, key: Key<T>, record: &T) -> Result<()> {
        self.write(key.into_bytes(), Some(encode(record)?));
        Ok(())
    }

    pub fn delete<T: Table>(&mut self, key: Key<T>) {
        self.write(key.into_bytes(), None);
    }

    fn write(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) {
        self.changes.durable = true;
        self.changes.writes.insert(key, value);
    }

    pub fn take<T: Table>(&mut self, key: Key<T>) -> Result<Option<T>> {
        let record = self.get(&key)?;
        if record.is_some() {
            self.delete(key);
        }
        Ok(record)
    }

    /// Changes a record, starting from an empty one if there is none.
    pub fn update<T: Table + Default, R>(
        &mut self,
        key: Key<T>,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        let mut record = self.get(&key)?.unwrap_or_default();
        let result = change(&mut record);
        self.put(key, &record)?;
        Ok(result)
    }

    /// Up to `limit` records from `start` up to but not including `end`.
    pub fn scan<T: Table>(
        &mut self,
        start: &Key<T>,
        end: &Key<T>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(Key<T>, T)>> {
        if start.bytes() >= end.bytes() {
            return Ok(Vec::new());
        }
        let own = self.changes.writes.range(start.bytes().to_vec()..end.bytes().to_vec());
        let deleted = own.clone().filter(|(_, value)| value.is_none()).count();
        let stored =
            self.backend.scan(start.bytes()..end.bytes(), order, limit.saturating_add(deleted))?;
        let mut merged: BTreeMap<_, _> =
            stored.iter().map(|(key, value)| (key, Some(value))).collect();
        merged.extend(own.map(|(key, value)| (key, value.as_ref())));
        let live = merged.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let typed =
            |(key, value): (&Vec<u8>, &Vec<u8>)| Ok((Key::raw(key.clone()), decode(value)?));
        match order {
            Order::Ascending => live.take(limit).map(typed).collect(),
            Order::Descending => live.rev().take(limit).map(typed).collect(),
        }
    }

    /// The first record under `prefix`, from `start` on.
    pub fn first_from<T: Table>(
        &mut self,
        prefix: &Key<T>,
        start: &Key<T>,
    ) -> Result<Option<(Key<T>, T)>> {
        Ok(self.scan(start, &prefix.end(), Order::Ascending, 1)?.pop())
    }

    pub fn first<T: Table>(&mut self, prefix: &Key<T>) -> Result<Option<(Key<T>, T)>> {
        self.first_from(prefix, prefix)
    }

    /// Every record under `prefix`; only for ranges that something else keeps small.
    pub fn list<T: Table>(&mut self, prefix: &Key<T>) -> Result<Vec<T>> {
        let records = self.scan(prefix, &prefix.end(), Order::Ascending, usize::MAX)?;
        Ok(records.into_iter().map(|(_, record)| record).collect())
    }
}
