//! Following the events of one mailbox, or of all.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::event::Point;
use crate::store::Topics;
use crate::sync::{Mutex, lock};
use crate::waiting::{Look, Source, Wait, Watch};
use crate::{Event, Position, Result};

/// One read of a log or a feed.
pub(crate) struct Page {
    pub events: Vec<Event>,
    pub end: Point,
    /// Whether events between the point that was asked for and this page are gone.
    pub missed: bool,
    /// When to read again if nothing says so.
    pub next_change: Option<Duration>,
}

/// Where events come from.
pub(crate) trait Pages: Send + Sync {
    /// The events after `point`. With `None` there are none, and the end is the present.
    fn page(&self, point: Option<Point>) -> Result<Page>;

    fn source(&self) -> Source;
}

/// A subscription, from [`Mailbox::events`](crate::Mailbox::events) or
/// [`Registry::events`](crate::Registry::events).
///
/// It reads a bounded log at its own pace, so a slow reader never holds up a sender. One that falls
/// too far behind is told so by [`Event::after_gap`].
pub struct Events(Arc<Shared>);

struct Shared {
    pages: Box<dyn Pages>,
    /// Never locked during I/O.
    reader: Mutex<Reader>,
}

struct Reader {
    unread: VecDeque<Event>,
    /// After the last of `unread`.
    end: Point,
    /// Before the first of `unread`, and before any gap that has not been told.
    position: Position,
    has_gap: bool,
}

impl Events {
    pub(crate) fn new(pages: impl Pages + 'static, from: Option<Position>) -> Result<Self> {
        let page = pages.page(from.map(|position| position.0))?;
        let position = from.unwrap_or(Position(page.end));
        let mut reader =
            Reader { unread: VecDeque::new(), end: page.end, position, has_gap: false };
        reader.add(page);
        Ok(Self(Arc::new(Shared { pages: Box::new(pages), reader: Mutex::new(reader) })))
    }

    /// The next event, or `None` if the time runs out first. A `timeout` of `None` waits without
    /// limit, also while the store is down.
    pub fn next(&mut self, timeout: Option<Duration>) -> Result<Option<Event>> {
        self.start_fill(timeout).block().map(|_| self.pop())
    }

    /// As [`next`](Self::next).
    ///
    /// # Cancel safety
    ///
    /// No event is lost: one that was read for a cancelled call is the next call's.
    #[cfg(feature = "tokio")]
    pub async fn next_async(&mut self, timeout: Option<Duration>) -> Result<Option<Event>> {
        match self.pop() {
            None => self.start_fill(timeout).finish().await.map(|_| self.pop()),
            event => Ok(event),
        }
    }

    /// Where a later subscription should begin, to get the events that this one has not returned.
    pub fn position(&self) -> Position {
        lock(&self.0.reader).position
    }

    /// Waits until [`pop`](Self::pop) has an event, and says whether it has. Outside the public
    /// contract.
    #[doc(hidden)]
    pub fn start_fill(&self, timeout: Option<Duration>) -> Wait<bool> {
        let shared = self.0.clone();
        let watch = Watch::new(shared.pages.source(), Topics::MAIL | Topics::ROOM);
        let wait = Wait::new(watch, timeout, move |progress| {
            Ok(match shared.fill()? {
                Look::Again(_) if progress.is_last => Look::Done(false),
                look => look,
            })
        });
        wait.resumed()
    }

    /// The next event, if it has been read already. Outside the public contract.
    #[doc(hidden)]
    pub fn pop(&self) -> Option<Event> {
        let mut reader = lock(&self.0.reader);
        reader.unread.pop_front().inspect(|event| reader.position = event.position)
    }
}

impl Shared {
    fn fill(&self) -> Result<Look<bool>> {
        let mut next_change = Some(Duration::ZERO);
        loop {
            let end = match &*lock(&self.reader) {
                reader if !reader.unread.is_empty() => return Ok(Look::Done(true)),
                _ if next_change != Some(Duration::ZERO) => return Ok(Look::Again(next_change)),
                reader => reader.end,
            };
            let page = self.pages.page(Some(end))?;
            let mut reader = lock(&self.reader);
            // Else a cancelled call, which was still running, has read this page too.
            if reader.end == end {
                next_change = page.next_change;
                reader.add(page);
            }
        }
    }
}

impl Reader {
    fn add(&mut self, mut page: Page) {
        self.has_gap |= page.missed;
        if let Some(first) = page.events.first_mut() {
            first.after_gap = std::mem::take(&mut self.has_gap);
        }
        self.unread.extend(page.events);
        self.end = page.end;
        if self.unread.is_empty() && !self.has_gap {
            self.position = Position(page.end);
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("position", &self.position()).finish_non_exhaustive()
    }
}
