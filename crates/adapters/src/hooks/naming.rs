//! Which mailbox is a coding agent's.
//!
//! An agent wants the name that it was given, or else its project directory's. It holds the first
//! of `NAME`, `NAME/2`, `NAME/3`... that no live agent held when it came, and keeps that one. No
//! directory's name has a slash, so a suffix never lands on another project's mailbox.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use drift_guard_core::store::Store;
use drift_guard_core::{Mailbox, Presence, Result};

use super::event::Moment;
use super::liveness::identify;
use super::process::Process;
use super::{CLAUDE_CODE, Event, codex, is_live};

/// The `program` of an agent that is known only through its MCP server.
const MCP: &str = "mcp";
/// Leaves room for a suffix in a mailbox's name.
const MAX_DIRECTORY_NAME_BYTES: usize = 240;
const MAX_SESSION_BYTES: usize = 256;

/// The name that an agent in `directory` wants.
pub fn name_of_directory(directory: &Path) -> String {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(char::is_control, "_");
    let name = name[..name.floor_char_boundary(MAX_DIRECTORY_NAME_BYTES)].trim();
    if name.is_empty() { "agent" } else { name }.to_owned()
}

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
        let project = event.project_from_environment().or(event.text("cwd").map(PathBuf::from));
        let session = event.text("session_id");
        Some(Self::new(event.agent.name, event.moment, project, session, given_name))
    }

    /// The agent that started this MCP server. Codex names the session with each call.
    pub fn of_mcp_server(session: Option<&str>, given_name: Option<String>) -> Self {
        let project = CLAUDE_CODE.project_variable.and_then(env::var_os).map(PathBuf::from);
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
            Moment::Start { afresh } => !afresh || program == codex::CODEX.name,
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
    /// leaving frees its name instead, and gets none.
    pub fn check_in(&self, store: &Arc<dyn Store>) -> Result<Option<Held>> {
        if self.me.program != MCP && self.me.session.is_none() {
            // A person trying the hook by hand, whose shell must not keep the name from an agent.
            let held = |name| Held { name, has_hooks: true, in_subagent: false };
            return Ok(self.wanted_names().next().map(held));
        }
        if self.moment == Moment::End {
            return self.find(store).map(|_| None);
        }
        if let Some(held) = self.find(store)? {
            return Ok(Some(held));
        }
        let is_free =
            |known: Option<&Presence>| known.is_none_or(|it| self.owns(it) || !is_live(it));
        let claim = |name: String| self.hold(store, &name, is_free).transpose();
        self.wanted_names().find_map(claim).transpose()
    }

    fn wanted_names(&self) -> impl Iterator<Item = String> {
        let directory = || name_of_directory(self.me.directory.as_ref());
        let name = self.given_name.clone().unwrap_or_else(directory);
        (1..).map(move |n| if n == 1 { name.clone() } else { format!("{name}/{n}") })
    }

    /// The name that the agent already holds, or that an earlier session of its process did.
    fn find(&self, store: &Arc<dyn Store>) -> Result<Option<Held>> {
        let owned = |known: Option<&Presence>| known.is_some_and(|it| self.owns(it));
        let inherited = |known: Option<&Presence>| known.is_some_and(|it| self.is_process_of(it));
        let first_of = |names: &[String], may: &dyn Fn(Option<&Presence>) -> bool| {
            names.iter().find_map(|name| self.hold(store, name, may).transpose())
        };

        let mut used = Vec::new();
        for name in self.wanted_names() {
            if let Some(held) = self.hold(store, &name, owned)? {
                return Ok(Some(held));
            }
            if open(store, &name)?.presence()?.is_none() {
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
        let all = store.names()?;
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
        store: &Arc<dyn Store>,
        name: &str,
        may: impl Fn(Option<&Presence>) -> bool,
    ) -> Result<Option<Held>> {
        let recorded = open(store, name)?.update_presence(|known| {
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
        next.left = self.moment == Moment::End;
        next
    }
}

/// With no policy, so that a look at another agent's mailbox changes nothing.
fn open(store: &Arc<dyn Store>, name: &str) -> Result<Mailbox> {
    Mailbox::builder().store(store.clone()).open(name)
}
