//! The store's folder: its lock, its format, its free space, and the check that nothing in it has been lost.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::database::{Database, sync_folder};
use crate::store::backend::FORMAT;

/// Holds the format version.
const FORMAT_FILE: &str = "format";
/// Holds a number of commits that are known to have been durable. sled silently drops what it cannot read, so
/// only this tells a damaged store from a young one.
const MARK_FILE: &str = "commits";
/// Deleted to make room when the disk is full, since sled cannot open without writing.
const BALLAST_FILE: &str = "ballast";
const BALLAST_BYTES: u64 = 8 << 20;
const TRIAL_FOLDER: &str = "trial";
const MARK_EVERY: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_millis(20);

/// Completes a sentence that starts with the store's name.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(
        "is locked by another process; only one relay can use a folder, so stop that one first"
    )]
    Locked,
    #[error(
        "has format {0}, newer than the format {FORMAT} that this release reads; upgrade holmes-relay"
    )]
    Newer(u32),
    #[error(
        "is damaged: {0}. It was left as it is; restore a backup with `store import --replace`, or move the folder away to start empty"
    )]
    Damaged(String),
    #[error(
        "is damaged, or was copied while a relay wrote to it: only {read} of its {marked} commits can be read. \
         It was left as it is; restore a backup, or delete its file `{MARK_FILE}` to go on with those {read}"
    )]
    Incomplete { read: u64, marked: u64 },
    #[error("cannot be opened: {0}")]
    Io(#[from] io::Error),
}

pub struct Folder {
    path: PathBuf,
    _lock: File,
    floor: u64,
    room: Option<(Instant, bool)>,
    mark: Option<(File, Instant, u64)>,
}

impl Folder {
    pub fn open(path: &Path, min_free_bytes: u64) -> Result<Self, Problem> {
        let lock = lock(path)?;
        // A small volume would otherwise be full from the start.
        let floor = min_free_bytes.min(fs4::total_space(path)? / 4);
        let folder = Self { path: path.into(), _lock: lock, floor, room: None, mark: None };
        folder.check_format()?;
        Ok(folder)
    }

    fn check_format(&self) -> Result<(), Problem> {
        if !self.path.join(FORMAT_FILE).exists() && !self.path.join("db").exists() {
            self.write_format()?;
            File::open(self.path.join(".."))?.sync_all()?;
        }
        require_known_format(&self.path)
    }

    fn write_format(&self) -> io::Result<()> {
        let mut fresh = tempfile::NamedTempFile::new_in(&self.path)?;
        writeln!(fresh, "{FORMAT}")?;
        fresh.as_file().sync_all()?;
        fresh.persist(self.path.join(FORMAT_FILE))?;
        Ok(())
    }

    /// sled rewrites what it opens, so a copy is tried first where the disk has room for one.
    pub fn open_database(&mut self) -> Result<Database, Problem> {
        let trial = self.path.join(TRIAL_FOLDER);
        let _ = fs::remove_dir_all(&trial);
        if self.path.join(MARK_FILE).exists() {
            let verdict =
                copy_database(&self.path, &trial).map(|()| self.open_whole(&trial).map(drop));
            let _ = fs::remove_dir_all(&trial);
            if let Ok(Err(damage @ (Problem::Damaged(_) | Problem::Incomplete { .. }))) = verdict {
                return Err(damage);
            }
        }
        if !self.is_above_floor() {
            self.drop_ballast();
        }
        self.reopen_database()
    }

    pub fn reopen_database(&mut self) -> Result<Database, Problem> {
        let mut database = self.open_whole(&self.path)?;
        let commits = database.apply(sled::Batch::default(), true).map_err(io::Error::from)?;
        let mark = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(self.path.join(MARK_FILE))?;
        self.mark = Some((mark, Instant::now(), 0));
        self.mark(commits, true);
        if read_number(&self.path.join(FORMAT_FILE))? != Some(FORMAT) {
            self.write_format()?;
        }
        sync_folder(&self.path)?;
        self.room = None;
        Ok(database)
    }

    fn open_whole(&self, path: &Path) -> Result<Database, Problem> {
        let database = Database::open(path).map_err(|error| match error {
            sled::Error::Io(error) if error.raw_os_error().is_some() => Problem::Io(error),
            error => Problem::Damaged(error.to_string()),
        })?;
        match read_number(&self.path.join(MARK_FILE))? {
            Some(marked) if database.commits < marked => {
                Err(Problem::Incomplete { read: database.commits, marked })
            }
            _ => Ok(database),
        }
    }

    /// The mark may lag behind the database but never leads it, so it needs no sync and a failed write is harmless.
    pub fn mark(&mut self, commits: u64, at_once: bool) {
        if let Some((file, written, marked)) = &mut self.mark
            && commits > *marked
            && (at_once || written.elapsed() >= MARK_EVERY)
        {
            let _ = file.write_all_at(format!("{commits:020}\n").as_bytes(), 0);
            (*written, *marked) = (Instant::now(), commits);
        }
    }

    pub fn has_room(&mut self) -> bool {
        if let Some((_, has_room)) =
            self.room.filter(|(measured, _)| measured.elapsed() < MEASURE_EVERY)
        {
            return has_room;
        }
        let has_room = self.is_above_floor();
        if has_room && self.room.is_none_or(|(_, had_room)| !had_room) {
            let reserve = |file: File| {
                fs4::fs_std::FileExt::allocate(&file, BALLAST_BYTES.min(self.floor / 2).max(1))
            };
            if let Err(error) = File::create(self.path.join(BALLAST_FILE)).and_then(reserve) {
                tracing::warn!(%error, "cannot reserve disk space for recovery");
            }
        }
        self.room = Some((Instant::now(), has_room));
        has_room
    }

    fn is_above_floor(&self) -> bool {
        fs4::available_space(&self.path).is_ok_and(|free| free >= self.floor)
    }

    pub fn drop_ballast(&self) {
        let _ = fs::remove_file(self.path.join(BALLAST_FILE));
    }
}

/// Makes the folder if it is missing, and keeps other processes out for as long as the file is open.
pub fn lock(path: &Path) -> Result<File, Problem> {
    // Reports are for their recipients, not for other users of the machine.
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let lock = File::open(path)?;
    lock.try_lock().map_err(lock_problem)?;
    if let Ok(log) = File::open(path.join("db")) {
        log.try_lock().map_err(lock_problem)?;
    }
    Ok(lock)
}

/// Whether this path within the folder is the store's: the folder may be a volume's root, with `lost+found` in it.
pub fn is_of_store(name: &str) -> bool {
    ["db", "conf", "blobs", FORMAT_FILE, MARK_FILE].contains(&name)
        || ["snap.", "blobs/"].iter().any(|start| name.starts_with(start))
}

/// Takes no lock and leaves no file.
pub fn probe(path: &Path) -> Result<String, Problem> {
    let is_new = !path.join(FORMAT_FILE).exists() && !path.join("db").exists();
    if !is_new {
        require_known_format(path)?;
    }
    let absolute = std::path::absolute(path)?;
    let nearest = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    tempfile::tempfile_in(nearest)?;
    let state = if is_new { "can be created" } else { "is writable" };
    Ok(format!(
        "{} {state}, with {} MiB free",
        path.display(),
        fs4::available_space(nearest)? >> 20
    ))
}

fn require_known_format(path: &Path) -> Result<(), Problem> {
    match read_number(&path.join(FORMAT_FILE))? {
        Some(1..=FORMAT) => Ok(()),
        Some(newer) if newer > FORMAT => Err(Problem::Newer(newer)),
        _ => Err(Problem::Damaged(format!("its `{FORMAT_FILE}` file is missing or unreadable"))),
    }
}

fn read_number<N: std::str::FromStr>(file: &Path) -> io::Result<Option<N>> {
    match crate::text::read_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => Ok(text?.trim().parse().ok()),
    }
}

fn lock_problem(error: TryLockError) -> Problem {
    match error {
        TryLockError::WouldBlock => Problem::Locked,
        TryLockError::Error(error) => Problem::Io(error),
    }
}

fn copy_database(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.join("blobs"))?;
    let blobs = fs::read_dir(from.join("blobs")).into_iter().flatten();
    for entry in fs::read_dir(from)?.chain(blobs) {
        let path = entry?.path();
        let name = path.strip_prefix(from).map_err(io::Error::other)?;
        if path.is_file() && is_of_store(&name.to_string_lossy()) {
            fs::copy(&path, to.join(name))?;
        }
    }
    Ok(())
}
