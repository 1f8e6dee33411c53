//! The commands that a cure gives, as they must be typed here.

use drift_guard_store::{absolute, redact};

use super::connection::Entry;
use super::store;
use super::surroundings::Doctor;
use crate::install::{Invocation, Setup, command_line, shortest_name};

impl Doctor {
    /// Ours, with these words, in backticks.
    pub(super) fn command(&self, words: &[String]) -> String {
        format!("`{}`", self.line(words))
    }

    /// `status` with that flag for the mailbox `name`. It must never act on another store, so a
    /// `--store` with a password stays, masked.
    pub(super) fn status_command(&self, flag: &str, name: &str) -> String {
        let store = self.store.as_deref().map(|it| format!("--store={}", store::shown(it)));
        let end_of_flags = name.starts_with('-').then(|| "--".into());
        let words = ["status".into(), flag.into()].into_iter().chain(store).chain(end_of_flags);
        let command = self.command(&words.chain([name.into()]).collect::<Vec<_>>());
        let is_masked = self.store.is_some() && self.store_flag().is_none();
        command + if is_masked { " (with the store's whole URL)" } else { "" }
    }

    /// The `install` for an agent that has no hook.
    pub(super) fn first_install(&self, setup: &Setup, flags: &[&str]) -> String {
        let run = Invocation { store: self.store_flag(), ..Invocation::default() };
        format!("run {}", self.command(&install_words(setup, &run, flags)))
    }

    /// The `install` that writes `entry` again with its own flags, or else what to do by hand.
    pub(super) fn reinstall(&self, setup: &Setup, entry: &Entry, flags: &[&str]) -> String {
        self.install_over(setup, entry, &entry.found.run, flags)
    }

    /// As [`reinstall`](Self::reinstall), with the flags of `run`.
    pub(super) fn install_over(
        &self,
        setup: &Setup,
        entry: &Entry,
        run: &Invocation,
        flags: &[&str],
    ) -> String {
        let run =
            Invocation { store: run.store.clone().filter(|it| redact(it) == *it), ..run.clone() };
        let mut words = install_words(setup, &run, flags);
        words.extend(entry.project.iter().flat_map(|_| ["--scope".into(), "project".into()]));
        let elsewhere = entry.project.as_ref().filter(|it| **it != self.directory);
        let go_there = elsewhere.and_then(|it| command_line(&["cd", it.to_str()?]).ok());
        let go_there = go_there.map(|it| it + " && ").unwrap_or_default();
        let run = format!("run `{go_there}{}`", self.line(&words));
        if !entry.found.is_edited {
            return run;
        }
        format!("take the command that you have edited out of {}, and {run}", entry.file.display())
    }

    /// The `--store` that was given, unless it has a password.
    pub(super) fn store_flag(&self) -> Option<String> {
        absolute(self.store.as_deref().filter(|it| redact(it) == *it)?).ok()
    }

    fn line(&self, words: &[String]) -> String {
        let words = [&[shortest_name(&self.program).to_owned()], words].concat();
        command_line(&words).unwrap_or_else(|_| words.join(" "))
    }
}

fn install_words(setup: &Setup, run: &Invocation, flags: &[&str]) -> Vec<String> {
    let words = ["install", setup.name()].into_iter().chain(flags.iter().copied());
    words.map(String::from).chain(run.flags()).collect()
}
