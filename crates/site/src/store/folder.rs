//! The state folder and its files, all private to the user who runs reidd.

use anyhow::{Context, Result, ensure};
use std::fmt;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub const DATABASE: &str = "site.sqlite";
/// Present while the database has every number that was given out. Deleting it needs no room on the disk. It names
/// the database's file, so that it says nothing of a copy.
const DURABLE_MARKER: &str = "durable";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marker {
    Absent,
    /// As format 2 wrote it.
    Empty,
    ForThisFile,
    ForAnotherFile,
}

#[derive(Debug)]
pub struct InUse;

impl fmt::Display for InUse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("another reidd is using it; give each its own --state")
    }
}

impl std::error::Error for InUse {}

/// Ours alone for as long as this lives.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

fn private_file(folder: &Path, name: &str) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600).custom_flags(rustix::fs::OFlags::NOFOLLOW.bits() as i32);
    let file = options.open(folder.join(name))?;
    // A command run with sudo must leave nothing that the service cannot open.
    if rustix::process::geteuid().is_root() {
        let owner = folder.metadata()?;
        std::os::unix::fs::fchown(&file, Some(owner.uid()), Some(owner.gid()))?;
    }
    Ok(file)
}

impl Folder {
    pub fn claim(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let lock = private_file(path, "lock")?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(InUse.into()),
            locked => locked?,
        }
        Ok(Self { path: std::path::absolute(path)?, _lock: lock })
    }

    /// Opens it, or makes it empty.
    pub fn file(&self, name: &str) -> io::Result<File> {
        private_file(&self.path, name)
    }

    pub fn write(&self, name: &str, contents: &str) -> io::Result<()> {
        let mut file = self.file(name)?;
        file.set_len(0)?;
        file.write_all(contents.as_bytes())?;
        file.sync_all()
    }

    pub fn free_bytes(&self) -> Option<u64> {
        rustix::fs::statvfs(&self.path).ok().map(|disk| disk.f_bavail * disk.f_frsize)
    }

    /// A copy of the database has another inode, or was made at another time.
    fn database_identity(&self) -> io::Result<String> {
        let metadata = self.path.join(DATABASE).metadata()?;
        let made = metadata.created().ok().and_then(|made| made.duration_since(UNIX_EPOCH).ok());
        Ok(format!("{} {}\n", metadata.ino(), made.unwrap_or_default().as_nanos()))
    }

    pub(super) fn marker(&self) -> io::Result<Marker> {
        match std::fs::read(self.path.join(DURABLE_MARKER)) {
            Ok(named) if named.is_empty() => Ok(Marker::Empty),
            Ok(named) if named == self.database_identity()?.as_bytes() => Ok(Marker::ForThisFile),
            Ok(_) => Ok(Marker::ForAnotherFile),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Marker::Absent),
            Err(error) => Err(error),
        }
    }

    pub(super) fn mark_durable(&self) -> io::Result<()> {
        self.write(DURABLE_MARKER, &self.database_identity()?)?;
        self.sync()
    }

    pub(super) fn unmark_durable(&self) -> io::Result<()> {
        match std::fs::remove_file(self.path.join(DURABLE_MARKER)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => self.sync(),
        }
    }

    /// Makes the list of its files durable.
    pub(super) fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }
}

pub fn expect_site(folder: &Path) -> Result<()> {
    let found = folder.join(DATABASE).try_exists().with_context(|| format!("cannot read {}", folder.display()))?;
    ensure!(found, "{} holds no site; give the daemon's folder with --state", folder.display());
    Ok(())
}
