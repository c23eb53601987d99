//! Export and import: a header, a line of JSON for each record, and an end that vouches for all before it.

mod lines;
mod reader;
mod source;

use std::io::BufRead;

use serde::Serialize;
use serde_json::value::to_raw_value;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

pub use self::{lines::Codec, reader::ExportReader};
use self::{
    lines::{End, Header, Record},
    source::Snapshot,
};
use super::{
    backend::{Access, Changes, FORMAT, Order, Result, StoreError},
    handle::Store,
    key::{ALL_TABLES, Table},
    set_aside::SetAside,
    snapshot::Page,
};
use crate::{fault::Fault, time::Time};

/// Whole lines, a page at a time. After an error nothing more comes, so the export has no end.
pub type Export = mpsc::Receiver<Result<Vec<u8>>>;

#[derive(Default)]
struct Writer {
    lines: Vec<u8>,
    records: usize,
    digest: Sha256,
}

impl Writer {
    fn line(&mut self, table: &'static str, line: &impl Serialize) -> Result<()> {
        let line = serde_json::to_vec(line).map_err(|_| StoreError::BadRecord(table))?;
        self.digest.update(&line);
        self.lines.extend(line);
        self.lines.push(b'\n');
        Ok(())
    }

    fn page(&mut self, page: Page, codecs: &[Codec], now: Time) -> Result<()> {
        for (key, value) in page {
            let codec = codecs.iter().find(|codec| key.first() == Some(&codec.prefix));
            let (table, key, record) = match codec.map(|it| (it.name, (it.to_json)(&value))) {
                Some((table, Some(record))) => (table, key.get(1..).unwrap_or_default(), record),
                // A backup must not fail for one record, nor lose it.
                _ => {
                    let table = codec.map_or("unknown", |codec| codec.name);
                    let record = to_raw_value(&SetAside::new(table, &value, now));
                    (SetAside::NAME, &key[..], record.map_err(|_| StoreError::BadRecord(table))?)
                }
            };
            self.line(table, &Record { table, key: &hex::encode(key), record: &record })?;
            self.records += 1;
        }
        Ok(())
    }
}

fn write_export(
    store: &Store,
    codecs: &[Codec],
    pages: &mpsc::Sender<Result<Vec<u8>>>,
) -> Result<()> {
    let send = |writer: &mut Writer| {
        pages.blocking_send(Ok(std::mem::take(&mut writer.lines))).map_err(|_| StoreError::closed())
    };
    let (mut snapshot, exported) = Snapshot::take(store)?;
    let mut writer = Writer::default();
    writer.line("header", &Header { holmes_relay_export: FORMAT, exported })?;
    while let Some(page) = snapshot.next_page()? {
        writer.page(page, codecs, exported)?;
        send(&mut writer)?;
    }
    let sha256 = hex::encode(writer.digest.clone().finalize());
    writer.line("end", &End { records: writer.records, sha256 })?;
    send(&mut writer)
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0}")]
    File(Fault),
    #[error(
        "the store is not empty; import needs a new folder or database, so nothing was changed"
    )]
    NotEmpty,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Store {
    /// The store as it is at one moment. It goes at its reader's pace, and stops when that is dropped.
    pub fn export(&self, codecs: &'static [Codec]) -> Export {
        let (pages, export) = mpsc::channel(1);
        let store = self.clone();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = write_export(&store, codecs, &pages) {
                let _ = pages.blocking_send(Err(error));
            }
        });
        export
    }

    /// Fills an empty store with all of an export or none of it, and returns the number of records.
    pub async fn import(
        &self,
        mut export: ExportReader<impl BufRead + Send + 'static>,
    ) -> Result<usize, ImportError> {
        self.ask(Access::Write, move |worker| {
            let backend = &mut worker.backend;
            backend.begin(Access::Write)?;
            if !backend.scan(ALL_TABLES, Order::Ascending, 1)?.is_empty() {
                return backend.commit(Changes::default()).map(|()| Err(ImportError::NotEmpty));
            }
            let mut fault = None;
            let loaded = backend.load(&mut export.by_ref().map(|page| {
                page.map_err(|cause| StoreError::Open(fault.insert(cause).to_string()))
            }));
            match fault {
                Some(fault) => Ok(Err(ImportError::File(fault))),
                None => loaded.map(|()| Ok(export.records)),
            }
        })
        .await?
    }
}
