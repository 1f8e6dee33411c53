//! What would keep an agent from running a hook that has just been installed, without a word.

use std::path::Path;

use super::agents::rules_of;
use super::finding::{Finding, Report};
use super::rules::Place;
use crate::install::{Scope, Setup};

/// The problems that the hook in `scope` has for an agent that starts in `directory`. The approvals
/// that the agent itself asks for are not among them.
pub fn obstacles(setup: &'static Setup, scope: Scope<'_>, directory: &Path) -> Vec<Finding> {
    let (rules, mut report) = (rules_of(setup), Report::default());
    rules.check_switches(Place { setup, directory }, &mut report);
    if let Some(file) = setup.hooks_file(scope) {
        rules.check_plugin_switch(&file, &mut report);
    }
    if let Some(file) = setup.hooks_file(scope).filter(|_| rules.skips_bad_files()) {
        rules.read(&file).report_fault(&mut report);
    }
    if let Scope::Project(project) = scope
        && !rules.projects(directory).iter().any(|it| it == project)
    {
        let cause = format!("{} does not read the hooks of a linked git worktree", setup.title);
        report.problem("hook", cause, "install without --scope project");
    }
    report.findings
}
