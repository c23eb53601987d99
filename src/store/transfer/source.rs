//! What an export reads: the store as it was at one moment.

use std::sync::{Arc, Mutex};

use crate::{
    store::{
        backend::{Access, Backend, Changes, Result},
        handle::Store,
        postgres::Postgres,
        snapshot::{Page, Unread, locked},
    },
    time::Time,
};

pub enum Snapshot {
    /// Each page is a job for the store's one thread, so intake goes on in between.
    Preserved(Store, Arc<Mutex<Unread>>),
    /// A transaction on a connection of its own.
    Own(Box<Postgres>, Unread),
}

impl Snapshot {
    /// With the store's time. It blocks, as does reading it.
    pub fn take(store: &Store) -> Result<(Self, Time)> {
        if let Some(database) = &store.database {
            let mut backend = Box::new(Postgres::new(database.clone())?);
            let now = backend.begin(Access::Read)?;
            return Ok((Self::Own(backend, Unread::new()), now));
        }
        let unread = Arc::new(Mutex::new(Unread::new()));
        let watched = unread.clone();
        let now = block_on(store.ask(Access::Write, move |worker| {
            worker.snapshots.watch(&watched);
            worker.transact(Access::Read, (), |tx| Ok(tx.now))
        }))?;
        Ok((Self::Preserved(store.clone(), unread), now))
    }

    /// None at the end.
    pub fn next_page(&mut self) -> Result<Option<Page>> {
        match self {
            Self::Own(backend, unread) => unread.next_page(&mut **backend),
            Self::Preserved(store, unread) => {
                let unread = unread.clone();
                block_on(store.ask(Access::Write, move |worker| {
                    worker.backend.begin(Access::Read)?;
                    let page = locked(&unread).next_page(&mut *worker.backend);
                    worker.backend.commit(Changes::default()).and(page)
                }))
            }
        }
    }
}

fn block_on<R>(future: impl Future<Output = R>) -> R {
    tokio::runtime::Handle::current().block_on(future)
}
