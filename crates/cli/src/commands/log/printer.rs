//! What `log --follow` prints.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use drift_guard_core::{Event, LogQuery, Logged, Seq, Timestamp};

use super::follow::Follower;
use super::lines::{Line, Lines};
use crate::{Result, output};

/// An event only says which message to look at. By then the message may have changed again, or the
/// past may have shown the change, so a line is printed only if it differs from the last.
pub struct Printer<'a> {
    /// Fills a gap in the events.
    read_log: &'a dyn Fn() -> Result<Vec<Logged>>,
    query: LogQuery,
    /// The query's, for a message of which only an event is left.
    senders: &'a [String],
    lines: Lines,
    /// The last line of each message whose final event has not come.
    printed: HashMap<(String, Seq), Printed>,
    hasher: RandomState,
    /// The time of the latest change that was dealt with, by the store's clock.
    reached: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Printed {
    sent_at: Option<Timestamp>,
    is_final: bool,
    /// A hash of its text while it can be edited.
    text: Option<u64>,
}

impl<'a> Printer<'a> {
    pub fn new(
        read_log: &'a dyn Fn() -> Result<Vec<Logged>>,
        query: LogQuery,
        senders: &'a [String],
        lines: Lines,
    ) -> Self {
        let (printed, hasher) = Default::default();
        Self { read_log, query, senders, lines, printed, hasher, reached: None }
    }

    pub fn print_past(&mut self, past: Vec<Logged>) -> Result {
        self.reached = past.iter().map(last_change).max().flatten().or(Some(Timestamp::now()));
        self.print_news(past)
    }

    fn print_news(&mut self, mut log: Vec<Logged>) -> Result {
        log.retain(|logged| {
            let is_final = logged.fate.is_final();
            let text = (!is_final).then(|| self.hasher.hash_one(logged.text()));
            let now = Printed { sent_at: logged.at, is_final, text };
            self.query.matches(logged)
                && self.printed.insert((logged.agent.clone(), logged.seq), now) != Some(now)
        });
        self.lines.print(log.into_iter().map(Line::from))
    }
}

impl Follower for Printer<'_> {
    fn goes_on(&self) -> bool {
        !output::reader_leaves_within(Duration::ZERO)
    }

    fn fill_gap(&mut self) -> Result {
        output::note("the output fell behind, so some messages may be missing");
        let mut missed = (self.read_log)()?;
        missed.retain(|logged| last_change(logged) > self.reached);
        self.print_news(missed)
    }

    fn change(&mut self, event: Event, message: Option<Logged>) -> Result {
        self.reached = Some(event.at);
        let (key, is_final) = ((event.agent.clone(), event.seq), event.fate.is_final());
        match message {
            Some(logged) => self.print_news(vec![logged])?,
            None => {
                let is_news = self.printed.get(&key).is_none_or(|it| is_final && !it.is_final);
                if is_news && (self.senders.is_empty() || self.senders.contains(&event.sender)) {
                    let sent_at = Some(event.at);
                    self.printed.insert(key.clone(), Printed { sent_at, is_final, text: None });
                    self.lines.print([Line::Forgotten(event)])?;
                }
            }
        }
        if is_final {
            self.printed.remove(&key);
        }
        Ok(())
    }
}

fn last_change(logged: &Logged) -> Option<Timestamp> {
    logged.finished_at.max(logged.at)
}
