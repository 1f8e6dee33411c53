//! Turning a record into figures.

use std::collections::BTreeMap;

use drift_guard_core::Overflow;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::label::labels_in;
use crate::reading::{Reading, is_thrown_away, text_of};
use crate::{Error, Mode, Outcome, Record, Result, Scenario};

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
    Ok(Row {
        scenario: scenario.name.clone(),
        mode: record.mode,
        policy: record.policy,
        model_calls: record.requests.len(),
        extra_model_calls: record.requests.len().saturating_sub(needed),
        tool_calls_thrown_away: reading.last.iter().filter(|it| is_thrown_away(it)).count(),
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
        bytes_injected: mail_bytes(reading.last.iter().copied(), scenario),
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

/// How much of `messages` is mail and its framing.
pub(crate) fn mail_bytes<'a>(
    messages: impl IntoIterator<Item = &'a Value>,
    scenario: &Scenario,
) -> usize {
    messages.into_iter().map(|message| mail_in(message, &text_of(message), scenario).len()).sum()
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
