//! Typed keys. A key is its table's prefix and then parts that sort as their values do.

use std::{marker::PhantomData, ops::Range};

use serde::{Serialize, de::DeserializeOwned};

use crate::time::Time;

/// The keys of every table. Those outside are the backends' own.
pub const ALL_TABLES: Range<&[u8]> = &[1]..&[255];

/// A kind of record.
pub trait Table: Serialize + DeserializeOwned {
    const PREFIX: u8;
    const NAME: &'static str;
}

/// A record's key or, with its last parts left out, a range of them.
pub struct Key<T>(Vec<u8>, PhantomData<fn() -> T>);

impl<T: Table> Key<T> {
    pub fn all() -> Self {
        let mut bytes = Vec::with_capacity(32);
        bytes.push(T::PREFIX);
        Self::raw(bytes)
    }

    pub fn raw(bytes: Vec<u8>) -> Self {
        Self(bytes, PhantomData)
    }

    pub fn byte(mut self, byte: u8) -> Self {
        self.0.push(byte);
        self
    }

    pub fn number(mut self, number: u64) -> Self {
        self.0.extend(number.to_be_bytes());
        self
    }

    pub fn time(self, time: Time) -> Self {
        self.number(time.0)
    }

    /// Every hash in one table has the same length.
    pub fn hash(mut self, hash: &[u8]) -> Self {
        self.0.extend(hash);
        self
    }

    /// Ends with a byte that UTF-8 never holds, so no text is the start of another.
    pub fn text(mut self, text: &str) -> Self {
        self.0.extend(text.as_bytes());
        self.byte(0xff)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// The smallest key after this one.
    pub fn next(&self) -> Self {
        self.clone().byte(0)
    }

    /// The smallest key after all that start with this one.
    pub fn end(&self) -> Self {
        let mut bytes = self.0.clone();
        while bytes.pop_if(|last| *last == 0xff).is_some() {}
        if let Some(last) = bytes.last_mut() {
            *last += 1;
        }
        Self::raw(bytes)
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}
