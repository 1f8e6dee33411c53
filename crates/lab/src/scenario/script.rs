//! The steps of a scenario, and the mail that arrives during them.

use std::time::Duration;

use drift_guard_core::Message;
use serde::{Deserialize, Serialize};

/// Starts every scripted tool result, so that a tool that ran can be told from one that did not.
pub(crate) const RESULT_START: &str = "result of tool call";

/// A script with all its repeats written out.
///
/// The model answers a request that holds `n` replies with tool calls by asking for the tools of
/// step `n + 1`, or, once there is no such step, with text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    /// Its name in the table.
    pub name: String,
    /// One line on what happens. May be empty.
    pub about: String,
    /// The user message that starts the run.
    pub prompt: String,
    /// The simulated length of a step, shared equally by its model call and each of its tools.
    pub step_duration: Duration,
    /// What the model asks for before it answers.
    pub steps: Vec<Step>,
    /// The mail, in order of arrival.
    pub arrivals: Vec<Arrival>,
}

/// One model call, and the tools that it asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What each tool returns. They run one after another.
    pub results: Vec<String>,
}

/// A message, and when it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// The step, from 1. The model call that gives the answer is the step after the last.
    pub step: usize,
    /// The tool call that is running, from 1. `None` during the step's model call.
    pub tool: Option<usize>,
    /// The simulated time since the start of the run.
    pub at: Duration,
    /// What is sent. Its text ends in the label that scoring looks for.
    pub message: Message,
}

impl Scenario {
    /// The most bytes of a scenario file. Also the most of all mail, and of all results.
    pub const MAX_BYTES: usize = 16 << 20;

    /// The length of a step where none is given.
    pub const DEFAULT_STEP_DURATION: Duration = Duration::from_secs(10);

    /// When a step's model call (`None`) or one of its tools starts.
    pub(crate) fn start_of(&self, step: usize, tool: Option<usize>) -> Duration {
        let parts = self.steps.get(step - 1).map_or(0, |step| step.results.len()) + 1;
        // The limits keep every count far below `u32::MAX`.
        let share = self.step_duration * tool.unwrap_or(0) as u32 / parts as u32;
        self.step_duration * (step - 1) as u32 + share
    }
}
