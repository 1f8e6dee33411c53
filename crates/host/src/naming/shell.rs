//! The coding agent in whose shell a command runs.

use std::{env, iter};

use drift_guard_core::Presence;
use drift_guard_system::{Process, is_live};

use super::held::is_subagent;
use super::names::Names;
use super::user::name_from_environment;
use crate::error::Result;
use crate::mailboxes::Mailboxes;

/// An agent that runs a command now is among those that were seen last.
const MAX_PRESENT: usize = 256;
const MAX_ANCESTORS: usize = 64;

impl Mailboxes {
    /// The name of the running agent that started this process, unless `DRIFT_GUARD_AGENT` names
    /// another.
    pub fn agent_of_this_shell(&self) -> Result<Option<String>> {
        // Codex's sandbox hides its processes, and one of its servers runs many agents.
        let found = match env::var("CODEX_SESSION_ID") {
            Ok(session) => self.agent_in_session(session)?,
            Err(_) => None,
        };
        let found = if found.is_some() { found } else { self.agent_above()? };
        Ok(found
            .filter(|it| name_from_environment().is_none_or(|name| Names::given(&name).has(it))))
    }

    fn agent_in_session(&self, session: String) -> Result<Option<String>> {
        let mut wanted = Presence::new("", 0);
        wanted.session = Some(session);
        let labelled = self.labelled(&wanted.session_label().unwrap_or_default(), MAX_PRESENT)?;
        self.only_agent(labelled.into_iter().map(|it| it.mailbox))
    }

    fn agent_above(&self) -> Result<Option<String>> {
        let present = self.labelled(Presence::PRESENT, MAX_PRESENT)?;
        let me = Process::find(std::process::id()).filter(|_| !present.is_empty());
        for process in iter::successors(me, |it| Process::find(it.parent)).take(MAX_ANCESTORS) {
            let is_it =
                |label| Presence::from_present_label(label).is_some_and(|it| it.pid == process.pid);
            let names = present.iter().filter(|it| is_it(&it.label)).map(|it| it.mailbox.clone());
            if let Some(name) = self.only_agent(names)? {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// The one of `names` that has a running agent, if just one does.
    fn only_agent(&self, names: impl Iterator<Item = String>) -> Result<Option<String>> {
        let mut running = Vec::new();
        for name in names {
            if self.reader_of(&name)?.is_some_and(|it| is_live(&it) && !is_subagent(&it)) {
                running.push(name);
            }
        }
        Ok(running.pop().filter(|_| running.is_empty()))
    }
}
