//! The processes of this machine.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

const SHELLS: &[&str] =
    &["sh", "ash", "bash", "dash", "ksh", "zsh", "fish", "nu", "tcsh", "cmd", "powershell", "pwsh"];
/// Programs that stay around while the command that they were given runs.
const LAUNCHERS: &[&str] = &["timeout", "uv", "uvx", "cargo"];

/// A running process.
#[derive(Clone, Debug)]
pub(super) struct Process {
    pub pid: u32,
    pub parent: u32,
    /// The name of its program.
    pub name: String,
    /// When it started, in the system's own unit.
    pub started: u64,
}

/// What a process id is relative to.
#[derive(Debug)]
pub(super) struct Machine {
    pub host: String,
    /// Differs after a restart.
    pub boot: String,
    /// Differs in a container.
    pub namespace: String,
}

impl Process {
    /// The program that ran the command `pid`, above any shell or launcher that it did so with.
    pub fn caller_of(pid: u32) -> Option<Self> {
        let mut process = Self::find(Self::find(pid)?.parent)?;
        while process.is_go_between()
            && let Some(parent) = Self::find(process.parent)
        {
            process = parent;
        }
        Some(process)
    }

    fn is_go_between(&self) -> bool {
        let name = self.name.trim_end_matches(".exe");
        // A shell with no command or script is a person's.
        let has_command = || self.arguments().iter().skip(1).any(|word| !word.starts_with('-'));
        LAUNCHERS.contains(&name) || (SHELLS.contains(&name) && has_command())
    }
}
