//! One transaction: typed records over a backend, seeing its own writes.

use std::{
    collections::{BTreeMap, HashMap},
    ops::{Deref, DerefMut},
};

use super::{
    backend::{Backend, Changes, Order, Result},
    encoding::{decode, encode},
    key::{Key, Table},
    set_aside::SetAside,
};
use crate::time::Time;

type Records<T> = Vec<(Key<T>, T)>;
pub(super) type Unreadable = (&'static str, Vec<u8>, Vec<u8>);

/// It dereferences to `C`, which is whatever its caller needs beside the records.
pub struct Txn<'a, C> {
    backend: &'a mut dyn Backend,
    pub now: Time,
    /// This process has reached the store without a gap for long enough that live leases have been renewed.
    pub may_reap: bool,
    pub changes: Changes,
    /// The records that it could not decode: the table, the key and the bytes of each.
    pub(super) unreadable: Vec<Unreadable>,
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

impl<'a, C> Txn<'a, C> {
    pub(super) fn new(backend: &'a mut dyn Backend, now: Time, may_reap: bool, context: C) -> Self {
        let (changes, unreadable, prefetched) = Default::default();
        Self { backend, now, may_reap, changes, unreadable, prefetched, context }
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

    /// A record that cannot be decoded is set aside, and counts as absent.
    pub fn get<T: Table>(&mut self, key: &Key<T>) -> Result<Option<T>> {
        let key = key.bytes();
        let bytes = match self.changes.writes.get(key).or_else(|| self.prefetched.get(key)) {
            Some(known) => known.clone(),
            None => self.backend.get(&[key])?.pop().flatten(),
        };
        let Some(bytes) = bytes else { return Ok(None) };
        match decode(&bytes) {
            None => self.set_aside((T::NAME, key.to_vec(), bytes)).map(|()| None),
            record => Ok(record),
        }
    }

    fn set_aside(&mut self, (table, key, bytes): Unreadable) -> Result<()> {
        if table != SetAside::NAME {
            self.put(SetAside::key(&key), &SetAside::new(table, &bytes, self.now))?;
        }
        self.write(key.clone(), None);
        self.unreadable.push((table, key, bytes));
        Ok(())
    }

    /// Sets aside what a read could not decode, unless it has been replaced since.
    pub(super) fn set_aside_if_unchanged(&mut self, record: Unreadable) -> Result<()> {
        let is_unchanged =
            self.backend.get(&[&record.1])?.pop().flatten() == Some(record.2.clone());
        if is_unchanged { self.set_aside(record) } else { Ok(()) }
    }

    pub fn has_set_aside(&self) -> bool {
        !self.unreadable.is_empty()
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
    ) -> Result<Records<T>> {
        while start.bytes() < end.bytes() {
            if let Some(records) = self.try_scan(start, end, order, limit)? {
                return Ok(records);
            }
        }
        Ok(Vec::new())
    }

    /// None if it set records aside, which leaves the page short.
    fn try_scan<T: Table>(
        &mut self,
        start: &Key<T>,
        end: &Key<T>,
        order: Order,
        limit: usize,
    ) -> Result<Option<Records<T>>> {
        let own = self.changes.writes.range(start.bytes().to_vec()..end.bytes().to_vec());
        let deleted = own.clone().filter(|(_, value)| value.is_none()).count();
        let stored =
            self.backend.scan(start.bytes()..end.bytes(), order, limit.saturating_add(deleted))?;
        let mut merged: BTreeMap<_, _> =
            stored.iter().map(|(key, value)| (key, Some(value))).collect();
        merged.extend(own.map(|(key, value)| (key, value.as_ref())));
        let live = merged.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let page: Vec<_> = match order {
            Order::Ascending => live.take(limit).collect(),
            Order::Descending => live.rev().take(limit).collect(),
        };
        let (mut records, mut unreadable) = (Vec::with_capacity(page.len()), Vec::new());
        for (key, bytes) in page {
            match decode(bytes) {
                Some(record) => records.push((Key::raw(key.clone()), record)),
                None => unreadable.push((T::NAME, key.clone(), bytes.clone())),
            }
        }
        if unreadable.is_empty() {
            return Ok(Some(records));
        }
        unreadable.into_iter().try_for_each(|record| self.set_aside(record)).map(|()| None)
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
