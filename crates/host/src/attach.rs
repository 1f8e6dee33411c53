//! Reading files to attach, within a bound.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use drift_guard_core::Attachment;
use drift_guard_core::words::quote;

use crate::error::{Error, Result};

/// Fails for more files than one message can have. Ask before reading any.
pub fn check_count(count: usize) -> Result<()> {
    let limit = Attachment::MAX_COUNT;
    if count > limit {
        return Err(Error::Invalid(format!("{count} files are attached; the limit is {limit}")));
    }
    Ok(())
}

/// The attachment that `reader` holds, named as the end of `path` is. It reads no more than an
/// attachment can have.
pub fn read(path: &Path, reader: io::Result<impl Read>) -> Result<Attachment> {
    let mut content = Vec::new();
    reader
        .and_then(|reader| reader.take(Attachment::MAX_BYTES as u64 + 1).read_to_end(&mut content))
        .map_err(|error| Error::Invalid(format!("cannot read {}: {error}", path.display())))?;
    let name = path.file_name().unwrap_or(path.as_os_str());
    Ok(Attachment::new(name.to_string_lossy(), content)?)
}

/// For a model's choice of `path`: only a regular file that is inside `project` once links are
/// resolved. A relative path starts at `project`.
pub fn read_inside(project: &Path, path: &str) -> Result<Attachment> {
    // An agent that was started in `/` has no project, and must not get the whole machine as one.
    let root = project.canonicalize().ok().filter(|root| root.parent().is_some());
    let real = root.and_then(|root| {
        let real = root.join(path).canonicalize().ok()?;
        (real.starts_with(&root) && fs::metadata(&real).ok()?.is_file()).then_some(real)
    });
    // One answer for every cause, so that it does not tell which files exist elsewhere.
    let real = real.ok_or_else(|| {
        let (path, project) = (quote(path), project.display());
        Error::Invalid(format!("{path} is not a regular file inside your project, {project}"))
    })?;
    read(path.as_ref(), File::open(real))
}
