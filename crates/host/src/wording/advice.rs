//! Keeping `--store` in the commands that we advise, which would else act on another store.

use std::env;
use std::sync::{Mutex, PoisonError};

use drift_guard_store::{STORE_VARIABLE, absolute, redact};

use super::text;

/// The store of this run, since advice is written in many places and in other crates.
static STORE: Mutex<Option<String>> = Mutex::new(None);

/// Notes the value of `--store`.
pub fn set_store(store: Option<&str>) {
    *STORE.lock().unwrap_or_else(PoisonError::into_inner) = store.map(String::from);
}

/// `--store=...`, as it works in any directory, if a command needs it. A password becomes `***`, so
/// that the command fails until it is filled in.
pub fn store_flag() -> Option<String> {
    let store = STORE.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
    flag_for(&store)
}

fn flag_for(store: &str) -> Option<String> {
    let shown = match redact(store) {
        plain if plain == store => absolute(store).ok()?,
        _ if env::var(STORE_VARIABLE).is_ok_and(|default| default == store) => return None,
        masked => masked,
    };
    Some(format!("--store={}", text::shell_word(&shown)))
}

/// `sentence`, with the flag in each command that stands in backticks.
pub fn with_store(sentence: &str) -> String {
    const COMMAND: &str = "`drift-guard ";
    match sentence.contains(COMMAND).then(store_flag).flatten() {
        Some(flag) => sentence.replace(COMMAND, &format!("{COMMAND}{flag} ")),
        None => sentence.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flag_has_no_password() {
        let flag = super::flag_for("redis://ci:hunter2@localhost/1");
        assert_eq!(flag.unwrap(), "--store='redis://***@localhost/1'");
    }
}
