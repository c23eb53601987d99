//! The oversized results that Holmes saved to files. It tells the model to `cat` them, and such a read reaches
//! as far as the call did.

use super::request::{Content, Read};

/// Past these, a file is one that the audit cannot read.
const MAX_FILES: usize = 100;
const MAX_PATH_BYTES: usize = 500;
const MAX_NAMED: usize = 32;

#[derive(Default)]
pub(super) struct SavedFiles(Vec<(String, Read)>);

impl SavedFiles {
    pub fn remember(&mut self, path: &str, mut read: Read) {
        // A filter may part the records from their namespaces.
        if read.content == Content::Labelled {
            read.content = Content::All;
        }
        if self.0.len() < MAX_FILES && path.len() <= MAX_PATH_BYTES && read.named.len() <= MAX_NAMED
        {
            self.0.push((path.into(), read));
        }
    }

    pub fn read(&self, path: &str) -> Read {
        let file = self.0.iter().find(|(saved, _)| saved == path);
        file.map_or_else(Read::unreadable, |(_, read)| read.clone())
    }
}
