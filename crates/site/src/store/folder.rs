//! The state folder and its files, all private to the user who runs reidd.

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use std::fmt;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub const DATABASE: &str = "site.sqlite";
/// Present while the database has every number that was given out. Deleting it needs no room on the disk.
const SEAL: &str = "durable";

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

    pub(super) fn is_sealed(&self) -> bool {
        self.path.join(SEAL).exists()
    }

    pub(super) fn set_sealed(&self, sealed: bool) -> io::Result<()> {
        match (self.is_sealed(), sealed) {
            (false, true) => drop(self.file(SEAL)?),
            (true, false) => std::fs::remove_file(self.path.join(SEAL))?,
            _ => return Ok(()),
        }
        File::open(&self.path)?.sync_all()
    }
}

pub fn expect_site(folder: &Path) -> Result<()> {
    let found = folder.join(DATABASE).try_exists().with_context(|| format!("cannot read {}", folder.display()))?;
    ensure!(found, "{} holds no site; give the daemon's folder with --state", folder.display());
    Ok(())
}

/// Copies the site as it is at one moment into a new state folder, whether or not a daemon is using it.
pub fn back_up(state: &Path, copy: &Path) -> Result<()> {
    expect_site(state)?;
    let write = || {
        let copy = Folder::claim(copy)?;
        ensure!(!copy.path.join(DATABASE).exists(), "it holds a site already; name a new folder");
        let unfinished = tempfile::NamedTempFile::new_in(&copy.path)?;
        let site = Connection::open_with_flags(state.join(DATABASE), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        site.execute("VACUUM INTO ?", [unfinished.path().to_str().context("its path is not UTF-8")?])?;
        unfinished.persist(copy.path.join(DATABASE))?.sync_all()?;
        Ok(File::open(&copy.path)?.sync_all()?)
    };
    write().with_context(|| format!("cannot back {} up to {}", state.display(), copy.display()))
}
