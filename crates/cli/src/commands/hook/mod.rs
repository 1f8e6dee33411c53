//! `drift-guard hook`.

mod notices;
mod waking;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, process, thread};

use drift_guard_adapters::hooks::{CodingAgent, Event, Moment};
use drift_guard_core::{Mailbox, WakeIdle};
use drift_guard_host::Mailboxes;
use drift_guard_host::install::shell_command;
use drift_guard_host::naming::{Caller, Subagents};

use crate::coding_agent::{self, NameFlag};
use crate::globals::Globals;
use crate::input::Source;
use crate::policy_flags::PolicyFlags;
use crate::{Error, Result, output};
use notices::Stdout;

/// A coding agent reads meaning into a hook's exit code: 2 blocks the tool or the prompt.
pub const HOOK_FAILURE_CODE: u8 = 0;

/// The agent stands still while its hook runs, and would itself wait for up to ten minutes.
const TIME_LIMIT: Duration = Duration::from_secs(10);

const NOTES: &str = "\
The agent runs this, with an event on stdin; `drift-guard install` sets that up.
It always exits with 0. On a failure it says why, and the mail is kept.

Examples:
  drift-guard hook claude-code
  drift-guard hook codex --agent reviewer --leftover wake";

#[derive(Debug, clap::Args)]
#[command(after_help = NOTES)]
pub struct Args {
    /// Whose protocol to speak
    #[arg(value_parser = coding_agent::parser(), ignore_case = true)]
    program: &'static CodingAgent,

    #[command(flatten)]
    name: NameFlag,

    /// Wake the agent when it is idle: wake_idle is direct, unless the policy file sets it
    #[arg(long)]
    wake: bool,

    /// Answer nothing: wait until the agent of this event should be woken, and then exit with 2
    #[arg(long, hide = true)]
    waker: bool,

    /// Read no event: wait until the agent of this mailbox should be woken, and then wake it
    #[arg(long, hide = true, value_name = "NAME")]
    waker_of: Option<String>,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Args {
    pub fn run(self, globals: &Globals, called_as: &Path) -> Result {
        if let Some(name) = &self.waker_of {
            return self.wait_and_wake(name, globals);
        }
        let event = Event::parse(self.program, &Source::Stdin.read()?)?;
        if let Some(project) = self.program.project_from_environment() {
            // For `drift-guard.toml`. A project that has been removed has none.
            let _ = env::set_current_dir(project);
        }
        if self.waker {
            return self.wait_beside(&event, globals);
        }
        let stdout = Stdout::for_event(&event);
        let _deadline = exit_if_stuck(stdout.clone());
        let answered =
            catch_unwind(AssertUnwindSafe(|| self.answer(&event, &stdout, globals, called_as)))
                .unwrap_or_else(|_| {
                    Err(Error::Failed("the hook crashed; the mail is kept".into()))
                });
        stdout.finish(answered.as_ref().err());
        answered
    }

    fn mailboxes(&self, globals: &Globals) -> Result<Mailboxes> {
        self.name.mailboxes(globals, self.wake)
    }

    fn wait_beside(&self, event: &Event, globals: &Globals) -> Result {
        if event.is_headless() || event.subagent().is_some() {
            return Ok(());
        }
        let mailboxes = globals.mailboxes_without_policy()?;
        let Some(name) = waking::name_once_claimed(event, self.name.given(), &mailboxes)? else {
            return Ok(());
        };
        // With a fault in the policy file, it is not yet known whether waking is on.
        if self.mailboxes(globals).map_or(Ok(true), |it| it.wakes(&name, &self.policy.0))? {
            self.wait_and_wake(&name, globals)?;
        }
        Ok(())
    }

    fn wait_and_wake(&self, name: &str, globals: &Globals) -> Result {
        let mailbox = globals.mailboxes_without_policy()?.get(name)?;
        let Some(mut waker) = waking::take_over(self.program, mailbox)? else { return Ok(()) };
        if policy_fault(globals).is_some() {
            if !waker.wait_for_policy(|| policy_fault(globals))? {
                return Ok(());
            }
            // An idle agent runs no hook, so this wait is what puts the corrected file in force.
            self.mailboxes(globals)?.open(name, &self.policy.0)?.wait(Some(Duration::ZERO))?;
        }
        waking::wait_and_wake(self.program, &waker)
    }

    /// While the policy file has a fault no mail is taken, but the agent's state is recorded and it
    /// keeps a waker, so that waking resumes once the file is corrected.
    fn stay_wakeable(
        &self,
        event: &Event,
        caller: &Caller,
        globals: &Globals,
        called_as: &Path,
    ) -> Result {
        let mailboxes = globals.mailboxes_without_policy()?;
        let Some(held) = caller.check_in(&mailboxes)?.filter(|held| !held.in_subagent) else {
            return Ok(());
        };
        let mailbox = mailboxes.get(&held.name)?;
        if event.is_idle_wake() {
            mailbox.forgive_idle_wake()?;
        }
        caller.check_out(&mailboxes, &held, may_rest(event))?;
        if self.wake || mailbox.look()?.policy.wake_idle != WakeIdle::Off {
            waking::start_if_needed(event, &held.name, self.wake, globals, called_as)?;
        }
        Ok(())
    }

    fn answer(
        &self,
        event: &Event,
        stdout: &Stdout,
        globals: &Globals,
        called_as: &Path,
    ) -> Result {
        let Some(caller) = Caller::of_hook(event, self.name.given()) else { return Ok(()) };
        let mailboxes = self.mailboxes(globals).inspect_err(|_| {
            if event.subagent().is_none() && policy_fault(globals).is_some() {
                // The policy's fault is the one to tell.
                let _ = self.stay_wakeable(event, &caller, globals, called_as);
            }
        })?;
        let Some(held) = caller.check_in(&mailboxes)?.filter(|held| !held.in_subagent) else {
            return Ok(());
        };
        for name in &held.damaged {
            stdout.note(format!(
                "{name:?} is damaged, so this agent is {:?} (see `drift-guard status`)",
                held.name
            ));
        }
        let deliver_to = |name: &str| {
            let command = || shell_command(called_as, globals.store.as_deref());
            deliver(event, &mailboxes.open(name, &self.policy.0)?, command, stdout)
        };
        let subagents = Subagents::of(&held, &mailboxes, event);
        if event.subagent().is_some() {
            let Some(subagents) = subagents else { return Ok(()) };
            let Some(address) = subagents.check_in()? else { return Ok(()) };
            let answered = deliver_to(&address);
            subagents.check_out(&address)?;
            return answered.map(drop);
        }
        // First, so that the mail which they left comes with this event.
        if let Some(Err(error)) = subagents.map(|it| it.tidy()) {
            output::report(&error.into());
        }
        let answered = deliver_to(&held.name);
        caller.check_out(&mailboxes, &held, may_rest(event) && !matches!(answered, Ok(true)))?;
        if mailboxes.wakes(&held.name, &self.policy.0)? {
            waking::start_if_needed(event, &held.name, self.wake, globals, called_as)?;
        }
        answered.map(drop)
    }
}

/// Whether the agent is idle after this event, unless it is given mail.
fn may_rest(event: &Event) -> bool {
    event.moment == Moment::Stop || event.is_idle_wake()
}

fn policy_fault(globals: &Globals) -> Option<String> {
    Mailboxes::policy_fault(globals.config.as_deref(), &env::current_dir().unwrap_or_default())
}

/// Returns whether there was mail.
fn deliver(
    event: &Event,
    mailbox: &Mailbox,
    command: impl FnOnce() -> Option<String>,
    stdout: &Stdout,
) -> Result<bool> {
    let answer = event.answer(mailbox, command)?;
    let is_new_session =
        matches!(event.moment, Moment::Start { .. }) && !event.starts_from("compact");
    if is_new_session && event.subagent().is_none() && mailbox.removes_look_alikes() {
        stdout.note(
            "look_alikes = \"remove\" has no effect here: a hook cannot edit a tool's output"
                .into(),
        );
    }
    let Some(answer) = answer else { return Ok(false) };
    if let Err(error) = stdout.mail(&answer) {
        answer.not_written()?;
        return Err(error);
    }
    let unsaved = answer.written().map_err(|error| {
        Error::Failed(format!("the mail was handed over, but may come again: {error}"))
    })?;
    unsaved.iter().for_each(output::note);
    Ok(true)
}

/// Ends the process after [`TIME_LIMIT`], unless the value is dropped before.
fn exit_if_stuck(stdout: Stdout) -> impl Sized {
    let (guard, dropped) = mpsc::channel::<()>();
    thread::spawn(move || {
        if dropped.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
            let seconds = TIME_LIMIT.as_secs();
            let problem = format!("no answer from the store in {seconds} s; the mail is kept");
            let error = Error::Failed(problem);
            output::report(&error);
            stdout.finish(Some(&error));
            process::exit(HOOK_FAILURE_CODE.into());
        }
    });
    guard
}
