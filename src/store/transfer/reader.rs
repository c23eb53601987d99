//! Reads an export and checks it. No fault quotes a line, since lines hold reports.

use std::{
    io::{BufRead, Read},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::lines::{Codec, End, Header, Record};
use crate::{
    fault::Fault,
    store::backend::{FORMAT, Writes},
    text,
    time::Time,
};

/// Far above any record.
const MAX_LINE_BYTES: u64 = 256 << 20;
const PAGE_RECORDS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

/// Yields pages of records. Only when it has ended without a fault is the export known to be whole.
pub struct ExportReader<R> {
    pub exported: Time,
    pub records: usize,
    input: R,
    codecs: &'static [Codec],
    name: PathBuf,
    line: usize,
    digest: Sha256,
    has_ended: bool,
}

impl<R: BufRead> ExportReader<R> {
    /// Reads the header. `name` is for messages.
    pub fn new(input: R, name: &Path, codecs: &'static [Codec]) -> Result<Self, Fault> {
        let mut reader = Self {
            exported: Time::default(),
            records: 0,
            input,
            codecs,
            name: name.into(),
            line: 0,
            digest: Sha256::new(),
            has_ended: false,
        };
        let line = reader.next_line()?.ok_or_else(|| Fault::in_file(name, None, "is empty"))?;
        let header: Header = serde_json::from_str(&line).map_err(|_| {
            reader.fault("this is not the header of a `store export`, which is JSON Lines in UTF-8")
        })?;
        if !(1..=FORMAT).contains(&header.holmes_relay_export) {
            return Err(reader.fault(format!(
                "the export has format {}, and this release reads format {FORMAT}; upgrade holmes-relay",
                header.holmes_relay_export
            )));
        }
        reader.digest.update(&line);
        Ok(Self { exported: header.exported, ..reader })
    }

    /// Reads it to its end, and returns the number of records.
    pub fn check(mut self) -> Result<usize, Fault> {
        self.try_for_each(|page| page.map(drop))?;
        Ok(self.records)
    }

    fn fault(&self, message: impl std::fmt::Display) -> Fault {
        Fault::in_file(&self.name, Some(self.line), message)
    }

    /// The next that is not blank, without the white space around it.
    fn next_line(&mut self) -> Result<Option<String>, Fault> {
        loop {
            let mut bytes = Vec::new();
            let read = self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes);
            if read.map_err(|error| Fault::in_file(&self.name, None, error))? == 0 {
                return Ok(None);
            }
            self.line += 1;
            let line = text::decode(&bytes);
            if !line.trim().is_empty() {
                return Ok(Some(line.trim().into()));
            }
        }
    }

    fn next_page(&mut self) -> Result<Writes, Fault> {
        let (mut page, mut bytes) = (Writes::new(), 0);
        while !self.has_ended && page.len() < PAGE_RECORDS && bytes < PAGE_BYTES {
            let line = self.next_line()?.ok_or_else(|| self.fault("the export is cut off here"))?;
            if let Ok(record) = serde_json::from_str(&line) {
                let (key, value) = stored(&record, self.codecs)
                    .ok_or_else(|| self.fault("this record is damaged"))?;
                page.insert(key, Some(value));
                self.digest.update(&line);
                self.records += 1;
                bytes += line.len();
            } else {
                self.end(&line)?;
            }
        }
        Ok(page)
    }

    fn end(&mut self, line: &str) -> Result<(), Fault> {
        let End { records, sha256 } = serde_json::from_str(line)
            .map_err(|_| self.fault("the export is cut off or damaged here"))?;
        if records != self.records {
            return Err(self.fault(format!(
                "the export is damaged: it has {} records, and was written with {records}",
                self.records
            )));
        }
        if sha256 != hex::encode(self.digest.clone().finalize()) {
            return Err(self.fault("the export is damaged or edited: its checksum does not match"));
        }
        if self.next_line()?.is_some() {
            return Err(self.fault("there is more after the end of the export"));
        }
        self.has_ended = true;
        Ok(())
    }
}

fn stored(Record { table, key, record }: &Record, codecs: &[Codec]) -> Option<(Vec<u8>, Vec<u8>)> {
    let codec = codecs.iter().find(|codec| codec.name == *table)?;
    Some(([vec![codec.prefix], hex::decode(key).ok()?].concat(), (codec.from_json)(record)?))
}

impl<R: BufRead> Iterator for ExportReader<R> {
    type Item = Result<Writes, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.has_ended).then(|| self.next_page().inspect_err(|_| self.has_ended = true))
    }
}
