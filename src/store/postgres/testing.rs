//! An empty schema for a test. `tests/stack/test_replicas_store.py` starts the server.

use prometheus_client::metrics::gauge::Gauge;

use super::Database;
use crate::{
    secret::{Secret, SecretSource},
    store::{Result, Store},
    time::Clock,
};

#[derive(Clone)]
pub struct TestDatabase(Database);

impl TestDatabase {
    /// None unless `HOLMES_RELAY_TEST_DATABASE` names a server.
    pub async fn new() -> Option<Self> {
        let server = std::env::var("HOLMES_RELAY_TEST_DATABASE").ok()?;
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        let url = Secret::from(format!("{server}?options=-csearch_path%3Dtest_{random:x}"));
        let database = Self(Database::new(SecretSource::Fixed(url)).unwrap());
        database.execute(&format!("CREATE SCHEMA test_{random:x}")).await;
        Some(database)
    }

    pub async fn execute(&self, script: &str) {
        let (client, wire) = self.0.connect().await.unwrap();
        tokio::spawn(wire);
        client.batch_execute(script).await.unwrap();
    }

    /// With no `clock`, it has the server's.
    pub async fn open(&self, up: Gauge, clock: Option<Clock>) -> Result<Store> {
        let mut database = self.0.clone();
        database.clock = clock;
        Store::on_postgres(database, up).await
    }
}
