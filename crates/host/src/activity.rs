//! Whether a coding agent is at work, and whether mail can wake it.

use std::time::Duration;

use drift_guard_adapters::hooks::CodingAgent;
use drift_guard_core::{Presence, Status, Timestamp, WakeIdle, Waker};
use drift_guard_system::{is_live, is_local};

/// An agent's own files may lag behind its hooks by this much.
const LAG: Duration = Duration::from_secs(2);
/// Codex takes up to ten seconds. After an Esc it holds a wake, as Claude Code does past its own limit.
const WAKE_TIME: Duration = Duration::from_secs(30);

/// Whether a running agent is at work, if that is known. A run that fails or is interrupted tells no
/// hook, so on the agent's machine its own files are asked too.
pub fn is_busy(agent: &Presence) -> Option<bool> {
    let has_stopped = || {
        let program = CodingAgent::named(&agent.program).ok().zip(agent.transcript.as_ref());
        Timestamp::now().since(agent.last_seen) > LAG
            && is_local(agent)
            && program.is_some_and(|(program, file)| program.has_stopped(file.as_ref(), agent.pid))
    };
    agent.busy.map(|busy| busy && !has_stopped())
}

/// Why a question would not wake the mailbox's running agent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotWoken {
    /// Its program has no way.
    #[error("{0} cannot be woken")]
    Cannot(String),
    /// `wake_idle` is off.
    #[error("waking is off (turn it on with `drift-guard install --wake`)")]
    Off,
    /// It is a headless run, or the hook for waking is missing.
    #[error("nothing is waiting to wake it (run `drift-guard install --wake`, and restart it)")]
    NoWaker,
    /// The last wake did not reach it.
    #[error("the last wake failed: {0}")]
    Failed(String),
    /// It has reached `max_wakes`.
    #[error("it has been woken {0} times in a row ({CURE_FOR_SPENT})")]
    Spent(usize),
    /// Its policy file has this fault.
    #[error("{0} (correct that file, and waking resumes)")]
    BadPolicy(String),
}

/// Only the agent's hook puts a changed policy file in force, so a higher limit alone does nothing.
pub(crate) const CURE_FOR_SPENT: &str = "give it a prompt, or send with --kind user; \
    to allow more, raise max_wakes in its drift-guard.toml before that";

/// Why a question would not wake the mailbox's agent, given that it runs and is idle.
pub fn why_not_woken(status: &Status) -> Option<NotWoken> {
    let agent = status.presence.as_deref()?;
    if CodingAgent::named(&agent.program).ok().and_then(CodingAgent::idle_wake).is_none() {
        return Some(NotWoken::Cannot(agent.program.clone()));
    }
    let waiting = agent.waker.as_ref().filter(|it| !it.has_fired && is_running(it, agent));
    if let Some(fault) = waiting.and_then(|it| it.error.clone()) {
        return Some(NotWoken::BadPolicy(fault));
    }
    if status.policy.wake_idle == WakeIdle::Off {
        return Some(NotWoken::Off);
    }
    let Some(waker) = &agent.waker else { return Some(NotWoken::NoWaker) };
    if waker.has_fired {
        let is_overdue = Timestamp::now().since(agent.last_seen) > WAKE_TIME;
        let held = is_overdue.then(|| "the agent holds it until its next prompt".into());
        return waker.error.clone().or(held).map(NotWoken::Failed);
    }
    if waiting.is_none() {
        return Some(NotWoken::NoWaker);
    }
    let row = status.wakes_in_a_row;
    (row >= status.policy.max_wakes).then_some(NotWoken::Spent(row))
}

fn is_running(waker: &Waker, agent: &Presence) -> bool {
    let mut process = agent.clone();
    (process.pid, process.instance) = (waker.pid, waker.instance.clone());
    is_live(&process)
}

#[cfg(test)]
mod tests {
    use drift_guard_core::{Mailbox, Policy};

    use super::*;

    #[test]
    fn a_wake_that_the_agent_has_not_taken_up_in_time_has_failed() {
        let mailbox = Mailbox::new(Policy::default().with_wake_idle(WakeIdle::Direct)).unwrap();
        let mut agent = Presence::new("claude-code", 1);
        agent.waker = Some(Waker { pid: 2, instance: String::new(), has_fired: true, error: None });
        mailbox.update_presence(|_| Some(agent.clone())).unwrap();
        let mut status = mailbox.status().unwrap();
        assert_eq!(why_not_woken(&status), None);

        status.presence.as_mut().unwrap().last_seen = Timestamp::from_millis(1);
        assert!(why_not_woken(&status).unwrap().to_string().contains("until its next prompt"));
    }
}
