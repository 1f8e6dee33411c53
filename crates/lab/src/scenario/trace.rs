//! A recorded trace of arrivals: JSON lines, each a message and its time.

use std::time::{Duration, SystemTime};

use drift_guard_core::Message;
use drift_guard_core::words::{Scalar, Span, parse_duration, quote};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::builder::{Builder, MAX_MESSAGES, MAX_STEPS, check_count, checked_text};
use super::script::{Arrival, Scenario};
use crate::{Error, Result};

struct Line {
    number: usize,
    time: Duration,
    message: Message,
}

impl Scenario {
    /// Reads a trace. The run starts at its earliest time, and has as many steps as it takes to
    /// reach its latest. Each step spends half of `step_duration` in the model, half in one tool.
    pub fn from_trace(name: &str, text: &str, step_duration: Duration) -> Result<Self> {
        let mut lines = Vec::new();
        for (number, line) in (1..).zip(checked_text(text)?.lines()) {
            if !line.trim().is_empty() {
                let (time, message) = check_count("messages", lines.len() + 1, MAX_MESSAGES)
                    .and_then(|()| read_line(line))
                    .map_err(|problem| Error::at(number, problem))?;
                lines.push(Line { number, time, message });
            }
        }
        let start = lines.iter().map(|line| line.time).min();
        let start = start.ok_or_else(|| Error::input("the trace holds no message"))?;

        let about = format!("a recorded trace, in steps of {}", Span(step_duration));
        let mut builder =
            Builder::new(name.to_owned(), about, step_duration).map_err(Error::input)?;
        for Line { number, time, message } in lines {
            add(&mut builder, time - start, message).map_err(|why| Error::at(number, why))?;
        }
        Ok(builder.finish())
    }
}

fn add(builder: &mut Builder, at: Duration, message: Message) -> Result<(), String> {
    let steps_before = at.as_nanos() / builder.scenario.step_duration.as_nanos();
    if steps_before >= MAX_STEPS as u128 {
        return Err(format!(
            "this is {} after the first message, and a run can have at most {MAX_STEPS} steps \
             (make the steps longer, or the trace shorter)",
            Span(at)
        ));
    }
    let step = steps_before as usize + 1;
    while builder.scenario.steps.len() < step {
        builder.add_step(1, 0)?;
    }
    let tool = (at >= builder.scenario.start_of(step, Some(1))).then_some(1);
    let arrival = Arrival { step, tool, at, message };
    builder.add_arrival(&arrival, arrival.message.text())
}

fn read_line(line: &str) -> Result<(Duration, Message), String> {
    let mut fields: Map<String, Value> = serde_json::from_str(line).map_err(|error| {
        let column = error.column().max(1);
        format!("this is not one JSON object (it goes wrong at column {column})")
    })?;
    let time = fields.remove("at").ok_or("missing field `at`, the time of arrival")?;
    let Scalar(time) = Scalar::deserialize(time).map_err(|error| format!("at: {error}"))?;
    let message = Message::deserialize(Value::Object(fields)).map_err(|error| error.to_string())?;
    message.validate().map_err(|error| error.to_string())?;
    Ok((parse_time(time.trim())?, message))
}

/// Reads a time since any fixed moment, or a UTC date and time.
fn parse_time(text: &str) -> Result<Duration, String> {
    let date = || {
        let date = humantime::parse_rfc3339_weak(text.strip_suffix("+00:00").unwrap_or(text));
        date.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
    };
    parse_duration(text).ok().or_else(date).ok_or_else(|| {
        format!(
            "at is {}; expected seconds (12.5), a duration (\"1m 30s\") or a UTC time \
             (\"2026-01-31T09:30:00Z\")",
            quote(text)
        )
    })
}
