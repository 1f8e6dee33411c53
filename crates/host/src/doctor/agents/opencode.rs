//! Which settings OpenCode needs in order to start.

use crate::doctor::finding::Report;
use crate::doctor::rules::{Place, Rules};
use crate::doctor::settings_file::Syntax;
use crate::install::Scope;

pub(super) struct OpenCode;

impl Rules for OpenCode {
    fn syntax(&self) -> Syntax {
        Syntax::OpenCode
    }

    fn check_switches(&self, Place { setup, directory }: Place<'_>, report: &mut Report) {
        let projects = self.projects(directory);
        let scopes = [Scope::User].into_iter().chain(projects.iter().map(|it| Scope::Project(it)));
        let above_plugins =
            scopes.filter_map(|it| Some(setup.hooks_file(it)?.ancestors().nth(2)?.to_owned()));
        for folder in above_plugins.chain(projects.iter().cloned()) {
            for name in ["opencode.json", "opencode.jsonc"] {
                self.read(&folder.join(name)).report_fault(report);
            }
        }
    }
}
