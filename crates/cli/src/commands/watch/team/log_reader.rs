//! The thread that reads the recent log, and then follows it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::Duration;

use drift_guard_core::store::{FEED_LENGTH, Place};
use drift_guard_core::{Event, LogQuery, Logged};
use drift_guard_host::{Mailboxes, Settings};

use super::history::MAX_MESSAGES;
use super::update::Update;
use crate::commands::log::follow::{Follower, follow, subscribe};
use crate::commands::log::lines::Line;
use crate::{Error, Result};

const RETRY: Duration = Duration::from_secs(1);
/// The past is read from this many of the mailboxes whose mail changed last.
const RECENT_MAILBOXES: usize = 50;
const CHANGES_A_READ: usize = 1000;

struct LogReader {
    mailboxes: Mailboxes,
    agent: Option<String>,
    first_page: Vec<String>,
    updates: SyncSender<Update>,
    is_heard: bool,
}

/// Reads the mail to `agent`, or all mail. The past of `first_page` is read however old it is.
pub fn start(
    mailboxes: Mailboxes,
    agent: Option<String>,
    first_page: Vec<String>,
    updates: SyncSender<Update>,
) {
    let mut reader = LogReader { mailboxes, agent, first_page, updates, is_heard: true };
    thread::spawn(move || {
        while reader.is_heard
            && let Err(error) = reader.read()
        {
            reader.tell(Update::LogFailure(Some(error)));
            thread::sleep(RETRY);
        }
    });
}

impl LogReader {
    fn read(&mut self) -> Result {
        let events = subscribe(&self.mailboxes, self.agent.as_deref())?;
        self.fill_gap()?;
        self.tell(Update::LogFailure(None));
        follow(&self.mailboxes.clone(), &events, self)
    }

    fn tell(&mut self, update: Update) {
        self.is_heard = self.updates.send(update).is_ok();
    }

    /// From the feed, whose length does not grow with the store.
    fn recent_mailboxes(&self) -> Result<VecDeque<String>> {
        let (mut recent, mut place) = (VecDeque::new(), Place::START);
        for _ in 0..=FEED_LENGTH / CHANGES_A_READ {
            let feed = self.mailboxes.changes(Some(place), CHANGES_A_READ)?;
            if feed.changes.is_empty() {
                break;
            }
            place = feed.end;
            for change in feed.changes.into_iter().filter(|it| !it.news.events.is_empty()) {
                recent.retain(|name| *name != change.mailbox);
                recent.push_front(change.mailbox);
                recent.truncate(RECENT_MAILBOXES);
            }
        }
        Ok(recent)
    }
}

impl Follower for LogReader {
    fn goes_on(&self) -> bool {
        self.is_heard
    }

    fn fill_gap(&mut self) -> Result {
        let mut names = BTreeSet::from_iter(self.first_page.clone());
        if self.agent.is_none() {
            names.extend(self.recent_mailboxes()?);
        }
        let mut past = Vec::new();
        for name in names {
            let mailbox = self.mailboxes.open_any(&name, &Settings::default())?;
            match mailbox.log(&LogQuery::new().last(MAX_MESSAGES)).map_err(Error::from) {
                // Its row says so.
                Err(Error::Damaged(_)) => {}
                log => past.extend(log?),
            }
            past.sort_by_key(|logged| (logged.at, logged.hops));
            past.drain(..past.len().saturating_sub(MAX_MESSAGES));
        }
        past.into_iter().for_each(|logged| self.tell(Update::Line(logged.into())));
        Ok(())
    }

    fn change(&mut self, event: Event, message: Option<Logged>) -> Result {
        self.tell(Update::Line(message.map_or(Line::Forgotten(event), Line::from)));
        Ok(())
    }
}
