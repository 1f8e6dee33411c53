//! What became of each message that was sent.

use std::fmt;
use std::time::Duration;

use drift_guard_core::{Error as CoreError, Fate, Mailbox, Posted, Refusal, Sent, Seq};
use serde::Serialize;

use crate::{Error, Result, output};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Its line under `--jsonl`.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// Its recipient, where the sender did not name one.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(flatten)]
    answer: Answer,
    /// Set if the exchange looks like a loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    loop_note: Option<String>,
    /// Known only under `--wait`.
    #[serde(flatten)]
    fate: Option<Fate>,
    /// What the provider or a guard said, if the fate is `undeliverable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum Answer {
    Refused(Refusal),
    #[serde(untagged)]
    Accepted(Sent),
}

impl Report {
    /// Fails if the send had no answer.
    pub fn new(line: Option<usize>, result: Result<Posted, CoreError>) -> Result<Self> {
        let loop_note = result.as_ref().ok().and_then(Posted::loop_note);
        let answer = match result {
            Ok(posted) => Answer::Accepted(posted.sent),
            Err(CoreError::Refused(refusal)) => Answer::Refused(refusal),
            Err(error) => return Err(error.into()),
        };
        Ok(Self { line, agent: None, answer, loop_note, fate: None, reason: None })
    }

    pub fn to(self, agent: &str) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    pub fn loop_note(&self) -> Option<String> {
        self.loop_note.clone()
    }

    /// For a command that sends one message: its number, after any note on it, or else the refusal,
    /// which is printed too if `json` is set.
    pub fn accepted(&self, json: bool) -> Result<Seq> {
        if let Answer::Accepted(sent) = self.answer {
            self.loop_note.iter().for_each(output::note);
            return Ok(sent.seq());
        }
        if json {
            output::print(output::json_line(self)?)?;
        }
        Err(Error::Refused(self.with_advice()))
    }

    /// As it is displayed, but a text that is too long is pointed to `--attach`.
    pub fn with_advice(&self) -> String {
        match self.answer {
            Answer::Refused(refusal) => match refusal.text_too_long() {
                Some(cause) => format!("send a long text with --attach FILE: {cause}"),
                None => refusal.to_string(),
            },
            Answer::Accepted(_) => self.to_string(),
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.answer, Answer::Refused(_))
    }

    pub fn await_fate(&mut self, mailbox: &Mailbox, timeout: Option<Duration>) -> Result {
        if let Answer::Accepted(sent) = self.answer {
            // The send has shown that the store is there, so any outage is waited out.
            self.fate = mailbox.start_wait_for_fate(sent.seq(), timeout).resumed().block()?;
            if self.fate == Some(Fate::Undeliverable) {
                let kept = mailbox.undeliverable()?.into_iter().find(|it| it.seq == sent.seq());
                self.reason = kept.map(|it| it.reason);
            }
        }
        Ok(())
    }

    /// After a wait: what became of an accepted message, unless it was delivered.
    pub fn shortfall(&self) -> Option<String> {
        let Answer::Accepted(sent) = self.answer else { return None };
        let outcome = match self.fate {
            Some(Fate::Delivered) => return None,
            Some(fate) if fate.is_final() => format!("was not delivered: {fate}"),
            Some(fate) => format!("is still {fate}; it stays queued"),
            None => "has no known fate: its mailbox was removed, or history is too short".into(),
        };
        let line = self.line.map(|line| format!(" (line {line})")).unwrap_or_default();
        let reason = self.reason.as_ref().map(|reason| format!("; the reason: {reason}"));
        Some(format!("message {}{line} {outcome}{}", sent.seq(), reason.unwrap_or_default()))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.answer {
            Answer::Refused(refusal) => refusal.fmt(f),
            Answer::Accepted(Sent::Duplicate(seq)) => write!(f, "duplicate of message {seq}"),
            Answer::Accepted(sent) => write!(f, "queued as message {}", sent.seq()),
        }
    }
}

/// `3 queued, 1 duplicate, 0 refused`.
pub fn tally(reports: &[Report]) -> String {
    let is_duplicate =
        |report: &&Report| matches!(report.answer, Answer::Accepted(Sent::Duplicate(_)));
    let duplicate = reports.iter().filter(is_duplicate).count();
    let refused = reports.iter().filter(|report| report.is_refused()).count();
    let queued = reports.len() - duplicate - refused;
    format!("{queued} queued, {duplicate} duplicate, {refused} refused")
}
