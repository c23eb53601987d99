//! Compresses and splits long values. sled moves a tree node of over about 128 KiB to a file that it never syncs,
//! and a node holds 16 values, so none may exceed 4 KiB. It also rewrites and caches whole nodes, so every byte
//! saved here is saved several times.
//!
//! A value is stored as a two-byte header and its first chunk. The further chunks go under a prefix of their own.

use std::borrow::Cow;

use sled::{Batch, Tree};

const CHUNK_BYTES: usize = 4000;
const COMPRESS_FROM_BYTES: usize = 1000;
const CHUNK_PREFIX: u8 = 255;
/// The header's top bit; the others count the further chunks.
const COMPRESSED: u16 = 1 << 15;

fn chunk_key(key: &[u8], index: u16) -> Vec<u8> {
    [&[CHUNK_PREFIX], key, &index.to_be_bytes()].concat()
}

/// A head that is too short has no further chunks.
fn split_head(head: &[u8]) -> (u16, &[u8]) {
    head.split_first_chunk()
        .map_or((0, head), |(header, first)| (u16::from_be_bytes(*header), first))
}

pub fn get(tree: &Tree, key: &[u8]) -> sled::Result<Option<Vec<u8>>> {
    tree.get(key)?.map(|head| join(tree, key, &head)).transpose()
}

/// Of a damaged value it gives what is left, which then fails to decode and is set aside.
pub fn join(tree: &Tree, key: &[u8], head: &[u8]) -> sled::Result<Vec<u8>> {
    let (header, first) = split_head(head);
    let mut value = first.to_vec();
    for index in 0..header & !COMPRESSED {
        let Some(chunk) = tree.get(chunk_key(key, index))? else { return Ok(head.to_vec()) };
        value.extend_from_slice(&chunk);
    }
    if header & COMPRESSED == 0 {
        return Ok(value);
    }
    Ok(lz4_flex::block::decompress_size_prepended(&value).unwrap_or(value))
}

/// Builds one batch.
pub struct Writer<'a> {
    tree: &'a Tree,
    pub batch: Batch,
    /// The table of the last key, and whether any of its values has further chunks. Most tables have none, which
    /// spares reading each old value to see what it leaves behind.
    table: Option<(u8, bool)>,
}

impl<'a> Writer<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, batch: Batch::default(), table: None }
    }

    /// `None` deletes.
    pub fn write(&mut self, key: &[u8], value: Option<&[u8]>) -> sled::Result<()> {
        let is_long = value.is_some_and(|value| value.len() >= COMPRESS_FROM_BYTES);
        let bytes = value.unwrap_or_default();
        let bytes = if is_long {
            Cow::Owned(lz4_flex::block::compress_prepend_size(bytes))
        } else {
            bytes.into()
        };
        let mut chunks = bytes.chunks(CHUNK_BYTES);
        let first = chunks.next().unwrap_or_default();
        let further = u16::try_from(chunks.len()).ok().filter(|further| *further < COMPRESSED);
        let further =
            further.ok_or_else(|| sled::Error::Unsupported("a record is too large".into()))?;
        let header = further | if is_long { COMPRESSED } else { 0 };
        match value {
            Some(_) => self.batch.insert(key, [&header.to_be_bytes(), first].concat()),
            None => self.batch.remove(key),
        }
        for (index, chunk) in (0..further).zip(chunks) {
            self.batch.insert(chunk_key(key, index), chunk);
        }
        for index in further..self.further_chunks(key)? {
            self.batch.remove(chunk_key(key, index));
        }
        Ok(())
    }

    fn further_chunks(&mut self, key: &[u8]) -> sled::Result<u16> {
        let table = key.first().copied().unwrap_or_default();
        if self.table.is_none_or(|(known, _)| known != table) {
            self.table = Some((
                table,
                self.tree.scan_prefix([CHUNK_PREFIX, table]).next().transpose()?.is_some(),
            ));
        }
        if self.table == Some((table, false)) {
            return Ok(0);
        }
        Ok(self.tree.get(key)?.map_or(0, |head| split_head(&head).0 & !COMPRESSED))
    }
}
