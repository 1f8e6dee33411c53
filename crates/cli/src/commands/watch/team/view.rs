//! All that the screen shows. It does no I/O: it leaves requests.

use std::time::{Duration, Instant};

use drift_guard_host::wording::text;

use super::draft::Draft;
use super::errand::Errand;
use super::history::{Entry, History};
use super::pages::{Page, Start};
use super::roster::Roster;
use crate::{Error, Result};

/// A page that is this late is taken for a store that hangs.
const SLOW: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Agents,
    Log,
}

/// A mode holds what it is about, since the lists move on beneath it.
pub enum Mode {
    Browsing,
    ReadingAgent(String),
    ReadingMessage(Entry),
    Writing { to: String },
    Confirming(Entry),
}

pub enum Request {
    Page(Start),
    Errand(Errand),
}

/// How far a list or a text is scrolled, and how many of its lines were drawn.
#[derive(Default)]
pub struct Scroll {
    pub top: usize,
    pub height: usize,
}

pub struct View {
    pub roster: Roster,
    pub history: History,
    pub draft: Draft,
    pub pane: Pane,
    pub mode: Mode,
    pub agents_scroll: Scroll,
    pub log_scroll: Scroll,
    pub text_scroll: Scroll,
    /// The one that is under way.
    pub errand: Option<Errand>,
    /// How the last one ended, until the next key.
    pub outcome: Option<Result<String>>,
    pub log_failure: Option<Error>,
    pub requests: Vec<Request>,
    pub is_leaving: bool,
    page_failure: Option<Error>,
    answered_at: Instant,
    interval: Duration,
}

impl View {
    pub fn new(first: Page, interval: Duration) -> Self {
        Self {
            roster: Roster::new(first),
            history: History::default(),
            draft: Draft::default(),
            pane: Pane::Agents,
            mode: Mode::Browsing,
            agents_scroll: Scroll::default(),
            log_scroll: Scroll::default(),
            text_scroll: Scroll::default(),
            errand: None,
            outcome: None,
            log_failure: None,
            requests: Vec::new(),
            is_leaving: false,
            page_failure: None,
            answered_at: Instant::now(),
            interval,
        }
    }

    /// Returns whether it differs from the page that is shown.
    pub fn show_page(&mut self, page: Result<Page>) -> bool {
        let is_news = page.as_ref().is_ok_and(|page| *page != self.roster.page);
        self.answered_at = Instant::now();
        self.page_failure = page.map(|page| self.roster.show(page)).err();
        is_news
    }

    /// Why the screen may not show the store as it is.
    pub fn staleness(&self) -> Option<String> {
        let silence = self.answered_at.elapsed();
        let failure = self.page_failure.as_ref().or(self.log_failure.as_ref());
        let slowness = || format!("the store has not answered for {}", text::age(silence));
        failure.map(Error::to_string).or_else(|| (silence > self.interval + SLOW).then(slowness))
    }

    pub fn is_sending(&self) -> bool {
        matches!(self.errand, Some(Errand::Send { .. }))
    }

    /// One at a time, so that it is clear which an outcome belongs to.
    pub fn start_errand(&mut self, errand: Errand) {
        if self.errand.is_none() {
            self.errand = Some(errand.clone());
            self.requests.push(Request::Errand(errand));
        }
    }

    pub fn finish_errand(&mut self, outcome: Result<String>) {
        if self.is_sending() && outcome.is_ok() {
            self.draft = Draft::default();
            if let Mode::Writing { .. } = self.mode {
                self.mode = Mode::Browsing;
            }
        }
        (self.errand, self.outcome) = (None, Some(outcome));
        self.requests.push(Request::Page(self.roster.wanted.clone()));
    }

    /// The latest state of a message, if it is still in the log.
    pub fn latest<'a>(&'a self, entry: &'a Entry) -> &'a Entry {
        self.history.entries.iter().rfind(|it| it.is(entry)).unwrap_or(entry)
    }
}
