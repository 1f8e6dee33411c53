//! Whether an agent or one of its subagents made a call to the MCP server that they share.

use std::thread;
use std::time::{Duration, Instant};

use drift_guard_adapters::hooks::transcript_has_lately;
use drift_guard_core::Presence;
use drift_guard_system::is_live;

use super::held::{Held, SUBAGENT_OF};
use crate::error::Result;
use crate::mailboxes::Mailboxes;

const MAX_SUBAGENTS: usize = 256;
/// Claude Code writes its transcripts ten times a second.
const TRANSCRIPT_WAIT: Duration = Duration::from_secs(1);
const TRANSCRIPT_POLL: Duration = Duration::from_millis(20);

impl Mailboxes {
    /// The running subagent of `agent` that made a call, or else `agent`. Codex names the `thread`.
    /// Claude Code gives only the id of the `tool_use`, which is in its maker's transcript.
    pub fn maker_of_call(
        &self,
        agent: Held,
        thread: Option<&str>,
        tool_use: Option<&str>,
    ) -> Result<Held> {
        let mut subagents = match thread.or(tool_use) {
            Some(_) => self.running_subagents(&agent.name)?,
            None => Vec::new(),
        };
        let address = thread.map(|id| format!("{}:{id}", agent.name));
        let found = subagents.iter().position(|it| Some(&it.name) == address.as_ref());
        let found = found.or_else(|| in_transcripts(&agent, &subagents, tool_use?));
        Ok(found.map_or(agent, |index| subagents.swap_remove(index)))
    }

    fn running_subagents(&self, parent: &str) -> Result<Vec<Held>> {
        let mut wanted = Presence::new("", 0);
        wanted.session = Some(format!("{SUBAGENT_OF}{parent}"));
        let mut running = Vec::new();
        for it in self.labelled(&wanted.session_label().unwrap_or_default(), MAX_SUBAGENTS)? {
            let record = self
                .reader_of(&it.mailbox)?
                .filter(|it| it.session == wanted.session && is_live(it));
            if record.is_some() {
                running.push(Held {
                    name: it.mailbox,
                    has_hooks: true,
                    in_subagent: false,
                    damaged: Vec::new(),
                    record,
                });
            }
        }
        Ok(running)
    }
}

fn in_transcripts(agent: &Held, subagents: &[Held], tool_use: &str) -> Option<usize> {
    let id = format!("\"id\":\"{tool_use}\"");
    let made_it = |held: &Held| {
        let transcript = held.record.as_ref().and_then(|it| it.transcript.as_deref());
        transcript.is_some_and(|path| transcript_has_lately(path.as_ref(), &id))
    };
    let began = Instant::now();
    while !subagents.is_empty() && !made_it(agent) && began.elapsed() < TRANSCRIPT_WAIT {
        if let Some(index) = subagents.iter().position(made_it) {
            return Some(index);
        }
        thread::sleep(TRANSCRIPT_POLL);
    }
    None
}
