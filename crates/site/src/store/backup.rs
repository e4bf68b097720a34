//! Backups. They use connections of their own, so a running daemon does not wait for them.

use super::folder::DATABASE;
use super::{Folder, expect_site};
use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

/// The copy's name while it is made, on a file system that has no unnamed files.
const UNFINISHED: &str = "site.sqlite.unfinished";
const FREEZE_TIMEOUT: Duration = Duration::from_secs(60);
const FREEZE_RETRY: Duration = Duration::from_millis(20);

/// Copies the site as it is at one moment into a new state folder, whether or not a daemon is using it.
pub fn back_up(state: &Path, copy: &Path) -> Result<()> {
    expect_site(state)?;
    let write = || {
        let copy = Folder::claim(copy)?;
        ensure!(!copy.path.join(DATABASE).exists(), "it holds a site already; name a new folder");
        // Opened first, so that it is closed last: closing a file drops all of this process's locks on it.
        let mut original = File::open(state.join(DATABASE))?;
        let _frozen = freeze(&state.join(DATABASE))?;
        write_database(&copy, &mut original)
    };
    write().with_context(|| format!("cannot back {} up to {}", state.display(), copy.display()))
}

/// Returns a connection in the middle of a read. Until it is dropped, the database's own file is complete and does not
/// change, since SQLite moves nothing from the write-ahead log into it that is newer than what a reader sees.
fn freeze(path: &Path) -> Result<Connection> {
    let connect = || Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE);
    let reader = connect()?;
    let checkpointer = connect()?;
    let since = Instant::now();
    loop {
        reader.execute_batch("BEGIN")?;
        reader.query_one("SELECT count(*) FROM site", [], |_| Ok(()))?;
        let (busy, logged, moved): (bool, i64, i64) =
            checkpointer.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.try_into())?;
        if !busy && moved == logged {
            return Ok(reader);
        }
        reader.execute_batch("ROLLBACK")?;
        ensure!(since.elapsed() < FREEZE_TIMEOUT, "another backup or a long query is still reading it; try again");
        std::thread::sleep(FREEZE_RETRY);
    }
}

/// The file gets its name only once it is whole, so a backup that is killed leaves nothing.
fn write_database(copy: &Folder, original: &mut File) -> Result<()> {
    let mut fill = |mut file: &File| std::io::copy(original, &mut file).and_then(|_| file.sync_all());
    let destination = copy.path.join(DATABASE);
    match rustix::fs::open(&copy.path, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR) {
        Ok(unnamed) => {
            let unnamed = File::from(unnamed);
            fill(&unnamed)?;
            let link = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
            rustix::fs::linkat(CWD, link, CWD, destination, AtFlags::SYMLINK_FOLLOW)?;
        }
        // NFS, SMB and FAT have no unnamed files. The next try takes over what a killed one left.
        Err(rustix::io::Errno::OPNOTSUPP) => {
            let unfinished = tempfile::Builder::new().prefix(UNFINISHED).rand_bytes(0).make_in(&copy.path, |_| {
                let file = copy.file(UNFINISHED)?;
                file.set_len(0).map(|()| file)
            })?;
            fill(unfinished.as_file())?;
            unfinished.persist(destination)?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(copy.sync()?)
}
