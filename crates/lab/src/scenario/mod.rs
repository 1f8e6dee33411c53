//! What an agent does, and when mail reaches it.

mod file;
mod trace;

use std::time::Duration;

use drift_guard_core::Message;
use drift_guard_core::words::Bytes;
use serde::{Deserialize, Serialize};

use crate::label::Labels;

const MAX_STEPS: usize = 10_000;
const MAX_TOOL_CALLS: usize = 100_000;
const MAX_MESSAGES: usize = 100_000;
const MAX_STEP_DURATION: Duration = Duration::from_secs(24 * 3600);

const BUILT_IN: [&str; 5] = [
    include_str!("../../scenarios/status-ping.toml"),
    include_str!("../../scenarios/correction.toml"),
    include_str!("../../scenarios/flood.toml"),
    include_str!("../../scenarios/oversized-batch.toml"),
    include_str!("../../scenarios/last-call.toml"),
];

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
    /// The most bytes of a scenario or trace file. Also the most of all mail, and of all results.
    pub const MAX_BYTES: usize = 16 << 20;

    /// The length of a step where none is given.
    pub const DEFAULT_STEP_DURATION: Duration = Duration::from_secs(10);

    /// The scenarios that `compare` runs by default.
    pub fn built_ins() -> Vec<Self> {
        let read = |text| Self::from_toml("", text).expect("the built-in scenarios are tested");
        BUILT_IN.into_iter().map(read).collect()
    }

    /// The built-in scenario of that name.
    pub fn built_in(name: &str) -> Option<Self> {
        let named = |scenario: &Self| drift_guard_core::words::same_word(&scenario.name, name);
        Self::built_ins().into_iter().find(named)
    }

    /// When a step's model call (`None`) or one of its tools starts.
    pub(crate) fn start_of(&self, step: usize, tool: Option<usize>) -> Duration {
        let parts = self.steps.get(step - 1).map_or(0, |step| step.results.len()) + 1;
        // The limits keep every count far below `u32::MAX`.
        let share = self.step_duration * tool.unwrap_or(0) as u32 / parts as u32;
        self.step_duration * (step - 1) as u32 + share
    }
}

/// Builds a scenario for both file formats, and keeps it within the limits as it grows.
struct Builder {
    scenario: Scenario,
    labels: Labels,
    tool_calls: usize,
    result_bytes: usize,
    mail_bytes: usize,
}

impl Builder {
    fn new(name: String, about: String, step_duration: Duration) -> Result<Self, String> {
        if !(Duration::from_millis(1)..=MAX_STEP_DURATION).contains(&step_duration) {
            return Err("a step must last from 1ms to 24h".to_owned());
        }
        let (prompt, steps, arrivals) = ("Do the task.".to_owned(), Vec::new(), Vec::new());
        Ok(Self {
            scenario: Scenario { name, about, prompt, step_duration, steps, arrivals },
            labels: Labels::default(),
            tool_calls: 0,
            result_bytes: 0,
            mail_bytes: 0,
        })
    }

    fn add_step(&mut self, tools: usize, result_bytes: usize) -> Result<(), String> {
        let step = self.scenario.steps.len() + 1;
        self.tool_calls = self.tool_calls.saturating_add(tools);
        self.result_bytes = self.result_bytes.saturating_add(tools.saturating_mul(result_bytes));
        check_count("steps", step, MAX_STEPS)?;
        check_count("tool calls", self.tool_calls, MAX_TOOL_CALLS)?;
        check_bytes("the tool results", self.result_bytes)?;
        let result = |tool| {
            let start = format!("{RESULT_START} {step}.{tool}");
            let padding = ".".repeat(result_bytes.saturating_sub(start.len()));
            start + &padding
        };
        self.scenario.steps.push(Step { results: (1..=tools).map(result).collect() });
        Ok(())
    }

    /// Adds `arrival`, with `text` for its body.
    fn add_arrival(&mut self, arrival: &Arrival, text: &str) -> Result<(), String> {
        let Arrival { step, tool, at, ref message } = *arrival;
        self.mail_bytes += message.size() - message.text().len() + text.len();
        check_count("messages", self.scenario.arrivals.len() + 1, MAX_MESSAGES)?;
        check_bytes("the messages", self.mail_bytes)?;
        let message = self.labels.attach(message, text);
        self.scenario.arrivals.push(Arrival { step, tool, at, message });
        Ok(())
    }

    fn finish(mut self) -> Scenario {
        self.scenario.arrivals.sort_by_key(|arrival| (arrival.step, arrival.tool, arrival.at));
        self.scenario
    }
}

fn check_count(what: &str, count: usize, limit: usize) -> Result<(), String> {
    if count > limit { Err(format!("a run can have at most {limit} {what}")) } else { Ok(()) }
}

fn check_bytes(what: &str, bytes: usize) -> Result<(), String> {
    if bytes > Scenario::MAX_BYTES {
        return Err(format!("{what} can total at most {}", Bytes(Scenario::MAX_BYTES)));
    }
    Ok(())
}

/// The text of a file, without the byte order mark that some editors add.
fn checked_text(text: &str) -> crate::Result<&str> {
    check_bytes("the file", text.len()).map_err(crate::Error::input)?;
    Ok(text.trim_start_matches('\u{feff}'))
}
