//! A change of a message's fate, and its position among the others.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::store::{Happening, Place};
use crate::words::quote;
use crate::{Error, Fate, Kind, Result, Seq, Timestamp};

/// A change of one message's fate. It holds no text: ask
/// [`Mailbox::message`](crate::Mailbox::message) for that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Subscribe from here to get the events after this one.
    pub position: Position,
    /// The mailbox's name.
    pub agent: String,
    /// The message's number.
    pub seq: Seq,
    /// Its new fate.
    #[serde(flatten)]
    pub fate: Fate,
    /// Who sent it.
    pub sender: String,
    /// Whose words it is.
    pub kind: Kind,
    /// When the fate changed.
    pub at: Timestamp,
    /// Whether this is an edit of its text, after which it is still pending.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// Whether events before this one may have been dropped before they were read.
    pub after_gap: bool,
}

impl Event {
    pub(crate) fn new(agent: &str, what: Happening, after: Point) -> Self {
        let Happening { seq, fate, sender, kind, at, edited } = what;
        let (position, agent, sender) = (Position(after), agent.to_owned(), sender.to_string());
        Self { position, agent, seq, fate, sender, kind, at, edited, after_gap: false }
    }
}

/// A point between two events, from which a subscription can go on, also in another process. As
/// text, and through serde, it is one opaque string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Position(pub(crate) Point);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Point {
    Start,
    /// Before the event numbered `next` in one mailbox's log. With an epoch of 0, in whichever
    /// mailbox is made under that name.
    Log {
        epoch: u64,
        next: u64,
    },
    /// After `place` in a feed, and then after the first `read` events of the item at `within`.
    Feed {
        place: Place,
        within: Place,
        read: u64,
    },
}

impl Point {
    pub fn after(place: Place) -> Self {
        Self::Feed { place, within: Place::START, read: 0 }
    }
}

impl Position {
    /// Before the oldest event that is still kept. As text, `start`.
    pub const START: Self = Self(Point::Start);
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Point::Start => f.write_str("start"),
            Point::Log { epoch, next } => write!(f, "m.{epoch:x}.{next:x}"),
            Point::Feed { place: Place(a, b), read: 0, .. } => write!(f, "s.{a:x}.{b:x}"),
            Point::Feed { place: Place(a, b), within: Place(c, d), read } => {
                write!(f, "s.{a:x}.{b:x}.{c:x}.{d:x}.{read:x}")
            }
        }
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.trim_start_matches('\u{feff}').trim().split('.');
        let kind = parts.next().unwrap_or_default().to_ascii_lowercase();
        let numbers: Option<Vec<u64>> = parts.map(|it| u64::from_str_radix(it, 16).ok()).collect();
        Ok(Self(match (kind.as_str(), numbers.as_deref()) {
            ("start", Some([])) => Point::Start,
            ("m", Some(&[epoch, next])) => Point::Log { epoch, next },
            ("s", Some(&[a, b])) => Point::after(Place(a, b)),
            ("s", Some(&[a, b, c, d, read @ 1..=u64::MAX])) => {
                Point::Feed { place: Place(a, b), within: Place(c, d), read }
            }
            _ => {
                let problem =
                    format!("{} is neither an event's position nor \"start\"", quote(text));
                return Err(Error::invalid("position", problem));
            }
        }))
    }
}

impl TryFrom<String> for Position {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Position> for String {
    fn from(position: Position) -> Self {
        position.to_string()
    }
}
