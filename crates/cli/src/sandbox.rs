//! Advice for a command that an agent's sandbox keeps from the store.

use std::env;
use std::path::Path;

use drift_guard_host::wording::text;

use crate::Error;
use crate::globals::Globals;

/// In Codex's shell, the usual advice about permissions would not help.
pub fn advise(error: Error, globals: &Globals) -> Error {
    let in_codex = env::var_os("CODEX_THREAD_ID").is_some();
    let is_kept_out = |cause: &str| {
        cause.contains("permissions") || env::var_os("CODEX_SANDBOX_NETWORK_DISABLED").is_some()
    };
    let Error::Store(cause) = &error else { return error };
    if !in_codex || !is_kept_out(cause) {
        return error;
    }
    let location = globals.location().ok().and_then(|it| drift_guard_store::absolute(&it).ok());
    let file = location.as_deref().map(|it| Path::new(it.trim_start_matches("sqlite://")));
    let opening = match file.filter(|it| it.is_absolute()).and_then(Path::parent) {
        Some(directory) => format!("--add-dir {}", text::shell_word(&directory.to_string_lossy())),
        None => "-c sandbox_workspace_write.network_access=true".into(),
    };
    let cause = cause.rsplit_once(" (").map_or(&**cause, |(cause, _advice)| cause);
    Error::Store(format!(
        "{cause} (if Codex's sandbox is in the way, use the drift-guard MCP tools, which run outside \
         it, or start Codex with `{opening}`)"
    ))
}
