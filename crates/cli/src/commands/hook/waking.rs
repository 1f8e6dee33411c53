//! The process that waits beside a coding agent, to wake it.

use std::path::Path;
use std::process::{self, Command, Stdio};
use std::thread;
use std::time::Duration;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::{CodingAgent, Event, IdleWake, Moment, WAKE_PROMPT};
use drift_guard_core::Mailbox;
use drift_guard_host::naming::Caller;
use drift_guard_host::{Mailboxes, STORE_VARIABLE, Waker};

use crate::globals::Globals;
use crate::{Error, Result, output};

const WAKE_CODE: i32 = 2;
/// Together, longer than the hook may take.
const TRIES: usize = 150;
const PAUSE: Duration = Duration::from_millis(100);

/// The agent runs its hook and its waker at the same time, and it is the hook that claims the name.
pub fn name_once_claimed(
    event: &Event,
    given_name: Option<String>,
    mailboxes: &Mailboxes,
) -> Result<Option<String>> {
    for _ in 0..TRIES {
        let Some(caller) = Caller::of_hook(event, given_name.clone()) else { break };
        if let Some(held) = caller.look_up(mailboxes)?.filter(|held| held.is_running()) {
            return Ok(Some(held.name));
        }
        thread::sleep(PAUSE);
    }
    Ok(None)
}

/// Makes this process the agent's waker, which ends with the agent.
pub fn take_over(program: &CodingAgent, mailbox: Mailbox) -> Result<Option<Waker>> {
    if program.idle_wake().is_none() {
        return Ok(None);
    }
    Ok(Waker::take_over(mailbox)?.inspect(|it| it.when_the_agent_dies(|| process::exit(0))))
}

pub fn wait_and_wake(program: &CodingAgent, waker: &Waker) -> Result {
    let Some(way) = program.idle_wake() else { return Ok(()) };
    let Some(agent) = waker.wait()? else { return Ok(()) };
    match way {
        IdleWake::ByExit => {
            output::eprint_lines(WAKE_PROMPT);
            process::exit(WAKE_CODE)
        }
        IdleWake::ByCommand(arguments) => {
            Ok(waker.run(&arguments(agent.session.as_deref().unwrap_or_default()))?)
        }
    }
}

/// At each prompt, starts the waker of an agent that does not run one itself. It outlives this hook.
pub fn start_if_needed(
    event: &Event,
    name: &str,
    wake_flag: bool,
    globals: &Globals,
    called_as: &Path,
) -> Result {
    let is_ours_to_start = matches!(event.agent.idle_wake(), Some(IdleWake::ByCommand(_)));
    if !is_ours_to_start
        || event.moment != Moment::Prompt
        || event.session().is_none()
        || event.is_headless()
    {
        return Ok(());
    }
    let mut command = Command::new(called_as);
    command.args(["hook", event.agent.name(), &format!("--waker-of={name}")]);
    command.args(wake_flag.then_some("--wake"));
    if let Some(config) = &globals.config {
        command.arg("--config").arg(config);
    }
    // Not as an argument, where everyone could read its password.
    command.envs(globals.store.iter().map(|store| (STORE_VARIABLE, store)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let started = command.spawn().map(drop);
    started.map_err(|error| Error::Failed(format!("cannot start the waker: {error}")))
}
