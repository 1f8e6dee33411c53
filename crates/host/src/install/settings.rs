//! A change to an agent's settings file.

use std::io;
use std::path::{Path, PathBuf};

use super::setup::{Scope, Setup};
use super::{file, merge};
use crate::error::{Error, Result};

/// An edit of a settings file, not yet saved.
#[derive(Debug)]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// The events whose hook the user has edited, and that are left as they are.
    pub edited: Vec<&'static str>,
    /// Its new text, unless it is right as it is.
    text: Option<String>,
}

impl Change {
    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.text.is_none()
    }

    /// Replaces the file in one step.
    pub fn save(&self) -> Result<()> {
        let Some(text) = &self.text else { return Ok(()) };
        file::replace(&self.path, text).map_err(|error| cannot_update(&self.path, &error))
    }
}

impl Setup {
    /// The edit after which `command` is the only installed hook in the settings, or with `None`,
    /// after which there is none.
    pub fn set_hook(&self, scope: Scope<'_>, command: Option<&str>) -> Result<Change> {
        let no_home = || Error::Invalid("cannot find the home directory (set HOME)".into());
        let path = self.settings_file(scope).ok_or_else(no_home)?;
        let old = file::read(&path).map_err(|error| cannot_update(&path, &error))?;
        let malformed = |problem: String| {
            Error::Invalid(format!("{} was left as it is: {problem}", path.display()))
        };
        let old = String::from_utf8(old).map_err(|_| malformed("it is not UTF-8".into()))?;
        let (new, edited) = merge::set_hook(&old, self.hooks, command).map_err(malformed)?;
        Ok(Change { text: (new != old).then_some(new), path, edited })
    }
}

fn cannot_update(path: &Path, error: &io::Error) -> Error {
    Error::Io(format!("cannot update {}: {error}", path.display()))
}
