//! `show --save`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use drift_guard_core::Attachment;

use crate::{Error, Result};

/// With a number and an extension, these stay under every file system's limit for a name.
const MAX_STEM_BYTES: usize = 100;
const MAX_EXTENSION_BYTES: usize = 16;

/// Writes `file` to a new file directly in `directory`, and returns its path.
pub fn save(directory: &Path, file: &Attachment) -> Result<PathBuf> {
    write_new(directory, file).map_err(|error| {
        Error::Failed(format!("cannot save {:?} in {}: {error}", file.name(), directory.display()))
    })
}

fn write_new(directory: &Path, file: &Attachment) -> io::Result<PathBuf> {
    fs::create_dir_all(directory)?;
    let (stem, extension) = safe_name(file);
    let mut number = 1;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let path = directory.join(format!("{stem}{suffix}{extension}"));
        // This also refuses to follow a link that has the name.
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => {
                let written = created?.write_all(file.content().unwrap_or_default());
                written.inspect_err(|_| drop(fs::remove_file(&path)))?;
                return Ok(path);
            }
        }
    }
}

/// The name is its sender's choice. What is left of it is not a path, a hidden file or a flag, and
/// needs no quotes in a shell.
fn safe_name(file: &Attachment) -> (String, String) {
    let last = file.name().rsplit(['/', '\\']).next().unwrap_or_default();
    let plain = last.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_");
    let plain = plain.trim_matches(['.', '-']);
    let (stem, extension) = match plain.rsplit_once('.') {
        Some((stem, end)) if end.len() <= MAX_EXTENSION_BYTES => (stem, Some(end)),
        // A viewer tells an image by its extension.
        _ => (plain, file.media_type().strip_prefix("image/")),
    };
    let stem = &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)];
    let stem = if stem.is_empty() { "attachment" } else { stem };
    (stem.into(), extension.map(|end| format!(".{end}")).unwrap_or_default())
}
