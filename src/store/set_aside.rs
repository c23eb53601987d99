//! Records that could not be decoded. They are kept for an export, and all else goes on as if they were gone.

use serde::{Deserialize, Serialize};

use super::key::{Key, Table};
use crate::time::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetAside {
    pub table: String,
    pub at: Time,
    /// What was stored, in hex.
    pub bytes: String,
}

impl Table for SetAside {
    const PREFIX: u8 = 254;
    const NAME: &'static str = "set_aside";
}

impl SetAside {
    pub(super) fn new(table: &str, bytes: &[u8], at: Time) -> Self {
        Self { table: table.into(), at, bytes: hex::encode(bytes) }
    }

    /// `original` is the whole key that it had.
    pub(super) fn key(original: &[u8]) -> Key<Self> {
        Key::raw([&[Self::PREFIX], original].concat())
    }
}
