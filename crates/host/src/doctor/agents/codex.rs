//! Which hooks Codex runs.

use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::doctor::connection::{Connection, Entry};
use crate::doctor::finding::{Level, Report};
use crate::doctor::rules::{Place, Rules, down_from_worktree, main_worktree_of, worktree_of};
use crate::doctor::settings_file::{SettingsFile, last_with};
use crate::install::Scope;
use crate::install::handlers::Handler;

/// The keys of a handler that [`fingerprint`] knows.
const KNOWN_KEYS: [&str; 5] = ["type", "command", "timeout", "async", "statusMessage"];

pub(super) struct Codex;

impl Codex {
    fn config(&self, place: Place<'_>, scope: Scope<'_>) -> Option<SettingsFile> {
        place.setup.servers_file(scope).map(|path| self.read(&path))
    }
}

impl Rules for Codex {
    /// A linked worktree that has a `.codex` gets the hooks of the main worktree, and not its own.
    fn projects(&self, directory: &Path) -> Vec<PathBuf> {
        let (top, main) = (worktree_of(directory), main_worktree_of(directory));
        let in_main = |it: PathBuf| {
            let below = it.strip_prefix(top).ok()?;
            (top == main || it.join(".codex").is_dir()).then(|| main.iter().chain(below).collect())
        };
        down_from_worktree(directory).into_iter().filter_map(in_main).collect()
    }

    fn known_keys(&self) -> Option<&'static [&'static str]> {
        Some(&["description", "hooks"])
    }

    fn skips_bad_files(&self) -> bool {
        true
    }

    fn check_switches(&self, place: Place<'_>, report: &mut Report) {
        let mut configs = Vec::from_iter(self.config(place, Scope::User));
        if configs.first().is_some_and(|user| is_trusted(&user.value, place.directory)) {
            let projects = down_from_worktree(place.directory);
            configs.extend(projects.iter().filter_map(|it| self.config(place, Scope::Project(it))));
        }
        let switch = |key| Some((key, last_with(&configs, &format!("/features/{key}"))?));
        if let Some((key, (file, Value::Bool(false)))) = switch("hooks").or(switch("codex_hooks")) {
            let cause = format!("features.{key} in {} turns every hook off", file.display());
            report.problem("disabled", cause, "set it to true there");
        }
    }

    fn check_consent(&self, place: Place<'_>, ours: &Connection, _: Level, report: &mut Report) {
        let Some(config) = self.config(place, Scope::User).filter(|it| it.is_sound()) else {
            return;
        };
        for (entry, handler) in ours.handlers() {
            let file = entry.file.display();
            let state = &config.value["hooks"]["state"][key(entry, handler)];
            let approve = "start codex, and at \"Hooks need review\" trust them (or type /hooks)";
            let approved = state["trusted_hash"].as_str();
            if entry.project.is_some() && !is_trusted(&config.value, place.directory) {
                let cause = format!("this project is not trusted, so {file} is not read");
                let cure = format!(
                    "in {}, under [projects.{}], set trust_level = \"trusted\"",
                    config.path.display(),
                    json!(main_worktree_of(place.directory).to_string_lossy())
                );
                report.problem("trust", cause, cure);
            } else if state["enabled"] == false {
                let cause = format!("the hook at {} in {file} is turned off", handler.event);
                report.problem("disabled", cause, "start codex, type /hooks, and turn it on");
            } else if approved.is_none() {
                report.problem("approval", format!("hooks in {file} are not approved"), approve);
            } else if fingerprint(handler).is_some_and(|it| approved != Some(&it)) {
                let cause = format!("hooks in {file} have changed since they were approved");
                report.problem("approval", cause, approve);
            }
        }
    }
}

/// Trust in a folder above the repository does not count.
fn is_trusted(config: &Value, directory: &Path) -> bool {
    let level = |it: &Path| config["projects"][&*it.to_string_lossy()]["trust_level"].as_str();
    let folders = [directory, worktree_of(directory), &main_worktree_of(directory)];
    folders.into_iter().find_map(level) == Some("trusted")
}

/// Codex knows a hook by its place, and follows links to its own directory.
fn key(entry: &Entry, Handler { event, position: (group, index), .. }: &Handler) -> String {
    let is_moved = std::env::var_os("CODEX_HOME").is_some_and(|it| !it.is_empty());
    let home = entry.file.parent().filter(|_| is_moved && entry.project.is_none());
    let real = home.and_then(|it| it.canonicalize().ok()).map(|it| it.join("hooks.json"));
    let file = real.as_ref().unwrap_or(&entry.file);
    format!("{}:{}:{group}:{index}", file.display(), event.to_snake_case())
}

/// What Codex records of an approved hook. To ask Codex itself would make it write to its files.
fn fingerprint(Handler { event, matcher, entry, .. }: &Handler) -> Option<String> {
    let mut hook = entry.as_object()?.clone();
    hook.keys().all(|key| KNOWN_KEYS.contains(&key.as_str())).then_some(())?;
    let timeout = match (event.as_str(), entry["timeout"].as_u64()) {
        ("SessionEnd", timeout) => timeout.unwrap_or(1).min(3),
        (_, timeout) => timeout.unwrap_or(600),
    };
    hook.insert("timeout".into(), timeout.max(1).into());
    hook.entry("async").or_insert(false.into());

    let mut group = json!({"event_name": event.to_snake_case(), "hooks": [hook]});
    if !matcher.is_null() && !["UserPromptSubmit", "Stop"].contains(&event.as_str()) {
        group["matcher"] = matcher.clone();
    }
    group.sort_all_objects();
    Some(format!("sha256:{:x}", Sha256::digest(group.to_string())))
}
