//! The lines of an export.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{
    store::{
        encoding::{decode, encode},
        key::Table,
    },
    time::Time,
};

#[derive(Serialize, Deserialize)]
pub struct Header {
    /// The version of the records, as in the store.
    pub holmes_relay_export: u32,
    pub exported: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record<'a> {
    pub table: &'a str,
    /// In hex, without the table's prefix.
    pub key: &'a str,
    #[serde(borrow)]
    pub record: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct End {
    pub records: usize,
    /// Of the lines before it, each without its line end.
    pub sha256: String,
}

/// Turns one table's records into JSON and back.
pub struct Codec {
    pub(super) prefix: u8,
    pub(super) name: &'static str,
    pub(super) to_json: fn(&[u8]) -> Option<Box<RawValue>>,
    pub(super) from_json: fn(&RawValue) -> Option<Vec<u8>>,
}

impl Codec {
    pub const fn of<T: Table>() -> Self {
        Self {
            prefix: T::PREFIX,
            name: T::NAME,
            to_json: |stored| to_raw_value(&decode::<T>(stored)?).ok(),
            from_json: |json| encode::<T>(&serde_json::from_str(json.get()).ok()?).ok(),
        }
    }
}
