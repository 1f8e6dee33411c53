//! What stands in for the times that a trace lacks.

use std::time::Duration;

use crate::Scenario;

/// What a trace does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assumptions {
    /// A model call and its tool, which share this time equally.
    pub step_duration: Duration,
    /// How many such steps come before the answer, in a run whose end is not recorded.
    pub run_steps: usize,
    /// A message that waits longer than this is late.
    pub late_after: Duration,
}

impl Default for Assumptions {
    fn default() -> Self {
        let late_after = Duration::from_secs(60);
        Self { step_duration: Scenario::DEFAULT_STEP_DURATION, run_steps: 5, late_after }
    }
}

impl Assumptions {
    pub(super) fn call(&self) -> Duration {
        self.step_duration / 2
    }

    pub(super) fn run_length(&self) -> Duration {
        self.step_duration * self.run_steps as u32 + self.call()
    }
}
