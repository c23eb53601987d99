//! Replaces a store whatever its state: the new one is built in a subfolder, and the old files are kept in another.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{folder, refusal};
use crate::{store::backend::Result, time::Time};

const DRAFT_FOLDER: &str = "import";

pub struct Replacement {
    path: PathBuf,
    _lock: File,
}

impl Replacement {
    /// No relay can open the folder until this is dropped.
    pub fn begin(path: &Path) -> Result<Self> {
        let lock = folder::lock(path).map_err(|problem| refusal(path, &problem))?;
        let replacement = Self { path: path.into(), _lock: lock };
        replacement.remove_draft();
        Ok(replacement)
    }

    /// Where to build the new store.
    pub fn draft(&self) -> PathBuf {
        self.path.join(DRAFT_FOLDER)
    }

    /// Puts the draft in place. Gives the folder that holds the old store, if there was one.
    pub fn finish(self) -> io::Result<Option<PathBuf>> {
        let now = Time::now().timestamp().strftime("%Y%m%dT%H%M%S%.3fZ");
        let old = self.path.join(format!("replaced-{now}"));
        move_store(&self.path, &old)?;
        move_store(&self.draft(), &self.path)?;
        Ok(old.exists().then_some(old))
    }

    fn remove_draft(&self) {
        let _ = fs::remove_dir_all(self.draft());
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        self.remove_draft();
    }
}

fn move_store(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        if folder::is_of_store(&entry.file_name().to_string_lossy()) {
            fs::create_dir_all(to)?;
            fs::rename(entry.path(), to.join(entry.file_name()))?;
        }
    }
    File::open(from)?.sync_all()?;
    if to.exists() { File::open(to)?.sync_all() } else { Ok(()) }
}
