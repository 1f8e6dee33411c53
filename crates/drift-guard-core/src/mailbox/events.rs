//! Reading one mailbox's event log.

use super::{Access, Mailbox};
use crate::event::Point;
use crate::subscription::{Page, Pages};
use crate::waiting::Source;
use crate::{Error, Event, Events, Position, Result};

const EVENTS_A_PAGE: usize = 256;

impl Mailbox {
    /// Subscribes to the changes of its messages' fates, whichever process makes them: from a
    /// saved position, or with `None` from now. The mailbox keeps its last `history` events.
    ///
    /// ```
    /// use drift_guard_core::{Fate, Mailbox, Message};
    ///
    /// let mailbox = Mailbox::default();
    /// let mut events = mailbox.events(None)?;
    /// let seq = mailbox.send(Message::new("pm", "ship it"))?.seq();
    /// let event = events.next(None)?.unwrap();
    /// assert_eq!((event.seq, event.fate), (seq, Fate::Pending));
    /// # Ok::<(), drift_guard_core::Error>(())
    /// ```
    pub fn events(&self, from: Option<Position>) -> Result<Events> {
        Events::new(self.clone(), from)
    }
}

impl Pages for Mailbox {
    fn page(&self, point: Option<Point>) -> Result<Page> {
        if let Some(Point::Feed { .. }) = point {
            return Err(Error::invalid("position", "it is from the events of all mailboxes"));
        }
        self.transact(Access::Late, |txn| {
            if !txn.exists {
                let end = point.unwrap_or(Point::Log { epoch: 0, next: 0 });
                return Ok(Page { events: Vec::new(), end, missed: false, next_change: None });
            }
            txn.catch_up()?;
            let (own, log) = (txn.head.epoch, txn.head.log);
            let (first, missed) = match point {
                None => (log.next, false),
                Some(Point::Log { epoch, next })
                    if [0, own].contains(&epoch) && (log.first..=log.next).contains(&next) =>
                {
                    (next, false)
                }
                Some(other) => (log.first, other != Point::Start),
            };
            let before = |next| Point::Log { epoch: own, next };
            let next = log.next.min(first + EVENTS_A_PAGE as u64);
            let events = txn.events(first, EVENTS_A_PAGE)?.into_iter();
            let events = events.map(|(at, it)| Event::new(self.name(), it, before(at + 1)));
            let next_change =
                if next < log.next { Some(Default::default()) } else { txn.next_change()? };
            Ok(Page { events: events.collect(), end: before(next), missed, next_change })
        })
    }

    fn source(&self) -> Source {
        self.changes()
    }
}
