//! The file as the operating system sees it.

use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io::ErrorKind;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use super::fault::Fault;
use crate::lock;

/// Tells a file from a later one at the same path.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Identity(Option<(u64, u64)>);

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        Self(cfg_select! {
            unix => Some((metadata.dev(), metadata.ino())),
            // Elsewhere an open file cannot be replaced.
            _ => metadata.is_file().then_some((0, 0)),
        })
    }
}

/// Changes when the file itself is written to, as by a checkpoint or a copy, and not by a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LastWrite(Option<SystemTime>, u64);

impl LastWrite {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.modified().ok(), metadata.len())
    }
}

/// Makes the file and its directories, if need be, for their owner alone.
pub(super) fn find_or_make(path: &Path) -> Result<Metadata, Fault> {
    // Closing any descriptor of a file drops all of the process's locks on it, so no other thread
    // may get as far as SQLite while this one has the new file open.
    static MAKING: Mutex<()> = Mutex::new(());
    let _making = lock(&MAKING);
    let found = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    let is_new = found.as_ref().is_none_or(|file| file.len() == 0);
    if let Some(kind) = path.ancestors().find_map(file_system) {
        check_file_system(kind, is_new, path)?;
    }
    if let Some(found) = found {
        return Ok(found);
    }
    let (mut directories, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        directories.mode(0o700);
        options.mode(0o600);
    }
    directories.recursive(true).create(path.parent().unwrap_or(path))?;
    Ok(options.write(true).create(true).truncate(false).open(path)?.metadata()?)
}

/// Whether there is anything at `path` to open. If not, it fails where making a file would.
pub(super) fn is_made(path: &Path) -> Result<bool, Fault> {
    match fs::metadata(path) {
        Ok(found) if found.len() > 0 || !found.is_file() => return Ok(true),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    if let Some(kind) = path.ancestors().find_map(file_system) {
        check_file_system(kind, true, path)?;
    }
    #[cfg(target_os = "linux")]
    if let Some(nearest) = path.ancestors().find(|it| it.exists()) {
        rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).map_err(std::io::Error::from)?;
    }
    Ok(false)
}

/// The number that Linux gives the kind of file system that `path` is on.
fn file_system(path: &Path) -> Option<u32> {
    cfg_select! {
        target_os = "linux" => rustix::fs::statfs(path).ok().map(|it| it.f_type as u32),
        _ => { let _ = path; None }
    }
}

/// A store that exists still opens: it is safe for as long as only one machine uses it.
fn check_file_system(kind: u32, is_new: bool, path: &Path) -> Result<(), Fault> {
    // From `linux/magic.h`. FUSE and 9P are not here, since sandboxes use them for local disks.
    let name = match kind {
        0x6969 => "NFS",
        0x517b | 0xff53_4d42 | 0xfe53_4d42 => "SMB",
        0x00c3_6400 => "Ceph",
        0x5346_414f | 0x6b41_4653 => "AFS",
        0x7375_7245 => "Coda",
        0x7461_636f => "OCFS2",
        0x0116_1970 => "GFS2",
        _ => return Ok(()),
    };
    let problem = format!(
        "it is on a network file system ({name}), where two machines would corrupt it (use a local \
         disk, or Redis or Postgres)"
    );
    if is_new {
        return Err(Fault::other(&problem));
    }
    tracing::warn!(target: "drift_guard", "store {}: {problem}", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_store_is_refused_on_a_network_file_system_only() {
        let check = |kind, is_new| check_file_system(kind, is_new, Path::new("mail.db"));
        for (kind, name) in [(0x6969, "NFS"), (0xfe53_4d42, "SMB"), (0x00c3_6400, "Ceph")] {
            assert!(check(kind, true).unwrap_err().to_string().contains(name));
            assert!(check(kind, false).is_ok());
        }
        let [ext4, tmpfs, overlay] = [0xef53, 0x0102_1994, 0x794c_7630];
        assert!([ext4, tmpfs, overlay].into_iter().all(|kind| check(kind, true).is_ok()));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_kind_is_the_kernels() {
        assert_eq!(file_system(Path::new("/proc")), Some(0x9fa0));
    }
}
