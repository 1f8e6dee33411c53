//! `log --follow`

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::Duration;

use drift_guard_core::StoreErrorKind::{Busy, Damaged, Down, MaybeSaved};
use drift_guard_core::{Error as CoreError, Event, Events, LogQuery, Logged, Seq, Timestamp};
use drift_guard_host::{Mailboxes, Settings};

use super::lines::{Line, Lines};
use crate::{Result, output};

const RETRY: Duration = Duration::from_millis(500);

/// An event only says which message to look at. By then the message may have changed again, or the
/// past may have shown the change, so a line is printed only if it differs from the last.
pub struct Follower<'a> {
    mailboxes: &'a Mailboxes,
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

impl<'a> Follower<'a> {
    pub fn new(
        mailboxes: &'a Mailboxes,
        query: LogQuery,
        senders: &'a [String],
        lines: Lines,
    ) -> Self {
        let (printed, hasher) = Default::default();
        Self { mailboxes, query, senders, lines, printed, hasher, reached: None }
    }

    /// Returns once nobody reads the output. `read_log` fills a gap in the events.
    pub fn run(
        mut self,
        past: Vec<Logged>,
        events: Events,
        read_log: impl Fn() -> Result<Vec<Logged>>,
    ) -> Result {
        self.reached = past.iter().map(last_change).max().flatten().or(Some(Timestamp::now()));
        self.print_news(past)?;
        let has_reader = || !output::reader_leaves_within(Duration::ZERO);
        while events.start_fill(None).block_while(has_reader)?.is_some() {
            while let Some(event) = events.pop() {
                if event.after_gap {
                    output::note("the output fell behind, so some messages may be missing");
                    let mut missed = read_log()?;
                    missed.retain(|logged| last_change(logged) > self.reached);
                    self.print_news(missed)?;
                }
                self.reached = Some(event.at);
                self.handle(event)?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result {
        let (key, is_final) = ((event.agent.clone(), event.seq), event.fate.is_final());
        match self.look_up(&event)? {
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

    /// It waits out an outage of the store.
    fn look_up(&self, event: &Event) -> Result<Option<Logged>> {
        let mailbox = self.mailboxes.open_any(&event.agent, &Settings::default())?;
        loop {
            match mailbox.logged(event.seq) {
                Err(CoreError::Store(it)) if matches!(it.kind(), Down | Busy | MaybeSaved) => {
                    thread::sleep(RETRY);
                }
                Err(CoreError::Store(it)) if it.kind() == Damaged => return Ok(None),
                // A later one has the number if the mailbox was removed and made again.
                found => return Ok(found?.filter(|logged| logged.at <= Some(event.at))),
            }
        }
    }
}

fn last_change(logged: &Logged) -> Option<Timestamp> {
    logged.finished_at.max(logged.at)
}
