//! Whether the agent that was last at a mailbox still runs.

use std::sync::LazyLock;
use std::time::Duration;

use drift_guard_core::{Presence, Timestamp};

use crate::process::{Machine, Process};

/// How long an agent whose process cannot be seen from here counts as live without a sign.
const UNSEEN_LIMIT: Duration = Duration::from_secs(3600);

const PROCESS: &str = "process ";

static MACHINE: LazyLock<Machine> = LazyLock::new(Machine::this);

/// Whether the agent still runs. On this machine that is asked of the system. An agent on another
/// machine or in another container is live until it leaves, or has not been seen for an hour.
pub fn is_live(agent: &Presence) -> bool {
    let seen_lately = || Timestamp::now().since(agent.last_seen) < UNSEEN_LIMIT;
    !agent.left && is_running(agent).unwrap_or_else(seen_lately)
}

/// Whether the agent is on this machine and in this container, so that its files are ours too.
pub fn is_local(agent: &Presence) -> bool {
    is_running(agent).is_some()
}

fn is_running(agent: &Presence) -> Option<bool> {
    runs(&agent.host, agent.pid, &agent.instance)
}

/// `None` for a process that cannot be seen from here.
fn runs(host: &str, pid: u32, instance: &str) -> Option<bool> {
    let (boot, rest) = instance.split_once('/').filter(|_| host == MACHINE.host)?;
    let (namespace, started) = rest.split_once('/')?;
    if boot != MACHINE.boot {
        return Some(false);
    }
    (namespace == MACHINE.namespace)
        .then(|| Process::find(pid).is_some_and(|now| started.parse() == Ok(now.started)))
}

/// Writes `process` into `agent`, in the form that [`is_live`] reads.
pub fn identify(agent: &mut Presence, process: &Process) {
    (agent.host, agent.pid, agent.instance) =
        (MACHINE.host.clone(), process.pid, instance(process));
}

fn instance(process: &Process) -> String {
    format!("{}/{}/{}", MACHINE.boot, MACHINE.namespace, process.started)
}

/// A name for this process, by which [`has_ended`] can look for it.
pub fn this_process() -> Option<String> {
    let process = Process::find(std::process::id())?;
    Some(format!("{PROCESS}{} {} {}", process.pid, instance(&process), MACHINE.host))
}

/// Whether `name` is from [`this_process`], and that process is known to be gone.
pub fn has_ended(name: &str) -> bool {
    let is_running = || {
        let (pid, rest) = name.strip_prefix(PROCESS)?.split_once(' ')?;
        let (instance, host) = rest.split_once(' ')?;
        runs(host, pid.parse().ok()?, instance)
    };
    is_running() == Some(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_known_by_its_boot_and_start_and_one_out_of_sight_by_its_last_sign() {
        let process = Process::find(std::process::id()).unwrap();
        let (Machine { host, boot, namespace }, started) = (&*MACHINE, process.started);
        let (now, long_ago) = (Timestamp::now(), Timestamp::from_millis(1));
        for (host, instance, last_seen, live) in [
            (&**host, format!("{boot}/{namespace}/{started}"), long_ago, true),
            (host, format!("{boot}/{namespace}/{}", started + 1), now, false),
            (host, format!("earlier/{namespace}/{started}"), now, false),
            (host, format!("{boot}/container/0"), now, true),
            (host, format!("{boot}/container/0"), long_ago, false),
            ("elsewhere", "a/b/0".to_owned(), now, true),
            ("elsewhere", "a/b/0".to_owned(), long_ago, false),
        ] {
            let mut agent = Presence::new("codex", process.pid);
            (agent.host, agent.instance, agent.last_seen) = (host.to_owned(), instance, last_seen);
            assert_eq!(is_live(&agent), live, "{agent:?}");
            agent.left = true;
            assert!(!is_live(&agent));
        }
    }
}
