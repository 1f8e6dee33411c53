//! Who gets a broadcast.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use drift_guard_core::Presence;
use drift_guard_system::{Process, identify, is_live};

use crate::error::{Error, Result};
use crate::mailboxes::Mailboxes;

/// Of the agents that have not said that they left, this many of the last seen are considered.
const MAX_PRESENT: usize = 10_000;

impl Mailboxes {
    /// The mailboxes that match `patterns`. With none, the live agents of the git repository that
    /// holds `directory`, in any of its worktrees, and their running subagents. `sender` is left
    /// out, and finding nobody is an error.
    pub fn recipients(
        &self,
        patterns: &[String],
        directory: &Path,
        sender: &str,
    ) -> Result<BTreeSet<String>> {
        if !patterns.is_empty() {
            return Ok(self.registry()?.matching(patterns, sender)?);
        }
        let nobody = |cause: &str| {
            let advice = "name the recipients with a pattern; \"*\" matches every mailbox";
            Error::Invalid(format!("{} {cause}; nothing was sent ({advice})", directory.display()))
        };
        let repository =
            repository_of(directory).ok_or_else(|| nobody("is not in a git repository"))?;
        let mut team = self.team(&repository)?;
        team.remove(sender);
        if team.is_empty() {
            return Err(nobody("is in a repository where no other agent is running"));
        }
        Ok(team)
    }

    fn team(&self, repository: &Path) -> Result<BTreeSet<String>> {
        let agents = self.live_on_this_machine(MAX_PRESENT)?;
        let works_here = |agent: &Presence| {
            repository_of(agent.directory.as_ref()).is_some_and(|it| it == repository)
        };
        let members: Vec<_> = agents.iter().filter(|(_, agent)| works_here(agent)).collect();
        // A subagent may work in a directory of its own.
        let has_member_as_parent = |name: &str, agent: &Presence| {
            members.iter().any(|(parent, it)| {
                it.pid == agent.pid
                    && name.strip_prefix(parent.as_str()).is_some_and(|id| id.starts_with(':'))
            })
        };
        let subagents = agents.iter().filter(|(name, agent)| has_member_as_parent(name, agent));
        Ok(subagents.chain(members.iter().copied()).map(|(name, _)| name.clone()).collect())
    }

    /// On another machine, the same path is another directory.
    pub(crate) fn live_on_this_machine(&self, limit: usize) -> Result<Vec<(String, Presence)>> {
        let mut me = Presence::new("", 0);
        Process::find(std::process::id()).inspect(|process| identify(&mut me, process));
        let mut agents = Vec::new();
        for it in self.labelled(Presence::PRESENT, limit)? {
            if !Presence::from_present_label(&it.label).is_some_and(|agent| is_live(&agent)) {
                continue;
            }
            match self.without_policy(&it.mailbox)?.presence().map_err(Error::from) {
                Ok(Some(agent)) if is_live(&agent) && (agent.pid == 0 || agent.host == me.host) => {
                    agents.push((it.mailbox, agent));
                }
                Err(error) if !error.is_damage() => return Err(error),
                _ => {}
            }
        }
        Ok(agents)
    }
}

/// The git directory that all worktrees of `directory`'s repository share, as
/// gitrepository-layout(5) describes it. Git itself need not be installed.
pub(crate) fn repository_of(directory: &Path) -> Option<PathBuf> {
    let directory = directory.canonicalize().ok()?;
    let top = directory.ancestors().find(|it| it.join(".git").exists())?;
    let own = match fs::read_to_string(top.join(".git")) {
        Ok(link) => top.join(link.strip_prefix("gitdir:")?.trim()),
        Err(_) => top.join(".git"),
    };
    let common = fs::read_to_string(own.join("commondir")).unwrap_or_default();
    own.join(common.trim()).canonicalize().ok()
}
