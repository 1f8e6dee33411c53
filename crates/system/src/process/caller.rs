//! Which program ran a command.

use super::types::Process;

const SHELLS: &[&str] =
    &["sh", "ash", "bash", "dash", "ksh", "zsh", "fish", "nu", "tcsh", "cmd", "powershell", "pwsh"];
/// Programs that stay around while the command that they were given runs.
const LAUNCHERS: &[&str] = &["timeout", "uv", "uvx", "cargo"];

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
