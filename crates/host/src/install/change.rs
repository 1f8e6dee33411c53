//! A change to an agent's settings, planned and then made.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use super::file;
use crate::error::{Error, Result};

/// A change to one file, not yet made.
#[derive(Debug)]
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
    Write(String),
    Delete,
    /// The agent's own program makes the change, when it is run with each of these arguments.
    Run(&'static str, Vec<Vec<String>>),
}

impl Change {
    pub(super) fn new(path: PathBuf, action: Action) -> Self {
        Self { path, edited: None, action }
    }

    /// The change that `edit` makes to the file's text. Its error says what is wrong with the text.
    pub(super) fn of_text(
        path: PathBuf,
        edit: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<Self> {
        let old = read(&path)?;
        let new = edit(&old).map_err(|problem| left_alone(&path, &problem))?;
        Ok(Self::new(path, if new == old { Action::Nothing } else { Action::Write(new) }))
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        matches!(self.action, Action::Nothing)
    }

    /// Makes the change. A file is replaced in one step.
    pub fn save(&self) -> Result<()> {
        let saved = match &self.action {
            Action::Nothing => Ok(()),
            Action::Write(text) => file::replace(&self.path, text),
            Action::Delete => fs::remove_file(&self.path),
            Action::Run(program, runs) => runs.iter().try_for_each(|it| run(program, it)),
        };
        saved.map_err(|error| cannot_update(&self.path, &error))
    }
}

fn run(program: &str, arguments: &[String]) -> io::Result<()> {
    let missing = |_| io::Error::other(format!("{program} does that, and is not on the PATH"));
    let mut command = Command::new(which::which(program).map_err(missing)?);
    let output = command.args(arguments).stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let verb = arguments[..2].join(" ");
    let last = said.trim().lines().last().unwrap_or_default();
    Err(io::Error::other(format!("`{program} {verb}` failed ({}): {last}", output.status)))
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
