//! A change to an agent's settings, planned and then made.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file;
use crate::error::{Error, Result};

/// A change to one file, not yet made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// What the user has edited, and is left as it is, in words.
    pub edited: Option<String>,
    pub(super) action: Action,
}

#[derive(Debug)]
pub(super) enum Action {
    Nothing,
    Write { old: String, new: String },
    Delete,
}

impl Change {
    pub(super) fn new(path: PathBuf, action: Action) -> Self {
        Self { path, edited: None, action }
    }

    /// The change that `edit` makes to the file's text. Its error says what is wrong with the text.
    /// A file that it leaves empty is deleted, unless it is a link, which the user must have made.
    pub(super) fn of_text(
        path: PathBuf,
        edit: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<Self> {
        let old = read(&path)?;
        let new = edit(&old).map_err(|problem| left_alone(&path, &problem))?;
        let is_emptied = matches!(&*new.split_whitespace().collect::<String>(), "" | "{}");
        let action = if new == old {
            Action::Nothing
        } else if is_emptied && !path.is_symlink() {
            Action::Delete
        } else {
            Action::Write { old, new }
        };
        Ok(Self::new(path, action))
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        matches!(self.action, Action::Nothing)
    }

    /// Makes the change. A file is replaced in one step.
    pub fn save(&self) -> Result<()> {
        let saved = match &self.action {
            Action::Nothing => Ok(()),
            Action::Write { old, new } => file::replace(&self.path, old, new),
            Action::Delete => fs::remove_file(&self.path),
        };
        saved.map_err(|error| cannot_update(&self.path, &error))
    }
}

/// The text of a file that is about to be changed. One that does not exist is empty.
pub(super) fn read(path: &Path) -> Result<String> {
    let bytes = file::read(path).map_err(|error| cannot_update(path, &error))?;
    String::from_utf8(bytes).map_err(|_| left_alone(path, "it is not UTF-8"))
}

pub(super) fn left_alone(path: &Path, problem: &str) -> Error {
    Error::Invalid(format!("{} was left as it is: {problem}", path.display()))
}

fn cannot_update(path: &Path, error: &io::Error) -> Error {
    Error::Io(format!("cannot update {}: {error}", path.display()))
}
