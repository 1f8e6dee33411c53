//! What `doctor` has to know of a coding agent.

use std::path::{Path, PathBuf};

use super::connection::Connection;
use super::finding::{Level, Report};
use super::settings_file::{SettingsFile, Syntax};
use crate::install::Setup;
use crate::team::repository_of;

/// A coding agent, as it would start in one directory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place<'a> {
    pub setup: &'static Setup,
    pub directory: &'a Path,
}

/// The defaults suit an agent with a plugin.
pub(super) trait Rules {
    /// The directories whose project settings it reads, in rising order of precedence.
    fn projects(&self, directory: &Path) -> Vec<PathBuf> {
        down_from_worktree(directory)
    }

    /// Files that may hold hooks, though `install` does not write to them.
    fn other_files(&self, _directory: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn syntax(&self) -> Syntax {
        Syntax::Json
    }

    fn read(&self, path: &Path) -> SettingsFile {
        let is_toml = path.extension().is_some_and(|it| it == "toml");
        if is_toml {
            return SettingsFile::read(path, Syntax::Toml);
        }
        SettingsFile::read(path, self.syntax()).with_only(self.known_keys())
    }

    /// The keys that its JSON files may have at the top, if it rejects all others.
    fn known_keys(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// Whether it starts without a settings file that it cannot read, rather than refuse to start.
    fn skips_bad_files(&self) -> bool {
        false
    }

    /// Reports a setting that turns all of its hooks off.
    fn check_switches(&self, _: Place<'_>, _: &mut Report) {}

    /// Reports a setting that turns off the plugin in that file.
    fn check_plugin_switch(&self, _plugin: &Path, _: &mut Report) {}

    /// Reports hooks that the user has not approved, or has disabled. `undecided` is the level for a
    /// folder about which it has yet to ask.
    fn check_consent(&self, _: Place<'_>, _: &Connection, _undecided: Level, _: &mut Report) {}

    /// The value that its settings give to a variable of its hooks.
    fn variable(&self, _: Place<'_>, _name: &str) -> Option<String> {
        None
    }
}

/// The top of the git worktree that holds `directory`, and else `directory`.
pub(super) fn worktree_of(directory: &Path) -> &Path {
    directory.ancestors().find(|it| it.join(".git").exists()).unwrap_or(directory)
}

/// As [`worktree_of`], but for a linked worktree, the one that it was made from.
pub(super) fn main_worktree_of(directory: &Path) -> PathBuf {
    let shared = repository_of(directory).filter(|it| it.ends_with(".git"));
    shared.as_deref().and_then(Path::parent).unwrap_or_else(|| worktree_of(directory)).to_owned()
}

/// From the top of the worktree down to `directory`.
pub(super) fn down_from_worktree(directory: &Path) -> Vec<PathBuf> {
    let top = worktree_of(directory);
    let within = directory.ancestors().take_while(|it| it.starts_with(top));
    within.map(PathBuf::from).collect::<Vec<_>>().into_iter().rev().collect()
}
