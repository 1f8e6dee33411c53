//! The questions that have had no reply.
//!
//! Their mailbox must stay: a new one of its name would give their numbers out again, and a late
//! reply would then go to another asker.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Fate, Seq, Timestamp};

/// How long a delivered question stays open.
const LAPSE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Every transaction reads the list, so it is short.
const MOST_LISTED: usize = 32;

/// Its serialised form is stored data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenQuestions {
    /// Oldest first. One is listed when it is sent, since its reply can come while it is in flight.
    listed: Vec<Open>,
    /// The newest that had to leave the list. No reply closes it or those before it: they only lapse.
    dropped: Option<Open>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Open {
    seq: Seq,
    /// `None` until it is delivered.
    lapses_at: Option<Timestamp>,
}

impl OpenQuestions {
    pub(crate) fn note_sent(&mut self, seq: Seq) {
        self.listed.push(Open { seq, lapses_at: None });
        if self.listed.len() > MOST_LISTED {
            let oldest = self.listed.remove(0);
            let lapses_at = oldest.lapses_at.max(self.dropped.and_then(|it| it.lapses_at));
            self.dropped = Some(Open { lapses_at, ..oldest });
        }
    }

    pub(crate) fn note_finished(&mut self, seq: Seq, fate: Fate, now: Timestamp) {
        if fate != Fate::Delivered {
            return self.close(seq);
        }
        self.listed.retain(|it| it.lapses_at.is_none_or(|at| at > now));
        let listed = self.listed.iter_mut().find(|it| it.seq == seq);
        if let Some(open) = listed.or(self.dropped.as_mut().filter(|it| seq <= it.seq)) {
            open.lapses_at = Some(now.plus(LAPSE));
        }
    }

    pub(crate) fn close(&mut self, seq: Seq) {
        self.listed.retain(|it| it.seq != seq);
    }

    /// When the last of the delivered ones lapses.
    pub(crate) fn until(&self) -> Option<Timestamp> {
        self.listed.iter().chain(&self.dropped).filter_map(|it| it.lapses_at).max()
    }
}
