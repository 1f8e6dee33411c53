//! Waiting for an idle coding agent's mail, and waking that agent once.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use drift_guard_core::{Error as CoreError, Mailbox, Presence, StoreErrorKind};
use drift_guard_system::{Process, identify, is_live};

use crate::activity::is_busy;
use crate::error::Result;

/// Mail that follows the first message by less than this comes in the same model call.
const BURST: Duration = Duration::from_millis(500);
/// How often it asks whether a busy agent with such mail has stopped, and whether the agent has died.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const MAX_ERROR_BYTES: usize = 300;

/// This process, as the one that wakes a mailbox's agent.
#[derive(Debug)]
pub struct Waker {
    mailbox: Mailbox,
    agent: Presence,
    me: drift_guard_core::Waker,
}

impl Waker {
    /// Takes over from the agent's earlier waker, which then ends. `None` if no agent runs there.
    pub fn take_over(mailbox: Mailbox) -> Result<Option<Self>> {
        let mut process = Presence::new("", 0);
        Process::find(std::process::id()).inspect(|it| identify(&mut process, it));
        let (pid, instance) = (process.pid, process.instance);
        let me = drift_guard_core::Waker { pid, instance, has_fired: false, error: None };
        let agent = mailbox.update_presence(|known| {
            let mut agent = known.filter(|it| is_live(it))?.clone();
            agent.waker = Some(me.clone());
            Some(agent)
        })?;
        Ok(agent.map(|agent| Self { mailbox, agent, me }))
    }

    /// Calls `end`, on a thread of its own, once the agent's process is gone. A killed agent says nothing.
    pub fn when_the_agent_dies(&self, end: impl FnOnce() + Send + 'static) {
        let agent = self.agent.clone();
        thread::spawn(move || {
            while is_live(&agent) {
                thread::sleep(LOOK_AGAIN);
            }
            end();
        });
    }

    /// Waits until `fault` finds none in the policy file, and meanwhile keeps it for `doctor` and `ask`.
    /// Returns false if the agent has left, or has another waker.
    pub fn wait_for_policy(&mut self, fault: impl Fn() -> Option<String>) -> Result<bool> {
        loop {
            let me = drift_guard_core::Waker { error: fault(), ..self.me.clone() };
            let is_mine = |it: &&Presence| !it.left && it.waker.as_ref() == Some(&self.me);
            // A write would make the agent look as if it had just been seen.
            let agent = if me == self.me {
                self.mailbox.presence().map(|known| known.filter(|it| is_mine(&it)))
            } else {
                self.mailbox.update_presence(|known| {
                    let mut agent = known.filter(is_mine)?.clone();
                    agent.waker = Some(me.clone());
                    Some(agent)
                })
            };
            match agent {
                Ok(None) => return Ok(false),
                Ok(Some(_)) => self.me = me,
                Err(CoreError::Store(it)) if it.kind() != StoreErrorKind::Damaged => {
                    thread::sleep(LOOK_AGAIN);
                    continue;
                }
                Err(error) => return Err(error.into()),
            }
            if self.me.error.is_none() {
                return Ok(true);
            }
            thread::sleep(LOOK_AGAIN);
        }
    }

    /// Returns the agent once a wake has been counted, which the caller must then make. `None` if the
    /// agent has left, or has another waker.
    pub fn wait(&self) -> Result<Option<Presence>> {
        while let Some(agent) = self.mailbox.wait_to_wake(&self.me, None)? {
            match self.try_to_claim(&agent) {
                Ok(None) => {}
                Err(CoreError::Store(it)) if it.kind() != StoreErrorKind::Damaged => {
                    thread::sleep(LOOK_AGAIN);
                }
                claimed => return Ok(claimed?),
            }
        }
        Ok(None)
    }

    fn try_to_claim(&self, agent: &Presence) -> Result<Option<Presence>, CoreError> {
        if is_busy(agent) != Some(false) {
            thread::sleep(LOOK_AGAIN);
            return Ok(None);
        }
        self.mailbox.update_presence(|known| {
            let mut stopped = known.filter(|it| *it == agent && it.busy == Some(true))?.clone();
            stopped.busy = Some(false);
            Some(stopped)
        })?;
        thread::sleep(BURST);
        self.mailbox.claim_idle_wake(&self.me)
    }

    /// Runs the agent's own program with these arguments. A failure is kept for `doctor`.
    pub fn run(&self, arguments: &[&str]) -> Result<()> {
        let name = &self.agent.program;
        let running = Process::find(self.agent.pid).filter(|it| it.name.starts_with(name));
        let program = running.and_then(|it| it.program()).filter(|it| it.exists());
        let mut command = Command::new(program.unwrap_or_else(|| PathBuf::from(name)));
        let cause = match command.args(arguments).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => {
                let said = String::from_utf8_lossy(&output.stderr);
                let said = said.trim().lines().last().unwrap_or_default();
                format!(
                    "{} ({})",
                    &said[..said.floor_char_boundary(MAX_ERROR_BYTES)],
                    output.status
                )
            }
            Err(error) => error.to_string(),
        };
        self.mailbox.update_presence(|known| {
            let mut agent = known?.clone();
            let waker = agent.waker.as_mut().filter(|it| it.pid == self.me.pid)?;
            waker.error = Some(format!("`{name} {}`: {cause}", arguments[0]));
            Some(agent)
        })?;
        Ok(())
    }
}
