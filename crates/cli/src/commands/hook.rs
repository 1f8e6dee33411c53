//! `drift-guard hook`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, process, thread};

use drift_guard_adapters::hooks::{CodingAgent, Event};
use drift_guard_core::Mailbox;
use drift_guard_host::install::shell_command;
use drift_guard_host::naming::{Caller, Subagents};

use crate::coding_agent::{self, NameFlag};
use crate::globals::Globals;
use crate::input::Source;
use crate::policy_flags::PolicyFlags;
use crate::{Error, Result, output};

/// A coding agent reads meaning into a hook's exit code: 2 blocks the tool or the prompt.
pub const HOOK_FAILURE_CODE: u8 = 0;

/// The agent stands still while its hook runs, and would itself wait for up to ten minutes.
const TIME_LIMIT: Duration = Duration::from_secs(10);

const NOTES: &str = "\
The agent runs this, with an event on stdin; `drift-guard install` sets that up.
It always exits with 0. On a failure it says why on stderr, and the mail is kept.

Examples:
  drift-guard hook claude-code
  drift-guard hook codex --agent reviewer --leftover wake";

/// Answer one event of a coding agent with its mail
#[derive(Debug, clap::Args)]
#[command(after_help = NOTES)]
pub struct Args {
    /// Whose protocol to speak
    #[arg(value_parser = coding_agent::parser(), ignore_case = true)]
    program: &'static CodingAgent,

    #[command(flatten)]
    name: NameFlag,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Args {
    pub fn run(self, globals: &Globals, called_as: &Path) -> Result {
        catch_unwind(AssertUnwindSafe(|| self.answer(globals, called_as)))
            .unwrap_or_else(|_| Err(Error::Failed("the hook crashed; the mail is kept".into())))
    }

    fn answer(&self, globals: &Globals, called_as: &Path) -> Result {
        let event = Event::parse(self.program, &Source::Stdin.read()?)?;
        let _deadline = exit_if_stuck();
        let Some(caller) = Caller::of_hook(&event, self.name.given()) else { return Ok(()) };
        if let Some(project) = self.program.project_from_environment() {
            // For `drift-guard.toml`. A project that has been removed has none.
            let _ = env::set_current_dir(project);
        }
        let mailboxes = self.name.mailboxes(globals)?;
        let Some(held) = caller.check_in(&mailboxes)?.filter(|held| !held.in_subagent) else {
            return Ok(());
        };
        for name in &held.damaged {
            output::note(format_args!(
                "{name:?} is damaged, so this agent is {:?} (see `drift-guard status`)",
                held.name
            ));
        }
        let deliver_to = |name: &str| {
            let command = || shell_command(called_as, globals.store.as_deref());
            deliver(&event, &mailboxes.open(name, &self.policy.0)?, command)
        };
        let subagents = Subagents::of(&held, &mailboxes, &event);
        if event.subagent().is_some() {
            let Some(subagents) = subagents else { return Ok(()) };
            let Some(address) = subagents.check_in()? else { return Ok(()) };
            let answered = deliver_to(&address);
            subagents.check_out(&address)?;
            return answered;
        }
        // First, so that the mail which they left comes with this event.
        if let Some(Err(error)) = subagents.map(|it| it.tidy()) {
            output::report(&error.into());
        }
        let answered = deliver_to(&held.name);
        caller.check_out(&mailboxes, &held)?;
        answered
    }
}

fn deliver(event: &Event, mailbox: &Mailbox, command: impl FnOnce() -> Option<String>) -> Result {
    let Some(answer) = event.answer(mailbox, command)? else { return Ok(()) };
    if let Err(error) = output::json_line(&answer.output).and_then(output::print) {
        answer.not_written()?;
        return Err(error);
    }
    let unsaved = answer.written().map_err(|error| {
        Error::Failed(format!("the mail was handed over, but may come again: {error}"))
    })?;
    unsaved.iter().for_each(output::note);
    Ok(())
}

/// Ends the process after [`TIME_LIMIT`], unless the value is dropped before.
fn exit_if_stuck() -> impl Sized {
    let (guard, dropped) = mpsc::channel::<()>();
    thread::spawn(move || {
        if dropped.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
            let seconds = TIME_LIMIT.as_secs();
            let problem = format!("no answer from the store in {seconds} s; the mail is kept");
            output::report(&Error::Failed(problem));
            process::exit(HOOK_FAILURE_CODE.into());
        }
    });
    guard
}
