//! Codex's processes: one server may run the sessions of many terminals.

use std::path::Path;

use drift_guard_system::Process;

/// Whether `process` is a Codex server, which runs many sessions and outlives them.
pub(super) fn is_server(process: &Process) -> bool {
    process.name.starts_with("codex") && process.arguments().iter().any(|word| word == "app-server")
}

/// The terminal program that a session of `server` in `directory` belongs to, if only one can.
///
/// By default all of a user's terminals share one server. It runs their hooks, does not say for
/// which, and reports the end of a session only some time after its terminal has closed.
pub(super) fn only_terminal(server: &Process, directory: &Path) -> Option<Process> {
    if !server.arguments().iter().any(|word| word.starts_with("unix://")) {
        // An editor's own server.
        return None;
    }
    let directory = directory.canonicalize().ok()?;
    let may_work_there = |process: &Process| {
        process.directory().is_some_and(|own| own == directory)
            || process.arguments().iter().any(|w| w.starts_with("-C") || w.starts_with("--cd"))
    };
    let mut terminals = Process::all().filter(|process| {
        process.name == "codex" && !is_server(process) && may_work_there(process)
    });
    terminals.next().filter(|_| terminals.next().is_none())
}
