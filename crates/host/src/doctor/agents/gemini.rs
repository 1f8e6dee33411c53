//! Which hooks Gemini CLI runs.

use std::env;
use std::path::{Path, PathBuf};

use crate::doctor::connection::Connection;
use crate::doctor::finding::{Level, Report};
use crate::doctor::rules::{Place, Rules};
use crate::doctor::settings_file::{SettingsFile, Syntax, last_with};
use crate::install::Scope;

const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";

pub(super) struct Gemini;

impl Gemini {
    /// In rising order of precedence.
    fn settings(&self, Place { setup, directory }: Place<'_>) -> Vec<SettingsFile> {
        let files = [Scope::User, Scope::Project(directory)].map(|it| setup.hooks_file(it));
        files.into_iter().flatten().map(|path| self.read(&path)).collect()
    }

    /// It runs no hook in a folder that is not trusted, not even the user's own.
    fn check_trust(&self, place: Place<'_>, undecided: Level, report: &mut Report) -> Option<()> {
        for (name, value) in [("GEMINI_RESTRICTED_MODE", "true"), (TRUST_VARIABLE, "false")] {
            if env::var(name).is_ok_and(|it| it == value) {
                let cause = format!("{name}={value} makes every folder untrusted, so no hook runs");
                report.problem("trust", cause, format!("start gemini without {name}"));
                return None;
            }
        }
        let user = self.read(&place.setup.hooks_file(Scope::User)?);
        if env::var(TRUST_VARIABLE).is_ok_and(|it| it == "true")
            || user.value["security"]["folderTrust"]["enabled"] == false
        {
            return None;
        }
        let moved = env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").filter(|it| !it.is_empty());
        let usual = user.path.with_file_name("trustedFolders.json");
        let folders = self.read(&moved.map_or(usual, PathBuf::from));
        folders.report_fault(report);
        match is_trusted(&folders, place.directory) {
            Some(true) => {}
            Some(false) => report.problem(
                "trust",
                format!("{} distrusts this folder, so no hook runs", folders.path.display()),
                "start gemini here, type /permissions trust, trust the folder, and restart it",
            ),
            None => report.add(
                undecided,
                "trust",
                "this folder is not trusted yet, and no hook runs until it is",
                Some("start gemini here, and say that you trust the folder".into()),
            ),
        }
        Some(())
    }
}

impl Rules for Gemini {
    fn projects(&self, directory: &Path) -> Vec<PathBuf> {
        vec![directory.to_owned()]
    }

    fn syntax(&self) -> Syntax {
        Syntax::JsonWithComments
    }

    fn check_switches(&self, place: Place<'_>, report: &mut Report) {
        let settings = self.settings(place);
        let switch = last_with(&settings, "/hooksConfig/enabled");
        if let Some((file, _)) = switch.filter(|it| it.1 == false) {
            let cause = format!("hooksConfig.enabled in {} turns every hook off", file.display());
            report.problem("disabled", cause, "set it to true there");
        }
    }

    fn check_consent(
        &self,
        place: Place<'_>,
        ours: &Connection,
        undecided: Level,
        report: &mut Report,
    ) {
        self.check_trust(place, undecided, report);
        for file in self.settings(place) {
            let Some(disabled) = file.get("/hooksConfig/disabled").and_then(|it| it.as_array())
            else {
                continue;
            };
            // A hook goes by its command, unless it has a name.
            let mut names = ours.handlers().map(|(_, it)| &it.entry);
            if names.any(|it| disabled.contains(it.get("name").unwrap_or(&it["command"]))) {
                let cause = format!("hooksConfig.disabled in {} has the hook", file.path.display());
                report.problem("disabled", cause, "take it out of that list");
            }
        }
    }
}

/// The rule with the longest path decides.
fn is_trusted(folders: &SettingsFile, directory: &Path) -> Option<bool> {
    let rules = folders.value.as_object()?.iter().filter(|(path, level)| {
        let path = Path::new(path);
        let folder = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
        folder.canonicalize().is_ok_and(|it| directory.starts_with(it))
    });
    rules.max_by_key(|(path, _)| path.len()).map(|(_, level)| level != "DO_NOT_TRUST")
}
