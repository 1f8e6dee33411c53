//! How an agent's settings run drift-guard: the words that `install` writes, and reading them back.

use std::path::Path;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::CodingAgent;
use drift_guard_store::default_location;
use drift_guard_system::name_of_directory;

use super::command::{absolute, command_line, locate, store_without_password};
use crate::error::Result;
use crate::mailboxes::Mailboxes;

/// The variables that choose the store, the name and the policy. Some agents pass on only those
/// that their settings list.
pub(super) const VARIABLES: [&str; 4] =
    ["DRIFT_GUARD_STORE", "DRIFT_GUARD_AGENT", "DRIFT_GUARD_CONFIG", "XDG_STATE_HOME"];

/// The program, and the flags that `install` gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation {
    /// The path of drift-guard.
    pub program: String,
    /// The value of `--agent`.
    pub agent: Option<String>,
    /// The value of `--store`.
    pub store: Option<String>,
    /// The value of `--config`.
    pub config: Option<String>,
    /// Whether the hook has `--wake`.
    pub wake: bool,
}

/// A command of ours that was found in an agent's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Found {
    /// What it runs.
    pub run: Invocation,
    /// The variables that it sets before the program.
    pub variables: Vec<(String, String)>,
    /// Whether it is the waker, which delivers no mail.
    pub is_waker: bool,
    /// Whether it is other than `install` writes it, and so is the user's to change.
    pub is_edited: bool,
}

impl Invocation {
    /// This program with these flags, as they must be written to mean the same in any directory.
    pub fn new(
        called_as: &Path,
        agent: Option<&str>,
        store: Option<&str>,
        config: Option<&Path>,
    ) -> Result<Self> {
        Ok(Self {
            program: locate(called_as)?,
            agent: agent.map(String::from),
            store: store.map(store_without_password).transpose()?,
            config: config.map(absolute).transpose()?,
            wake: false,
        })
    }

    /// The name of an agent that it serves in `directory`, unless it is given one. Only a store in a
    /// file is asked whether another directory has that name, since a server may be far or down.
    pub fn name_in(&self, directory: &Path) -> String {
        let ask_store = || {
            let location = self.store.clone().or_else(|| default_location().ok())?;
            let is_file = !location.contains("://") || location.starts_with("sqlite:");
            is_file.then(|| Mailboxes::if_made(&location))?.ok()??.name_for(directory).ok()
        };
        ask_store().unwrap_or_else(|| name_of_directory(directory))
    }

    /// `--agent`, `--store` and `--config`, as far as it has them.
    pub fn flags(&self) -> impl Iterator<Item = String> {
        [("agent", &self.agent), ("store", &self.store), ("config", &self.config)]
            .into_iter()
            .filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)))
    }

    /// The hook's command.
    pub fn hook(&self, agent: &CodingAgent) -> Vec<String> {
        let start = [&self.program, "hook", agent.name()].map(String::from);
        start.into_iter().chain(self.flags()).chain(self.wake.then(|| "--wake".into())).collect()
    }

    /// The MCP server's command.
    pub fn mcp(&self) -> Vec<String> {
        [self.program.clone(), "mcp".into()].into_iter().chain(self.flags()).collect()
    }

    /// The hook's command, as one line for a shell.
    pub fn hook_line(&self, agent: &CodingAgent) -> Result<String> {
        command_line(&self.hook(agent))
    }
}

impl Found {
    /// The hook of `agent` in a line for a shell, wherever the program was at the time.
    pub fn in_line(line: &str, agent: &CodingAgent) -> Option<Self> {
        let words = shlex::split(line)?;
        let variables = words.iter().map_while(|word| assignment(word)).collect::<Vec<_>>();
        let words = &words[variables.len()..];
        words.first().filter(|word| is_program(word))?;
        let found = Self::in_words(words, &["hook", agent.name()])?;
        Some(Self { is_edited: found.is_edited || !variables.is_empty(), variables, ..found })
    }

    /// The command that `words` are, if they have that `subcommand`. The first is the program.
    pub fn in_words(words: &[String], subcommand: &[&str]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let at = arguments.windows(subcommand.len()).position(|it| it == subcommand)?;
        let mut found = Self { is_edited: at > 0, ..Self::default() };
        found.run.program = program.clone();
        let mut flags = arguments[..at].iter().chain(&arguments[at + subcommand.len()..]);
        while let Some(word) = flags.next() {
            let (flag, value) = word.split_once('=').map_or((&**word, None), |(a, b)| (a, Some(b)));
            let slot = match flag {
                "--agent" => &mut found.run.agent,
                "--store" => &mut found.run.store,
                "--config" => &mut found.run.config,
                _ => {
                    match word.as_str() {
                        "--wake" => found.run.wake = true,
                        "--waker" => found.is_waker = true,
                        _ => found.is_edited = true,
                    }
                    continue;
                }
            };
            found.is_edited |= value.is_none();
            *slot = value.map(String::from).or_else(|| flags.next().cloned());
        }
        Some(found)
    }
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}

pub(super) fn is_program(word: &str) -> bool {
    Path::new(word).file_stem() == Some("drift-guard".as_ref())
}
