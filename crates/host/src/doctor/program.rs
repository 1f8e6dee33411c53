//! Whether the drift-guard that an agent's settings name is there, and as new as this one.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use super::connection::Entry;
use super::rules::worktree_of;

const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Good,
    Gone,
    Older,
    Broken(String),
    /// Another copy, in the project whose settings name it.
    NotRun,
}

/// `ours` is the path of this program.
pub(super) fn judge(entry: &Entry, ours: &str) -> Verdict {
    let program = Path::new(&entry.found.run.program);
    // Only the agent's shell knows what that is.
    if entry.found.run.program.contains('$') {
        return Verdict::Good;
    }
    let in_home = program.strip_prefix("~").ok().zip(env::home_dir());
    let program = in_home.map_or_else(|| program.to_owned(), |(rest, home)| home.join(rest));
    let Ok(program) = which::which(program) else { return Verdict::Gone };
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| PathBuf::from(path));
    if real(&program) == real(ours.as_ref()) {
        return Verdict::Good;
    }
    // A repository that was just cloned must not get its own code run by a check.
    if entry.project.as_ref().is_some_and(|it| real(&program).starts_with(worktree_of(it))) {
        return Verdict::NotRun;
    }
    match is_older(&program) {
        Ok(true) => Verdict::Older,
        Ok(false) => Verdict::Good,
        Err(error) => Verdict::Broken(error.to_string()),
    }
}

fn is_older(program: &Path) -> io::Result<bool> {
    let failed = || io::Error::other("it does not tell its version");
    let said = output_of(program, &["--version"])?.ok_or_else(failed)?;
    let version = |text: &str| semver::Version::parse(text.split_whitespace().last()?).ok();
    let theirs = version(&said).ok_or_else(failed)?;
    Ok(Some(theirs) < version(env!("CARGO_PKG_VERSION")))
}

/// `None` if it fails.
fn output_of(program: &Path, arguments: &[&str]) -> io::Result<Option<String>> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    for _ in 0..PATIENCE.as_millis() / PAUSE.as_millis() {
        if let Some(status) = child.try_wait()? {
            let output = child.wait_with_output()?.stdout;
            return Ok(status.success().then(|| String::from_utf8_lossy(&output).into_owned()));
        }
        thread::sleep(PAUSE);
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other(format!("it gave no answer in {} s", PATIENCE.as_secs())))
}
