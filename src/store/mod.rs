//! Typed records in transactions, on sled or PostgreSQL. It knows nothing of what the records mean.

mod backend;
mod config;
mod contact;
mod encoding;
mod handle;
mod key;
mod memory;
mod postgres;
mod set_aside;
mod sled;
mod snapshot;
mod transfer;
mod txn;
mod worker;

#[cfg(test)]
pub use self::postgres::testing::TestDatabase;
pub use self::{
    backend::{Access, Order, Result, StoreError},
    config::StoreConfig,
    handle::Store,
    key::{Key, Table},
    set_aside::SetAside,
    sled::Replacement,
    transfer::{Codec, Export, ExportReader, ImportError},
    txn::Txn,
    worker::{Wakers, Worker},
};
