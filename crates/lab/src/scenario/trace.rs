//! A trace as one long run.

use std::time::Duration;

use drift_guard_core::Message;
use drift_guard_core::words::Span;

use super::builder::{Builder, MAX_STEPS};
use super::script::{Arrival, Scenario};
use crate::{Error, Result, Trace};

impl Scenario {
    /// The run starts at the trace's earliest time, and has as many steps as it takes to reach its
    /// latest. Each step spends half of `step_duration` in the model, half in one tool.
    pub fn from_trace(name: &str, trace: &Trace, step_duration: Duration) -> Result<Self> {
        let about = format!("a recorded trace, in steps of {}", Span(step_duration));
        let mut builder =
            Builder::new(name.to_owned(), about, step_duration).map_err(Error::input)?;
        for sent in trace.agents.values().flat_map(|agent| &agent.mail) {
            add(&mut builder, sent.at, sent.message.clone()).map_err(Error::input)?;
        }
        Ok(builder.finish())
    }
}

fn add(builder: &mut Builder, at: Duration, message: Message) -> Result<(), String> {
    let steps_before = at.as_nanos() / builder.scenario.step_duration.as_nanos();
    if steps_before >= MAX_STEPS as u128 {
        return Err(format!(
            "a message comes {} after the first, and a run can have at most {MAX_STEPS} steps \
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
