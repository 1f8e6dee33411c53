//! Turning a record into figures.

use std::collections::{BTreeMap, HashMap, VecDeque};

use drift_guard_core::Overflow;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::label::labels_in;
use crate::scenario::RESULT_START;
use crate::{Arrival, Error, Mode, Outcome, Record, Result, Scenario};

/// How mail starts, where it is added to a tool's result.
const MAIL_STARTS: [&str; 2] = ["\n[drift-guard ", "\n\n[OUT-OF-BAND USER MESSAGE"];

/// The figures for one scenario in one mode. The counts from `delivered` to `lost_silently` add up
/// to `sent`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The scenario's name.
    pub scenario: String,
    /// How mail was handled.
    pub mode: Mode,
    /// The overflow policy, under [`Mode::DriftGuard`].
    pub policy: Option<Overflow>,
    /// Requests that the model received.
    pub model_calls: usize,
    /// Those beyond what the script needs.
    pub extra_model_calls: usize,
    /// Tool calls that the model asked for, and that were not run.
    pub tool_calls_thrown_away: usize,
    /// Messages in the scenario.
    pub sent: usize,
    /// Found whole in a request.
    pub delivered: usize,
    /// See [`Outcome::Refused`].
    pub refused: usize,
    /// See [`Outcome::Evicted`].
    pub evicted: usize,
    /// See [`Outcome::Held`].
    pub held: usize,
    /// See [`Outcome::Blocked`].
    pub blocked: usize,
    /// See [`Outcome::Returned`].
    pub returned: usize,
    /// See [`Outcome::Duplicate`].
    pub duplicates: usize,
    /// See [`Outcome::Superseded`].
    pub superseded: usize,
    /// See [`Outcome::Expired`].
    pub expired: usize,
    /// Accepted, in no request, and reported to nobody.
    pub lost_silently: usize,
    /// Mail and its framing in the last request.
    pub bytes_injected: usize,
    /// The most requests that went out without a message that was later delivered.
    pub steps_of_delay: Option<usize>,
    /// The same by sender, in order of name.
    pub senders: Vec<SenderRow>,
}

/// One sender's share of a [`Row`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SenderRow {
    /// Their name.
    pub sender: String,
    /// See [`Row::sent`].
    pub sent: usize,
    /// See [`Row::delivered`].
    pub delivered: usize,
    /// See [`Row::steps_of_delay`].
    pub steps_of_delay: Option<usize>,
}

/// Measures one run.
pub fn score(scenario: &Scenario, record: &Record) -> Result<Row> {
    let (sent, answered) = (scenario.arrivals.len(), record.outcomes.len());
    if sent != answered {
        return Err(Error::Record(format!("it has {answered} outcomes for {sent} messages")));
    }
    let reading = Reading::of(record)?;
    let needed = scenario.steps.len() + 1;
    if reading.steps.last() != Some(&needed) || !reading.steps.is_sorted() {
        return Err(Error::Record(format!("its requests do not go from step 1 to {needed}")));
    }

    let delays = reading.delays(scenario, &record.outcomes);
    let mut senders = BTreeMap::<&str, SenderRow>::new();
    for (arrival, &delay) in scenario.arrivals.iter().zip(&delays) {
        let sender = arrival.message.sender();
        let row = senders
            .entry(sender)
            .or_insert_with(|| SenderRow { sender: sender.to_owned(), ..SenderRow::default() });
        row.sent += 1;
        row.delivered += usize::from(delay.is_some());
        row.steps_of_delay = row.steps_of_delay.max(delay);
    }
    let count = |wanted| record.outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    let delivered = delays.iter().flatten().count();
    let thrown_away =
        |message: &&&Value| message["role"] == "tool" && !text_of(message).contains(RESULT_START);
    Ok(Row {
        scenario: scenario.name.clone(),
        mode: record.mode,
        policy: record.policy,
        model_calls: record.requests.len(),
        extra_model_calls: record.requests.len().saturating_sub(needed),
        tool_calls_thrown_away: reading.last.iter().filter(thrown_away).count(),
        sent,
        delivered,
        refused: count(Outcome::Refused),
        evicted: count(Outcome::Evicted),
        held: count(Outcome::Held),
        blocked: count(Outcome::Blocked),
        returned: count(Outcome::Returned),
        duplicates: count(Outcome::Duplicate),
        superseded: count(Outcome::Superseded),
        expired: count(Outcome::Expired),
        lost_silently: count(Outcome::Accepted) - delivered,
        bytes_injected: reading
            .last
            .iter()
            .map(|message| mail_in(message, &text_of(message), scenario).len())
            .sum(),
        steps_of_delay: delays.iter().copied().max().flatten(),
        senders: senders.into_values().collect(),
    })
}

/// The role and the whole text of the first message that carried mail to the model.
pub fn first_block(record: &Record) -> Option<(&str, String)> {
    let messages = record.requests.iter().flat_map(|request| &request.messages);
    let mut texts =
        messages.filter_map(|message| Some((message["role"].as_str()?, text_of(message))));
    texts.find(|(_, text)| labels_in(text).next().is_some())
}

/// What one pass over the requests shows.
struct Reading<'a> {
    /// The step that each request asked for.
    steps: Vec<usize>,
    /// For each label, the requests in which one more copy of it appeared.
    sightings: HashMap<usize, VecDeque<usize>>,
    /// The whole of the last request.
    last: Vec<&'a Value>,
}

impl<'a> Reading<'a> {
    fn of(record: &'a Record) -> Result<Self> {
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
    fn first_chance(&self, arrival: &Arrival) -> usize {
        match arrival.tool {
            None => self.steps.partition_point(|&step| step < arrival.step) + 1,
            Some(_) => self.steps.partition_point(|&step| step <= arrival.step),
        }
    }

    /// Each message's delay, if it was delivered.
    fn delays(&self, scenario: &Scenario, outcomes: &[Outcome]) -> Vec<Option<usize>> {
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
fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        _ => String::new(),
    }
}

/// The part of a message's text that a run with no mail would not have.
fn mail_in<'t>(message: &Value, text: &'t str, scenario: &Scenario) -> &'t str {
    match message["role"].as_str() {
        Some("user") => text.strip_prefix(&scenario.prompt).unwrap_or(text),
        Some("tool") => {
            let start = MAIL_STARTS.iter().filter_map(|start| text.find(start)).min();
            start.map_or("", |start| &text[start..])
        }
        // A runtime's own system prompt is not mail.
        _ if labels_in(text).next().is_some() => text,
        _ => "",
    }
}
