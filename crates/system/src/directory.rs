//! A directory's name as a mailbox's.

use std::path::Path;

/// Leaves room for a suffix in a mailbox's name.
const MAX_DIRECTORY_NAME_BYTES: usize = 240;

/// The name that an agent in `directory` wants.
pub fn name_of_directory(directory: &Path) -> String {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(char::is_control, "_");
    let name = name[..name.floor_char_boundary(MAX_DIRECTORY_NAME_BYTES)].trim();
    if name.is_empty() { "agent" } else { name }.to_owned()
}
