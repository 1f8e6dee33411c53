//! Building a scenario within its limits.

use std::time::Duration;

use drift_guard_core::words::Bytes;

use super::script::{Arrival, RESULT_START, Scenario, Step};
use crate::label::Labels;

pub(crate) const MAX_STEPS: usize = 10_000;
const MAX_TOOL_CALLS: usize = 100_000;
const MAX_MESSAGES: usize = 100_000;
const MAX_STEP_DURATION: Duration = Duration::from_secs(24 * 3600);

/// Builds a scenario for both file formats, and keeps it within the limits as it grows.
pub(super) struct Builder {
    pub scenario: Scenario,
    labels: Labels,
    tool_calls: usize,
    result_bytes: usize,
    mail_bytes: usize,
}

impl Builder {
    pub fn new(name: String, about: String, step_duration: Duration) -> Result<Self, String> {
        check_step_duration(step_duration)?;
        let (prompt, steps, arrivals) = ("Do the task.".to_owned(), Vec::new(), Vec::new());
        Ok(Self {
            scenario: Scenario { name, about, prompt, step_duration, steps, arrivals },
            labels: Labels::default(),
            tool_calls: 0,
            result_bytes: 0,
            mail_bytes: 0,
        })
    }

    pub fn add_step(&mut self, tools: usize, result_bytes: usize) -> Result<(), String> {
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
    pub fn add_arrival(&mut self, arrival: &Arrival, text: &str) -> Result<(), String> {
        let Arrival { step, tool, at, ref message } = *arrival;
        self.mail_bytes += message.size() - message.text().len() + text.len();
        check_count("messages", self.scenario.arrivals.len() + 1, MAX_MESSAGES)?;
        check_bytes("the messages", self.mail_bytes)?;
        let message = self.labels.attach(message, text);
        self.scenario.arrivals.push(Arrival { step, tool, at, message });
        Ok(())
    }

    pub fn finish(mut self) -> Scenario {
        self.scenario.arrivals.sort_by_key(|arrival| (arrival.step, arrival.tool, arrival.at));
        self.scenario
    }
}

pub(crate) fn check_step_duration(step_duration: Duration) -> Result<(), String> {
    let is_valid = (Duration::from_millis(1)..=MAX_STEP_DURATION).contains(&step_duration);
    if is_valid { Ok(()) } else { Err("a step must last from 1ms to 24h".to_owned()) }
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
pub(super) fn checked_text(text: &str) -> crate::Result<&str> {
    check_bytes("the file", text.len()).map_err(crate::Error::input)?;
    Ok(text.trim_start_matches('\u{feff}'))
}
