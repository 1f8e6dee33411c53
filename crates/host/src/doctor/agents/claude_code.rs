//! Which hooks Claude Code runs.

use std::path::{Path, PathBuf};

use crate::doctor::connection::Connection;
use crate::doctor::finding::{Level, Report};
use crate::doctor::rules::{Place, Rules, main_worktree_of};
use crate::doctor::settings_file::{SettingsFile, Syntax, last_with};
use crate::install::Scope;

const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

pub(super) struct ClaudeCode;

impl ClaudeCode {
    /// In rising order of precedence.
    fn settings(&self, Place { setup, directory }: Place<'_>) -> Vec<SettingsFile> {
        let shared = [Scope::User, Scope::Project(directory)].map(|it| setup.hooks_file(it));
        let local = self.other_files(directory);
        shared.into_iter().flatten().chain(local).map(|path| self.read(&path)).collect()
    }
}

impl Rules for ClaudeCode {
    fn projects(&self, directory: &Path) -> Vec<PathBuf> {
        vec![directory.to_owned()]
    }

    /// The local settings of a repository hold in all of its worktrees.
    fn other_files(&self, directory: &Path) -> Vec<PathBuf> {
        let mut folders = vec![directory.to_owned(), main_worktree_of(directory)];
        folders.dedup();
        folders.into_iter().map(|it| it.join(LOCAL_SETTINGS)).collect()
    }

    fn syntax(&self) -> Syntax {
        Syntax::JsonWithByteOrderMark
    }

    fn skips_bad_files(&self) -> bool {
        true
    }

    fn check_switches(&self, place: Place<'_>, report: &mut Report) {
        let settings = self.settings(place);
        if let Some((file, _)) = last_with(&settings, "/disableAllHooks").filter(|it| it.1 == true)
        {
            let cause = format!("disableAllHooks in {} turns every hook off", file.display());
            report.problem("disabled", cause, "set it to false there");
        }
    }

    /// Never a problem: a terminal asks before its first prompt, and `claude -p` runs hooks anyway.
    fn check_consent(&self, place: Place<'_>, _: &Connection, _: Level, report: &mut Report) {
        let Some(state) = place.setup.servers_file(Scope::User) else { return };
        let (state, main) = (self.read(&state).value, main_worktree_of(place.directory));
        let is_trusted = |folder: &Path| {
            state["projects"][&*folder.to_string_lossy()]["hasTrustDialogAccepted"] == true
        };
        if !place.directory.ancestors().chain([&*main]).any(is_trusted) {
            let cause =
                "this folder is not trusted yet, and in a terminal no hook runs until it is";
            report.note("trust", cause, "start claude here, and say that you trust the folder");
        }
    }

    fn variable(&self, place: Place<'_>, name: &str) -> Option<String> {
        Some(last_with(&self.settings(place), &format!("/env/{name}"))?.1.as_str()?.to_owned())
    }
}
