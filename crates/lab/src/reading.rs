//! Finding each message in the requests of a record.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use crate::label::labels_in;
use crate::scenario::RESULT_START;
use crate::{Arrival, Error, Outcome, Record, Result, Scenario};

/// What one pass over the requests shows.
pub(crate) struct Reading<'a> {
    /// The step that each request asked for.
    pub steps: Vec<usize>,
    /// For each label, the requests in which one more copy of it appeared.
    sightings: HashMap<usize, VecDeque<usize>>,
    /// The whole of the last request.
    pub last: Vec<&'a Value>,
}

impl<'a> Reading<'a> {
    pub fn of(record: &'a Record) -> Result<Self> {
        let mut reading = Self { steps: Vec::new(), sightings: HashMap::new(), last: Vec::new() };
        let (mut copies, mut step) = (HashMap::<usize, usize>::new(), 1);
        let ends_a_step = |message: &Value| usize::from(message["tool_calls"].get(0).is_some());
        for (index, request) in record.requests.iter().enumerate() {
            if request.kept > reading.last.len() {
                let number = index + 1;
                return Err(Error::Record(format!("request {number} keeps more than there was")));
            }
            for gone in reading.last.drain(request.kept..) {
                step -= ends_a_step(gone);
                labels_in(&text_of(gone)).for_each(|label| *copies.entry(label).or_default() -= 1);
            }
            for message in &request.messages {
                step += ends_a_step(message);
                for label in labels_in(&text_of(message)) {
                    let copies = copies.entry(label).or_default();
                    let sightings = reading.sightings.entry(label).or_default();
                    *copies += 1;
                    if *copies > sightings.len() {
                        sightings.push_back(index);
                    }
                }
                reading.last.push(message);
            }
            reading.steps.push(step);
        }
        Ok(reading)
    }

    /// The index of the first request that was sent after the message arrived.
    pub fn first_chance(&self, arrival: &Arrival) -> usize {
        match arrival.tool {
            None => self.steps.partition_point(|&step| step < arrival.step) + 1,
            Some(_) => self.steps.partition_point(|&step| step <= arrival.step),
        }
    }

    /// Each message's delay, if it was delivered.
    pub fn delays(&self, scenario: &Scenario, outcomes: &[Outcome]) -> Vec<Option<usize>> {
        let mut unclaimed = self.sightings.clone();
        let mut delays = vec![None; outcomes.len()];
        // Twins share a label. Matching from the newest back means that a twin that was lost is
        // never credited, and charged a delay, with the delivery of a later one.
        for (index, arrival) in scenario.arrivals.iter().enumerate().rev() {
            let chance = self.first_chance(arrival);
            if outcomes[index] == Outcome::Accepted
                && let Some(label) = labels_in(arrival.message.text()).last()
                && let Some(sightings) = unclaimed.get_mut(&label)
            {
                delays[index] = sightings.pop_back_if(|at| *at >= chance).map(|at| at - chance);
            }
        }
        delays
    }
}

/// A message's content, be it a string or a list of parts.
pub(crate) fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        _ => String::new(),
    }
}

/// Whether this is the result of a tool call that was not run.
pub(crate) fn is_thrown_away(message: &Value) -> bool {
    message["role"] == "tool" && !text_of(message).contains(RESULT_START)
}
