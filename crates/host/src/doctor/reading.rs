//! Finding our commands in an agent's files.

use std::path::Path;

use drift_guard_adapters::BoundaryHook;

use super::connection::{Connection, Entry};
use super::finding::Report;
use super::rules::Rules;
use super::settings_file::SettingsFile;
use crate::install::handlers::handlers_in;
use crate::install::invocation::Found;
use crate::install::plugins::Plugin;
use crate::install::setup::Kind;
use crate::install::{Scope, Setup, file, servers};

impl Connection {
    /// Reports each file that the agent cannot use.
    pub fn read(setup: &Setup, rules: &dyn Rules, directory: &Path, report: &mut Report) -> Self {
        let (mut connection, mut seen) = (Self::default(), Vec::new());
        let projects = rules.projects(directory);
        for scope in [Scope::User].into_iter().chain(projects.iter().map(|it| Scope::Project(it))) {
            // In the home directory, the project's settings are the user's.
            let Some(path) = setup.hooks_file(scope).filter(|it| !seen.contains(it)) else {
                continue;
            };
            match setup.kind {
                Kind::Plugin(plugin) => connection.read_plugin(plugin, &path, scope),
                Kind::Settings(_) => connection.read_settings(setup, rules, &path, scope, report),
            }
            seen.push(path);
        }
        for path in rules.other_files(directory) {
            connection.add_hooks(setup, &rules.read(&path), Scope::Project(directory), report);
        }
        connection
    }

    fn read_settings(
        &mut self,
        setup: &Setup,
        rules: &dyn Rules,
        path: &Path,
        scope: Scope<'_>,
        report: &mut Report,
    ) {
        self.add_hooks(setup, &rules.read(path), scope, report);
        let Some(servers) = setup.servers_file(scope).map(|it| rules.read(&it)) else { return };
        servers.report_fault(report);
        let found = servers::server_in(&servers.value);
        self.servers.extend(found.map(|found| Entry::new(&servers.path, scope, found)));
    }

    fn add_hooks(
        &mut self,
        setup: &Setup,
        file: &SettingsFile,
        scope: Scope<'_>,
        report: &mut Report,
    ) {
        file.report_fault(report);
        self.is_unsure |= !file.is_sound() && !file.value.is_object();
        for handler in handlers_in(&file.value, setup.hooks) {
            let mut entry = Entry::new(&file.path, scope, handler.found.clone());
            // `install` does not update a hook that has been moved to another file.
            entry.found.is_edited |= setup.hooks_file(scope).as_ref() != Some(&file.path);
            self.hooks.push(Entry { handler: Some(handler), ..entry });
        }
    }

    fn read_plugin(&mut self, plugin: &Plugin, path: &Path, scope: Scope<'_>) {
        let bytes = file::read(path).unwrap_or_default();
        let Some((hook, mcp)) = Plugin::commands_in(&String::from_utf8_lossy(&bytes)) else {
            return;
        };
        let entry = |found| Entry::new(path, scope, found);
        self.hooks.extend(Found::in_words(&hook, &["hook", plugin.hooks.name()]).map(entry));
        self.servers.extend(mcp.and_then(|mcp| Found::in_words(&mcp, &["mcp"])).map(entry));
    }
}

impl Entry {
    fn new(file: &Path, scope: Scope<'_>, found: Found) -> Self {
        let project = match scope {
            Scope::User => None,
            Scope::Project(project) => Some(project.to_owned()),
        };
        Self { file: file.to_owned(), project, found, handler: None }
    }
}
