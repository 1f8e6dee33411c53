//! Reading and replacing a file that is someone else's.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use drift_guard_core::words::Bytes;

/// Claude Code's file of state can hold many megabytes.
const MAX_BYTES: usize = 64 << 20;
const MAX_LINKS: usize = 40;
/// The agents put keys into these later, and keep their permissions.
#[cfg(unix)]
const PRIVATE: [&str; 2] = [".claude.json", "config.toml"];

/// A file that does not exist is empty.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(bytes),
        file => file?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?,
    };
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {}", Bytes(MAX_BYTES))));
    }
    Ok(bytes)
}

/// A reader sees the old text or the new. A symbolic link stays one, and the file keeps its
/// permissions and its owner. It fails if the file no longer holds `old_text`.
pub fn replace(path: &Path, old_text: &str, text: &str) -> io::Result<()> {
    let path = follow_links(path);
    let directory = path.parent().unwrap_or(&path);
    let old = fs::metadata(&path).ok();
    // A rename would get around what the user chose.
    if old.as_ref().is_some_and(|old| old.permissions().readonly() || !old.is_file()) {
        return Err(io::Error::other("it is not a writable file"));
    }
    fs::create_dir_all(directory)?;
    let mut new = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    #[cfg(unix)]
    if old.is_none() && path.file_name().is_some_and(|name| PRIVATE.iter().any(|it| name == *it)) {
        new.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and only root is likely to have to.
            let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    // Claude Code keeps its state in the file of its MCP servers, and writes to it while it runs.
    if read(&path)? != old_text.as_bytes() {
        return Err(io::Error::other("another program has just changed it (run install again)"));
    }
    new.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}
