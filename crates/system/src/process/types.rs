//! What is known of a process, and of its machine.

/// A running process.
#[derive(Clone, Debug)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its parent's id.
    pub parent: u32,
    /// The name of its program.
    pub name: String,
    /// When it started, in the system's own unit.
    pub started: u64,
}

/// What a process id is relative to.
#[derive(Debug)]
pub(crate) struct Machine {
    pub host: String,
    /// Differs after a restart.
    pub boot: String,
    /// Differs in a container.
    pub namespace: String,
}
