//! The agent that ran this command, and its claim to a name.

use std::cell::Cell;
use std::env;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::{CLAUDE_CODE, CODEX, Event, GEMINI, Moment};
use drift_guard_core::Presence;
use drift_guard_core::store::UNSEEN;
use drift_guard_system::{Process, identify, is_live, name_of_directory};

use super::codex;
use super::held::{Held, is_subagent};
use super::names::{Names, is_in};
use crate::error::{Error, Result};
use crate::mailboxes::Mailboxes;

/// The `program` of an agent that is known only through its MCP server.
const MCP: &str = "mcp";
const MAX_SESSION_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 4096;
/// The most mailboxes of one process or session that are tried.
const MAX_LABELLED: usize = 1000;
/// With more damaged names than this, it is the store that is damaged.
const MAX_DAMAGED: usize = 16;
/// How many mailboxes of format 1, whose readers have no labels, are searched as a session starts.
const UNSEEN_AT_START: usize = 100;
/// The bounds of that search for an agent that was already running, and so probably has a name.
const UNSEEN_LATER: usize = 10_000;
const UNSEEN_TIME: Duration = Duration::from_secs(3);

/// What an agent found at a mailbox.
#[expect(clippy::large_enum_variant, reason = "returned once and never stored")]
enum Visit {
    Held(Held),
    AnotherAgent,
    Nobody,
    Damaged(Error),
}

/// Whether an agent may have a mailbox, in view of who was there.
type May<'a> = &'a dyn Fn(Option<&Presence>) -> bool;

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
    /// Whether the event is of one of its subagents, and so says nothing of the agent itself.
    by_subagent: bool,
    /// Whether it runs beside the agent's hook, which keeps the record.
    only_looks: bool,
}

impl Caller {
    /// The agent that sent `event`, or whose subagent did, unless the event is of no concern.
    pub fn of_hook(event: &Event, given_name: Option<String>) -> Option<Self> {
        let by_subagent = event.subagent().is_some();
        if event.moment == Moment::Other || (by_subagent && !event.agent.names_subagents()) {
            return None;
        }
        let moment = if by_subagent { Moment::Other } else { event.moment };
        let (program, project) = (event.agent.name(), event.project());
        let mut caller = Self::new(program, moment, project, event.session(), given_name);
        caller.by_subagent = by_subagent;
        caller.me.busy = event.shows_busy();
        caller.me.transcript = event.own_transcript().map(|path| path.display().to_string());
        caller.me.transcript.take_if(|path| path.len() > MAX_PATH_BYTES);
        Some(caller)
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
        Self {
            me,
            given_name,
            moment,
            in_server,
            may_succeed,
            by_subagent: false,
            only_looks: false,
        }
    }

    /// Finds the agent's name, or claims one, and records that it was seen. An agent that is
    /// leaving claims none, nor does a subagent for its parent.
    pub fn check_in(&self, mailboxes: &Mailboxes) -> Result<Option<Held>> {
        if self.me.program != MCP && self.me.session.is_none() {
            // A person trying the hook by hand, whose shell must not keep the name from an agent.
            let held = |name| Held {
                name,
                has_hooks: true,
                in_subagent: false,
                damaged: vec![],
                record: None,
            };
            return Ok(self.wanted_names().next().map(held));
        }
        if self.moment == Moment::End || self.by_subagent {
            return self.find(mailboxes);
        }
        if let Some(held) = self.find(mailboxes)? {
            return Ok(Some(held));
        }
        self.claim(mailboxes)
    }

    /// The name that the agent's own hook has claimed, if it has by now. This records nothing new.
    pub fn look_up(self, mailboxes: &Mailboxes) -> Result<Option<Held>> {
        Self { moment: Moment::Other, may_succeed: false, only_looks: true, ..self }.find(mailboxes)
    }

    /// Takes the first name that is this agent's to take.
    fn claim(&self, mailboxes: &Mailboxes) -> Result<Option<Held>> {
        let directory = self.given_name.is_none().then_some(self.me.directory.as_str());
        let is_here = |known: &Presence| directory.is_none_or(|it| is_in(known, it));
        let was_here =
            |known: Option<&Presence>| known.is_some_and(|it| !is_live(it) && is_here(it));
        let names = match &self.given_name {
            Some(name) => Names::given(name),
            None => mailboxes.names_for(&self.me.directory)?,
        };

        // Of two agents in one directory, one that is resumed gets back the name that it had.
        let mut earlier =
            self.labelled_names(mailboxes, Vec::from_iter(self.me.session_label()))?;
        earlier.retain(|name| names.has(name));
        let is_resumed = |known: Option<&Presence>| {
            was_here(known) && known.is_some_and(|it| it.session == self.me.session)
        };
        if let Some(held) = self.first_of(mailboxes, &earlier, &is_resumed)? {
            return Ok(Some(held));
        }

        let mut damaged = Vec::new();
        for name in names.in_order() {
            // Damage beyond the reader's record would show only when the agent takes its mail.
            let visit = match mailboxes.without_policy(&name)?.check().map_err(Error::from) {
                Err(error) if error.is_damage() => Visit::Damaged(error),
                checked => {
                    checked?;
                    let abandoned = mailboxes.abandoned(&name)?;
                    self.visit(mailboxes, &name, &|known| {
                        known.is_none_or(|it| self.owns(it))
                            || was_here(known)
                            || known == abandoned.as_ref()
                    })?
                }
            };
            match visit {
                Visit::Held(held) => return Ok(Some(Held { damaged, ..held })),
                Visit::Damaged(error) if damaged.len() == MAX_DAMAGED => return Err(error),
                Visit::Damaged(_) => damaged.push(name),
                // An agent in another directory was quicker.
                Visit::AnotherAgent
                    if directory.is_some() && mailboxes.names_for(&self.me.directory)? != names =>
                {
                    return self.claim(mailboxes);
                }
                Visit::AnotherAgent | Visit::Nobody => {}
            }
        }
        Ok(None)
    }

    /// Frees the agent's name if it is leaving, and else records whether it is now `idle`. Settle its
    /// mail first: a batch outlasts its lease only while its agent is there.
    pub fn check_out(&self, mailboxes: &Mailboxes, held: &Held, idle: bool) -> Result<()> {
        let leaves = self.moment == Moment::End;
        if (leaves || idle) && self.me.session.is_some() {
            mailboxes.without_policy(&held.name)?.update_presence(|known| {
                let mut agent = known.filter(|it| self.owns(it))?.clone();
                (agent.left, agent.busy) = (leaves, Some(false));
                agent.waker.take_if(|_| leaves);
                Some(agent)
            })?;
        }
        Ok(())
    }

    fn wanted_names(&self) -> impl Iterator<Item = String> {
        let directory = || name_of_directory(self.me.directory.as_ref());
        let name = self.given_name.clone().unwrap_or_else(directory);
        Names::given(&name).in_order()
    }

    /// The name that the agent already holds, or that an earlier session of its process did.
    fn find(&self, mailboxes: &Mailboxes) -> Result<Option<Held>> {
        let owned = |known: Option<&Presence>| known.is_some_and(|it| self.owns(it));
        let inherited = |known: Option<&Presence>| known.is_some_and(|it| self.is_process_of(it));
        let (mut used, mut damaged) = (Vec::new(), 0);
        for name in self.wanted_names() {
            match self.visit(mailboxes, &name, &owned)? {
                Visit::Held(held) => return Ok(Some(held)),
                Visit::AnotherAgent => used.push(name),
                Visit::Nobody => break,
                Visit::Damaged(error) if damaged == MAX_DAMAGED => return Err(error),
                Visit::Damaged(_) => damaged += 1,
            }
        }
        if self.may_succeed
            && let Some(held) = self.first_of(mailboxes, &used, &inherited)?
        {
            return Ok(Some(held));
        }
        if self.moment == (Moment::Start { afresh: true }) {
            if !self.may_succeed || self.given_name.is_some() {
                return Ok(None);
            }
            // Its name may be a longer one, such as `pay/shop`.
            let labelled =
                self.labelled_names(mailboxes, Vec::from_iter(self.me.process_label()))?;
            return self.first_of(mailboxes, &labelled, &|known| {
                inherited(known) && known.is_some_and(|it| is_in(it, &self.me.directory))
            });
        }

        // It may have moved to another directory, its hooks alone may have been given a name, or
        // a mailbox before its own may have been removed.
        let labelled = self.labelled_names(mailboxes, self.own_labels())?;
        if let Some(held) = self.first_of(mailboxes, &labelled, &owned)? {
            return Ok(Some(held));
        }
        let of_servers = self.labelled_names(mailboxes, self.labels_of_mcp_servers())?;
        if let Some(held) = self.first_of(mailboxes, &of_servers, &owned)? {
            return Ok(Some(held));
        }
        if self.may_succeed
            && let Some(held) = self.first_of(mailboxes, &labelled, &inherited)?
        {
            return Ok(Some(held));
        }
        let unseen = self.unseen_names(mailboxes)?;
        match self.first_of(mailboxes, &unseen, &owned)? {
            None if self.may_succeed => self.first_of(mailboxes, &unseen, &inherited),
            held => Ok(held),
        }
    }

    /// A record that this agent [owns](Self::owns) or inherits has one of these labels, unless its
    /// MCP server wrote it before any hook ran.
    fn own_labels(&self) -> Vec<String> {
        let mut labels = Vec::from_iter(self.me.process_label());
        if self.in_server || self.me.pid == 0 {
            labels.extend(self.me.session_label());
        }
        if self.me.program == MCP {
            labels.extend(Process::find(std::process::id()).as_ref().and_then(label_of));
        }
        labels
    }

    /// The labels of the MCP servers that this hook's agent has started.
    fn labels_of_mcp_servers(&self) -> Vec<String> {
        if self.me.program == MCP || self.in_server {
            return Vec::new();
        }
        let Some(agent) = Process::find(self.me.pid) else { return Vec::new() };
        let servers = Process::all().filter(|process| {
            process.started >= agent.started
                && process.arguments().iter().any(|word| word == MCP)
                && Process::caller_of(process.pid).is_some_and(|caller| caller.pid == agent.pid)
        });
        servers.filter_map(|server| label_of(&server)).collect()
    }

    fn labelled_names(&self, mailboxes: &Mailboxes, labels: Vec<String>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for label in labels {
            names
                .extend(mailboxes.labelled(&label, MAX_LABELLED)?.into_iter().map(|it| it.mailbox));
        }
        if let Some(given) = &self.given_name {
            names.retain(|name| Names::given(given).has(name));
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The mailboxes of format 1 that may be this agent's. One gets labels at its first write, and
    /// an agent that finds none claims a name, so no agent searches twice.
    fn unseen_names(&self, mailboxes: &Mailboxes) -> Result<Vec<String>> {
        if self.given_name.is_some() {
            return Ok(Vec::new());
        }
        let starts = matches!(self.moment, Moment::Start { .. });
        let unseen =
            mailboxes.labelled(UNSEEN, if starts { UNSEEN_AT_START } else { UNSEEN_LATER })?;
        let (began, mut names) = (Instant::now(), Vec::new());
        for name in unseen.into_iter().map(|it| it.mailbox) {
            if began.elapsed() > UNSEEN_TIME {
                break;
            }
            match mailboxes.without_policy(&name)?.presence().map_err(Error::from) {
                Ok(Some(known)) if self.owns(&known) || self.is_process_of(&known) => {
                    names.push(name);
                }
                Err(error) if !error.is_damage() => return Err(error),
                _ => {}
            }
        }
        Ok(names)
    }

    fn first_of(
        &self,
        mailboxes: &Mailboxes,
        names: &[String],
        may: May<'_>,
    ) -> Result<Option<Held>> {
        for name in names {
            if let Visit::Held(held) = self.visit(mailboxes, name, may)? {
                return Ok(Some(held));
            }
        }
        Ok(None)
    }

    fn is_process_of(&self, known: &Presence) -> bool {
        self.me.pid != 0
            && (known.pid, &known.instance) == (self.me.pid, &self.me.instance)
            && !is_subagent(known)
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
    fn visit(&self, mailboxes: &Mailboxes, name: &str, may: May<'_>) -> Result<Visit> {
        let had_reader = Cell::new(false);
        let recorded = mailboxes.without_policy(name)?.update_presence(|known| {
            had_reader.set(known.is_some());
            may(known).then(|| self.next_record(known.filter(|it| self.owns(it))))
        });
        Ok(match recorded.map_err(Error::from) {
            Ok(Some(agent)) => Visit::Held(Held {
                name: name.to_owned(),
                has_hooks: agent.program != MCP,
                in_subagent: agent.subagents > 0 && agent.program == GEMINI.name(),
                damaged: Vec::new(),
                record: Some(agent),
            }),
            Ok(None) if had_reader.get() => Visit::AnotherAgent,
            Ok(None) => Visit::Nobody,
            Err(error) if error.is_damage() => Visit::Damaged(error),
            Err(error) => return Err(error),
        })
    }

    fn next_record(&self, own: Option<&Presence>) -> Presence {
        if let Some(own) = own.filter(|_| self.only_looks) {
            return own.clone();
        }
        let mut next = self.me.clone();
        if self.me.program == MCP {
            // With no hooks to say when the agent leaves, the name lasts as long as this server.
            Process::find(std::process::id()).inspect(|server| identify(&mut next, server));
            return own.cloned().unwrap_or(next);
        }
        if let Some(own) = own.filter(|own| own.program != MCP) {
            if self.by_subagent {
                // Until its run ends, the agent's own events now look after its subagents.
                next = own.clone();
                next.subagents = 1;
                return next;
            }
            if self.in_server && !self.may_succeed && is_live(own) {
                // Stay with the terminal that was found earlier.
                (next.pid, next.instance) = (own.pid, own.instance.clone());
            }
            (next.directory, next.subagents) = (own.directory.clone(), own.subagents);
            next.busy = next.busy.or(own.busy);
            next.waker = own.waker.clone().filter(|waker| !waker.has_fired);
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

fn label_of(process: &Process) -> Option<String> {
    let mut agent = Presence::new(MCP, 0);
    identify(&mut agent, process);
    agent.process_label()
}
