//! Ctrl-C stops an evaluation, but lets it write its report first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::{Error, Result, output};

#[derive(Default)]
pub struct Signals {
    any: Arc<AtomicBool>,
    latest: Arc<AtomicUsize>,
}

impl Signals {
    pub fn catch() -> Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM] {
            // The first of these ends the process at a second signal, in case the report hangs.
            flag::register_conditional_default(signal, signals.any.clone())
                .and_then(|_| flag::register_usize(signal, signals.latest.clone(), signal as usize))
                .and_then(|_| flag::register(signal, signals.any.clone()))
                .map_err(|error| Error::Failed(format!("cannot catch Ctrl-C: {error}")))?;
        }
        Ok(signals)
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.any
    }

    /// Dies of the signal, if one came, so that a shell's loop stops too.
    pub fn pass_on(self, result: Result) -> Result {
        if let signal @ 1.. = self.latest.load(Ordering::Relaxed) {
            if let Err(error) = &result {
                output::note(error.to_string());
            }
            let _ = low_level::emulate_default_handler(signal as i32);
        }
        result
    }
}
