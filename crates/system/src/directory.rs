//! A directory's name as a mailbox's.

use std::ffi::OsStr;
use std::iter;
use std::path::Path;

/// Leaves room for a suffix in a mailbox's name.
const MAX_DIRECTORY_NAME_BYTES: usize = 240;

/// The name that an agent in `directory` wants.
pub fn name_of_directory(directory: &Path) -> String {
    let name = printable(directory.file_name().unwrap_or_default());
    let name = name[..name.floor_char_boundary(MAX_DIRECTORY_NAME_BYTES)].trim();
    if name.is_empty() { "agent" } else { name }.to_owned()
}

/// That name, and then those that tell `directory` from others of its name: `shop`, `pay/shop`,
/// `wt/pay/shop`.
pub fn names_of_directory(directory: &Path) -> Vec<String> {
    let mut parents = directory.ancestors().skip(1).filter_map(Path::file_name);
    let longer =
        |name: &String| Some(format!("{}/{name}", printable(parents.next()?).trim_start()));
    let names = iter::successors(Some(name_of_directory(directory)), longer);
    names.take_while(|name| name.len() <= MAX_DIRECTORY_NAME_BYTES).collect()
}

fn printable(name: &OsStr) -> String {
    name.to_string_lossy().replace(char::is_control, "_")
}
