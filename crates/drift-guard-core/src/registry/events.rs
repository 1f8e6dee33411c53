//! Reading the events of all mailboxes, from the feed.

use std::time::Duration;

use super::Registry;
use crate::event::Point;
use crate::store::{Change, Place};
use crate::subscription::{Page, Pages};
use crate::waiting::Source;
use crate::{Error, Event, Events, Position, Result};

const CHANGES_A_PAGE: usize = 256;

impl Registry {
    /// As [`Mailbox::events`](crate::Mailbox::events), for all of its mailboxes, in the order in
    /// which the changes were saved. With a store, for all mailboxes in the store.
    ///
    /// The events of the last 50,000 changes are kept. In memory, keeping begins with the first
    /// subscription.
    pub fn events(&self, from: Option<Position>) -> Result<Events> {
        self.turn_board_on();
        Events::new(self.clone(), from)
    }
}

impl Pages for Registry {
    fn page(&self, point: Option<Point>) -> Result<Page> {
        let (after, partly_read) = match point {
            None => (None, None),
            Some(Point::Start) => (Some(Place::START), None),
            Some(Point::Feed { place, within, read }) => {
                (Some(place), (read > 0).then_some((within, read)))
            }
            Some(Point::Log { .. }) => {
                return Err(Error::invalid("position", "it is from the events of one mailbox"));
            }
        };
        let feed = self.0.builder.feed(after, CHANGES_A_PAGE)?;
        let next_change = (feed.changes.len() >= CHANGES_A_PAGE).then_some(Duration::ZERO);
        let first = feed.changes.first().map(|change| change.place);
        let already_read = partly_read.filter(|(within, _)| Some(*within) == first);
        // If only what came before the partly read item is gone, nothing is missing.
        let missed = if partly_read.is_some() { already_read.is_none() } else { feed.missed };

        let (mut events, mut before) = (Vec::new(), after.unwrap_or(Place::START));
        for Change { place, mailbox, news } in feed.changes {
            let count = news.events.len() as u64;
            events.extend((1..).zip(news.events).map(|(read, what)| {
                let within = Point::Feed { place: before, within: place, read };
                Event::new(&mailbox, what, if read < count { within } else { Point::after(place) })
            }));
            before = place;
        }
        events.drain(..already_read.map_or(0, |(_, read)| read).min(events.len() as u64) as usize);
        Ok(Page { events, end: Point::after(feed.end), missed, next_change })
    }

    fn source(&self) -> Source {
        self.0.builder.changes()
    }
}
