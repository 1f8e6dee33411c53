//! Adding the hook to an agent's settings, and taking it out again.

mod file;
mod merge;

use std::path::{Path, PathBuf};
use std::{env, io};

use super::CodingAgent;
use super::event::{BEFORE_TOOL, SESSION_END, SESSION_START};

/// Where an agent keeps its hooks, and what to tell its user.
#[derive(Debug)]
pub(super) struct Setup {
    /// In the home directory, or in a project.
    pub directory: &'static str,
    pub file: &'static str,
    /// The variable that moves the user's `directory`, and the path from its value to there.
    pub user_directory: (&'static str, &'static str),
    pub next_step: &'static str,
    /// The start of its command that adds an MCP server: for the user, and for a project.
    pub add_mcp: [&'static str; 2],
}

/// Whose settings.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// The user's, which hold in every project.
    User,
    /// Those of the project in this directory.
    Project(&'a Path),
}

/// Why the settings were left as they were.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// There is no telling where the user's settings are.
    #[error("cannot find the home directory (set HOME)")]
    NoHome,
    /// The file holds something else than settings.
    #[error("{} was left as it is: {}", .0.display(), .1)]
    Malformed(PathBuf, String),
    /// The file cannot be read or replaced.
    #[error("cannot update {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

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
    pub fn save(&self) -> Result<(), SettingsError> {
        let Some(text) = &self.text else { return Ok(()) };
        file::replace(&self.path, text).map_err(|error| SettingsError::Io(self.path.clone(), error))
    }
}

#[doc(hidden)]
impl CodingAgent {
    /// The events that need the hook, each with the only tool that it is for, if any.
    pub fn hooked_events(&self) -> Vec<(&'static str, Option<&'static str>)> {
        let events = &self.events;
        let always = [SESSION_START, events.prompt, events.after_tools, events.stop, SESSION_END];
        let for_subagents = self.subagent_tool.map(|tool| (BEFORE_TOOL, Some(tool)));
        always.into_iter().map(|event| (event, None)).chain(for_subagents).collect()
    }

    /// The edit after which `command` is the only installed hook in the settings, or with `None`,
    /// after which there is none.
    pub fn set_hook(
        &self,
        scope: Scope<'_>,
        command: Option<&str>,
    ) -> Result<Change, SettingsError> {
        let path = self.settings_directory(scope).ok_or(SettingsError::NoHome)?;
        let path = path.join(self.setup.file);
        let old = file::read(&path).map_err(|error| SettingsError::Io(path.clone(), error))?;
        let malformed = |problem| SettingsError::Malformed(path.clone(), problem);
        let old = String::from_utf8(old).map_err(|_| malformed("it is not UTF-8".into()))?;
        let (new, edited) = merge::set_hook(&old, self, command).map_err(malformed)?;
        Ok(Change { text: (new != old).then_some(new), path, edited })
    }

    fn settings_directory(&self, scope: Scope<'_>) -> Option<PathBuf> {
        let Setup { directory, user_directory: (variable, below), .. } = self.setup;
        Some(match (scope, env::var_os(variable).filter(|value| !value.is_empty())) {
            (Scope::Project(project), _) => project.join(directory),
            (Scope::User, Some(moved)) => Path::new(&moved).join(below),
            (Scope::User, None) => env::home_dir()?.join(directory),
        })
    }

    /// What the user must do before the agent runs a new hook.
    pub fn next_step(&self) -> &'static str {
        self.setup.next_step
    }

    /// The agent's command that adds an MCP server, up to the server's own command line.
    pub fn add_mcp_command(&self, scope: Scope<'_>) -> &'static str {
        self.setup.add_mcp[usize::from(matches!(scope, Scope::Project(_)))]
    }
}
