//! Many mailboxes, a page at a time. A damaged one is a row like any other.

use std::collections::BTreeSet;

use drift_guard_core::store::name_after;
use drift_guard_core::{Presence, Status};
use drift_guard_system::is_live;
use serde::{Serialize, Serializer};

use crate::activity::{is_busy, why_not_woken};
use crate::error::{Error, Result};
use crate::mailboxes::Mailboxes;
use crate::settings::Settings;
use crate::wording::advice::with_store;

/// How many names are asked of the store at once.
const PAGE: usize = 1000;
/// Of the agents that have not said that they left, this many of the last seen may be found live.
const MAX_PRESENT: usize = 1000;

/// What a listing says of one mailbox.
#[derive(Clone, Debug)]
pub enum Row {
    /// It can be read.
    Sound {
        /// Its figures.
        status: Box<Status>,
        /// Whether a coding agent is known to be running on it.
        live: bool,
    },
    /// It cannot.
    Damaged {
        /// Its name.
        agent: String,
        /// What is wrong, and what to do.
        cause: String,
    },
}

impl Row {
    /// The mailbox's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Sound { status, .. } => &status.agent,
            Self::Damaged { agent, .. } => agent,
        }
    }

    /// Its figures, unless it is damaged.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Sound { status, .. } => Some(status),
            Self::Damaged { .. } => None,
        }
    }

    /// Whether a coding agent is known to be running on it.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Sound { live: true, .. })
    }

    /// `busy` or `idle`, if a coding agent with hooks is running on it.
    pub fn state(&self) -> Option<&'static str> {
        let agent = self.status()?.presence.as_deref().filter(|_| self.is_live())?;
        is_busy(agent).map(|busy| if busy { "busy" } else { "idle" })
    }

    /// Whether a question would wake its agent, once that is idle.
    pub fn can_be_woken(&self) -> bool {
        self.is_live() && self.status().is_some_and(|status| why_not_woken(status).is_none())
    }
}

/// One flat object.
impl Serialize for Row {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Fields<'a> {
            Sound {
                #[serde(flatten)]
                status: &'a Status,
                live: bool,
                #[serde(skip_serializing_if = "Option::is_none")]
                state: Option<&'static str>,
            },
            Damaged {
                agent: &'a str,
                damaged: String,
                live: bool,
            },
        }
        match self {
            Self::Sound { status, live } => {
                Fields::Sound { status, live: *live, state: self.state() }
            }
            Self::Damaged { agent, cause } => {
                Fields::Damaged { agent, damaged: with_store(cause), live: false }
            }
        }
        .serialize(to)
    }
}

/// The mailboxes that an agent is most likely to write to.
#[derive(Debug)]
pub struct Agents {
    /// The live ones first, and then by name.
    pub rows: Vec<Row>,
    /// How many mailboxes were counted.
    pub total: usize,
    /// Whether the store has more than were counted.
    pub has_more: bool,
}

impl Mailboxes {
    /// The first `limit` names after `after`, in byte order. They are fetched as they are used.
    pub fn names(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> impl Iterator<Item = Result<String>> + use<'_> {
        let (mut last, mut left) = (after.filter(|it| !it.is_empty()).map(str::to_owned), limit);
        let pages = std::iter::from_fn(move || {
            let wanted = Some(left.min(PAGE)).filter(|wanted| *wanted > 0)?;
            let page = self.names_from(&name_after(last.as_deref()), wanted);
            match page.as_deref() {
                Ok(names @ [.., end]) if names.len() == wanted => {
                    (last, left) = (Some(end.clone()), left - wanted);
                }
                _ => left = 0,
            }
            Some(page)
        });
        pages.flat_map(|page| match page {
            Ok(names) => names.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    /// The row of one mailbox. It fails only if the store does.
    pub fn row(&self, name: &str) -> Result<Row> {
        let read = self.open_any(name, &Settings::default()).and_then(|mailbox| {
            mailbox.check().and_then(|()| mailbox.status()).map_err(Error::from)
        });
        match read {
            Ok(status) => {
                let live = status.presence.as_deref().is_some_and(is_live);
                Ok(Row::Sound { status: status.into(), live })
            }
            Err(error) if error.is_damage() => {
                Ok(Row::Damaged { agent: name.to_owned(), cause: error.to_string() })
            }
            Err(error) => Err(error),
        }
    }

    /// A mailbox's status, unless it is damaged. Unlike [`row`](Self::row), this never writes.
    pub(crate) fn look(&self, name: &str) -> Result<Option<Status>> {
        let mailbox = self.without_policy(name)?;
        match mailbox.check().and_then(|()| mailbox.look()).map_err(Error::from) {
            Err(error) if error.is_damage() => Ok(None),
            status => status.map(Some),
        }
    }

    /// Up to `limit` mailboxes: those of live agents, and then the first by name.
    pub fn agents(&self, limit: usize) -> Result<Agents> {
        let names = self.names_from("", PAGE + 1)?;
        let present = self.labelled(Presence::PRESENT, MAX_PRESENT)?.into_iter();
        let may_be_live = present
            .filter(|it| Presence::from_present_label(&it.label).is_some_and(|it| is_live(&it)));
        let mut chosen: BTreeSet<String> = may_be_live.map(|it| it.mailbox).take(limit).collect();
        chosen.extend(names.iter().take(limit).cloned());

        let mut rows = chosen.iter().map(|name| self.row(name)).collect::<Result<Vec<_>>>()?;
        rows.sort_by_key(|row| !row.is_live());
        rows.truncate(limit);
        Ok(Agents { rows, total: names.len().min(PAGE), has_more: names.len() > PAGE })
    }
}
