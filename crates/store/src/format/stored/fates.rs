//! The history, the events and the feed.

use std::borrow::Cow;

use drift_guard_core::store::{self, word};
use drift_guard_core::{self as core, Eviction, Kind, Seq, Timestamp};
use serde::{Deserialize, Serialize};

use super::{each, later_hop};

#[derive(Serialize, Deserialize)]
struct Fate {
    fate: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Cow<'static, str>>,
}

impl From<core::Fate> for Fate {
    fn from(fate: core::Fate) -> Self {
        let reason = match fate {
            core::Fate::Evicted(Eviction::TooLarge) => Some("too_large".into()),
            core::Fate::Evicted(_) => Some("overflow".into()),
            _ => None,
        };
        Self { fate: fate.as_str().into(), reason }
    }
}

impl Fate {
    /// An unknown fate is `None`, like one that is forgotten: any stand-in would be untrue.
    fn known(self) -> Option<core::Fate> {
        use core::Fate::*;
        let is_too_large = self.reason.as_deref() == Some("too_large");
        let evicted = Evicted(if is_too_large { Eviction::TooLarge } else { Eviction::Overflow });
        let fates = [
            Pending,
            InFlight,
            Delivered,
            Superseded,
            evicted,
            Expired,
            Returned,
            Undeliverable,
            Cancelled,
        ];
        fates.into_iter().find(|fate| fate.as_str() == self.fate)
    }
}

/// The first release wrote only the fate.
#[derive(Serialize, Deserialize)]
pub(crate) struct Finished<'a> {
    #[serde(flatten)]
    fate: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    sender: Option<Cow<'a, str>>,
    #[serde(default, deserialize_with = "word")]
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    sent_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hops: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    question: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    edited: bool,
}

impl<'a> From<&'a store::Finished> for Finished<'a> {
    fn from(record: &'a store::Finished) -> Self {
        let store::Finished { fate, ref sender, kind, sent_at, at, hops, is_question, was_edited } =
            *record;
        let (sender, hops) = (Some(Cow::Borrowed(&**sender)), later_hop(hops));
        Self {
            fate: fate.into(),
            sender,
            kind,
            sent_at,
            at,
            hops,
            question: is_question,
            edited: was_edited,
        }
    }
}

impl Finished<'_> {
    pub fn fate(self) -> Option<core::Fate> {
        self.fate.known()
    }

    pub fn known(self) -> Option<store::Finished> {
        let Self {
            fate,
            sender,
            kind,
            sent_at,
            at,
            hops,
            question: is_question,
            edited: was_edited,
        } = self;
        let (fate, sender, hops) = (fate.known()?, sender?.into(), hops.unwrap_or(1));
        Some(store::Finished { fate, sender, kind, sent_at, at, hops, is_question, was_edited })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Event<'a> {
    seq: Seq,
    #[serde(flatten)]
    fate: Fate,
    sender: Cow<'a, str>,
    #[serde(deserialize_with = "word")]
    kind: Kind,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    edited: bool,
}

impl<'a> From<&'a store::Happening> for Event<'a> {
    fn from(event: &'a store::Happening) -> Self {
        let store::Happening { seq, fate, ref sender, kind, at, edited } = *event;
        Self { seq, fate: fate.into(), sender: Cow::Borrowed(sender), kind, at, edited }
    }
}

impl Event<'_> {
    /// `None` if its fate is unknown.
    pub fn known(self) -> Option<store::Happening> {
        let Self { seq, fate, sender, kind, at, edited } = self;
        Some(store::Happening { seq, fate: fate.known()?, sender: sender.into(), kind, at, edited })
    }
}

/// An item of the feed.
#[derive(Serialize, Deserialize)]
pub(crate) struct News<'a> {
    topics: store::Topics,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<Event<'a>>,
}

impl<'a> From<&'a store::News> for News<'a> {
    fn from(news: &'a store::News) -> Self {
        Self { topics: news.topics, events: each(&news.events) }
    }
}

impl From<News<'_>> for store::News {
    fn from(News { topics, events }: News<'_>) -> Self {
        Self { topics, events: events.into_iter().filter_map(Event::known).collect() }
    }
}
