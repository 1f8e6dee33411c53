//! The command line that goes into an agent's settings. It must mean the same in any directory.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use drift_guard_store::{STORE_VARIABLE, redact};

use crate::error::{Error, Result};

/// The `--store` flag for the store at that location.
fn store_flag(store: &str) -> Result<String> {
    Ok(format!("--store={}", store_without_password(store)?))
}

/// The store's location as an agent's settings may hold it.
pub(super) fn store_without_password(store: &str) -> Result<String> {
    if redact(store) != store {
        // Settings get committed, and an agent may show a hook's command to its model.
        return Err(Error::Invalid(format!(
            "a password does not belong in an agent's settings \
             (leave out --store, and start the agent with {STORE_VARIABLE} set)"
        )));
    }
    Ok(drift_guard_store::absolute(store)?)
}

/// The program's full path, since the agent's `PATH` may not be ours. Links are not followed, so
/// that it outlasts an upgrade. Under Python, `current_exe` would be the interpreter.
pub fn locate(called_as: &Path) -> Result<String> {
    if called_as.components().count() > 1 {
        return absolute(called_as);
    }
    let file = PathBuf::from(called_as).with_extension(env::consts::EXE_EXTENSION);
    let directories = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&directories).map(|it| it.join(&file)).find(|it| it.is_file());
    let missing = || Error::Invalid("drift-guard is not on the PATH (run it by its path)".into());
    absolute(&found.ok_or_else(missing)?)
}

/// `drift-guard` if that finds the program at `path`, and else `path`.
pub fn shortest_name(path: &str) -> &str {
    let on_path = locate("drift-guard".as_ref()).is_ok_and(|found| found == path);
    if on_path { "drift-guard" } else { path }
}

/// How the shell of the agent that runs this hook reaches the hook's store. A model reads it, so a
/// store with a password is left out.
pub fn shell_command(called_as: &Path, store: Option<&str>) -> Option<String> {
    let path = locate(called_as).ok()?;
    let store = store.and_then(|store| store_flag(store).ok());
    command_line(&[shortest_name(&path)].into_iter().chain(store.as_deref()).collect::<Vec<_>>())
        .ok()
}

/// `path` from the root, as text.
pub(super) fn absolute(path: &Path) -> Result<String> {
    let whole = path::absolute(path).map_err(no_directory)?.into_os_string();
    whole.into_string().map_err(|path| Error::Invalid(format!("the path {path:?} is not UTF-8")))
}

/// The directory that this process runs in.
pub fn current_directory() -> Result<PathBuf> {
    env::current_dir().map_err(no_directory)
}

fn no_directory(error: io::Error) -> Error {
    Error::Io(format!("cannot find the current directory: {error}"))
}

/// `words` as one line for a shell.
pub fn command_line(words: &[impl AsRef<str>]) -> Result<String> {
    let quote = |word| shlex::try_quote(word).map_err(|error| Error::Invalid(error.to_string()));
    let words = words.iter().map(AsRef::as_ref).map(|word| match word.split_once('=') {
        Some((flag, value)) if ["--agent", "--store", "--config"].contains(&flag) => {
            Ok(format!("{flag}={}", quote(value)?))
        }
        _ => quote(word).map(String::from),
    });
    Ok(words.collect::<Result<Vec<_>>>()?.join(" "))
}
