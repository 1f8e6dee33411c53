//! The agent that ran this command, and its claim to a name.

use std::env;
use std::path::PathBuf;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::{CLAUDE_CODE, CODEX, Event, Moment};
use drift_guard_core::Presence;
use drift_guard_system::{Process, identify, is_live, name_of_directory};

use super::codex;
use crate::error::Result;
use crate::mailboxes::Mailboxes;

/// The `program` of an agent that is known only through its MCP server.
const MCP: &str = "mcp";
const MAX_SESSION_BYTES: usize = 256;

/// The name that an agent holds.
#[derive(Debug)]
pub struct Held {
    /// The mailbox's name.
    pub name: String,
    /// Whether the agent's hooks deliver its mail.
    pub has_hooks: bool,
    /// Whether one of its subagents runs, whose events cannot be told from its own.
    pub in_subagent: bool,
}

/// The agent that ran this command, as its hook or as its MCP server.
#[derive(Debug)]
pub struct Caller {
    me: Presence,
    given_name: Option<String>,
    moment: Moment,
    /// Whether its process runs many agents, so that only the session tells them apart.
    in_server: bool,
    /// Whether it may be a new session of the process that `me` names, in place of an earlier one.
    may_succeed: bool,
}

impl Caller {
    /// The agent that sent `event`, unless the event is of no concern.
    pub fn of_hook(event: &Event, given_name: Option<String>) -> Option<Self> {
        if matches!(event.moment, Moment::InSubagent | Moment::Other) {
            return None;
        }
        Some(Self::new(
            event.agent.name(),
            event.moment,
            event.project(),
            event.session(),
            given_name,
        ))
    }

    /// The agent that started this MCP server. Codex names the session with each call.
    pub fn of_mcp_server(session: Option<&str>, given_name: Option<String>) -> Self {
        let project = CLAUDE_CODE.project_from_environment();
        Self::new(MCP, Moment::Other, project, session, given_name)
    }

    fn new(
        program: &str,
        moment: Moment,
        project: Option<PathBuf>,
        session: Option<&str>,
        given_name: Option<String>,
    ) -> Self {
        let project = project.or_else(|| env::current_dir().ok()).unwrap_or_default();
        let mut process = Process::caller_of(std::process::id());
        let in_server = process.as_ref().is_some_and(codex::is_server);
        let mut may_succeed = match moment {
            // To Codex, the session that `/new` begins is a fresh one.
            Moment::Start { afresh } => !afresh || program == CODEX.name(),
            // Gemini CLI resumes a session without a word.
            Moment::Prompt => true,
            _ => false,
        };
        if in_server && may_succeed {
            let terminal = process.as_ref().and_then(|it| codex::only_terminal(it, &project));
            may_succeed = terminal.is_some();
            process = terminal.or(process);
        }

        let mut me = Presence::new(program, 0);
        me.directory = project.display().to_string();
        me.session = session.map(|id| id[..id.floor_char_boundary(MAX_SESSION_BYTES)].to_owned());
        if let Some(process) = &process {
            identify(&mut me, process);
        }
        Self { me, given_name, moment, in_server, may_succeed }
    }

    /// Finds the agent's name, or claims one, and records that it was seen. An agent that is
    /// leaving claims none.
    pub fn check_in(&self, mailboxes: &Mailboxes) -> Result<Option<Held>> {
        if self.me.program != MCP && self.me.session.is_none() {
            // A person trying the hook by hand, whose shell must not keep the name from an agent.
            let held = |name| Held { name, has_hooks: true, in_subagent: false };
            return Ok(self.wanted_names().next().map(held));
        }
        if self.moment == Moment::End {
            return self.find(mailboxes);
        }
        if let Some(held) = self.find(mailboxes)? {
            return Ok(Some(held));
        }
        let is_free =
            |known: Option<&Presence>| known.is_none_or(|it| self.owns(it) || !is_live(it));
        let claim = |name: String| self.hold(mailboxes, &name, is_free).transpose();
        self.wanted_names().find_map(claim).transpose()
    }

    /// Frees the agent's name, if it is leaving. Settle its mail first: a batch outlasts its lease
    /// only while its agent is there.
    pub fn check_out(&self, mailboxes: &Mailboxes, held: &Held) -> Result<()> {
        if self.moment == Moment::End && self.me.session.is_some() {
            mailboxes.without_policy(&held.name)?.update_presence(|known| {
                let mut agent = known.filter(|it| self.owns(it))?.clone();
                agent.left = true;
                Some(agent)
            })?;
        }
        Ok(())
    }

    fn wanted_names(&self) -> impl Iterator<Item = String> {
        let directory = || name_of_directory(self.me.directory.as_ref());
        let name = self.given_name.clone().unwrap_or_else(directory);
        (1..).map(move |n| if n == 1 { name.clone() } else { format!("{name}/{n}") })
    }

    /// The name that the agent already holds, or that an earlier session of its process did.
    fn find(&self, mailboxes: &Mailboxes) -> Result<Option<Held>> {
        let owned = |known: Option<&Presence>| known.is_some_and(|it| self.owns(it));
        let inherited = |known: Option<&Presence>| known.is_some_and(|it| self.is_process_of(it));
        let first_of = |names: &[String], may: &dyn Fn(Option<&Presence>) -> bool| {
            names.iter().find_map(|name| self.hold(mailboxes, name, may).transpose())
        };

        let mut used = Vec::new();
        for name in self.wanted_names() {
            if let Some(held) = self.hold(mailboxes, &name, owned)? {
                return Ok(Some(held));
            }
            if mailboxes.without_policy(&name)?.presence()?.is_none() {
                break;
            }
            used.push(name);
        }
        if self.may_succeed
            && let Some(held) = first_of(&used, &inherited)
        {
            return held.map(Some);
        }
        if self.given_name.is_some() || self.moment == (Moment::Start { afresh: true }) {
            return Ok(None);
        }
        // It may have moved to another directory, or its hooks alone may have been given a name.
        let all = mailboxes.names()?;
        let mut held = first_of(&all, &owned);
        if held.is_none() && self.may_succeed {
            held = first_of(&all, &inherited);
        }
        held.transpose()
    }

    fn is_process_of(&self, known: &Presence) -> bool {
        self.me.pid != 0 && (known.pid, &known.instance) == (self.me.pid, &self.me.instance)
    }

    fn owns(&self, known: &Presence) -> bool {
        let same_session = known.session == self.me.session;
        if known.program == MCP && self.me.program == MCP {
            return known.pid == std::process::id() && same_session && is_live(known);
        }
        if self.in_server || self.me.pid == 0 {
            return same_session;
        }
        if known.program == MCP {
            let started_by = Process::caller_of(known.pid);
            return is_live(known) && started_by.is_some_and(|agent| agent.pid == self.me.pid);
        }
        let session_is_moot = self.given_name.is_some() || self.me.session.is_none();
        self.is_process_of(known) && (same_session || session_is_moot)
    }

    /// Records the agent at the mailbox `name`, if `may` allows it in view of who was there.
    fn hold(
        &self,
        mailboxes: &Mailboxes,
        name: &str,
        may: impl Fn(Option<&Presence>) -> bool,
    ) -> Result<Option<Held>> {
        let recorded = mailboxes.without_policy(name)?.update_presence(|known| {
            may(known).then(|| self.next_record(known.filter(|it| self.owns(it))))
        })?;
        Ok(recorded.map(|agent| Held {
            name: name.to_owned(),
            has_hooks: agent.program != MCP,
            in_subagent: agent.subagents > 0,
        }))
    }

    fn next_record(&self, own: Option<&Presence>) -> Presence {
        let mut next = self.me.clone();
        if self.me.program == MCP {
            // With no hooks to say when the agent leaves, the name lasts as long as this server.
            Process::find(std::process::id()).inspect(|server| identify(&mut next, server));
            return own.cloned().unwrap_or(next);
        }
        if let Some(own) = own.filter(|own| own.program != MCP) {
            if self.in_server && !self.may_succeed && is_live(own) {
                // Stay with the terminal that was found earlier.
                (next.pid, next.instance) = (own.pid, own.instance.clone());
            }
            (next.directory, next.subagents) = (own.directory.clone(), own.subagents);
        }
        next.subagents = match self.moment {
            Moment::BeforeSubagent => next.subagents.saturating_add(1),
            Moment::AfterSubagent => next.subagents.saturating_sub(1),
            Moment::AfterTools => next.subagents,
            // A subagent that was refused or cancelled never reports its end.
            _ => 0,
        };
        next
    }
}
