//! The `store` section.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{backend::StoreError, postgres::Database};
use crate::{
    fault::{Fault, Faults},
    secret::{Secret, SecretSource},
    time::DAY,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreConfig {
    pub path: PathBuf,
    /// With it the store is PostgreSQL, and `path` is not used.
    pub url: Option<Secret>,
    pub url_file: Option<PathBuf>,
    #[serde(with = "crate::time::written")]
    pub retention: Duration,
    pub min_free_bytes: u64,
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self {
            path: "./data".into(),
            url: None,
            url_file: None,
            retention: 30 * DAY,
            min_free_bytes: 64 << 20,
        }
    }
}

impl StoreConfig {
    pub fn validate(&self, faults: &mut Faults) {
        faults.require(!self.retention.is_zero(), "store.retention", "must be more than zero");
        faults.keep(self.parse_url());
    }

    pub fn is_shared(&self) -> bool {
        self.url.is_some() || self.url_file.is_some()
    }

    pub(super) fn database(&self) -> Result<Option<Database>, StoreError> {
        self.parse_url().map_err(|fault| StoreError::Open(fault.to_string()))
    }

    fn parse_url(&self) -> Result<Option<Database>, Fault> {
        let url = SecretSource::new("store.url", self.url.as_ref(), self.url_file.as_deref())?;
        let key = if self.url.is_some() { "store.url" } else { "store.url_file" };
        url.map(Database::new).transpose().map_err(|problem| Fault::at_key(key, problem))
    }
}
