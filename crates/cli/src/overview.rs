//! The figures of some mailboxes, as `status` and `watch` show them.

use std::time::Duration;

use drift_guard_core::{Presence, Status, Timestamp};
use drift_guard_host::{Mailboxes, is_live};
use serde::Serialize;

use crate::table::{Align, Table};
use crate::{Error, Result, text};

const COUNTS: [&str; 9] = [
    "PENDING",
    "IN FLIGHT",
    "DELIVERED",
    "SUPERSEDED",
    "EVICTED",
    "EXPIRED",
    "RETURNED",
    "UNDELIVERABLE",
    "REFUSED",
];

#[derive(Debug, Serialize)]
pub struct Overview {
    agents: Vec<Agent>,
}

#[derive(Debug, Serialize)]
struct Agent {
    #[serde(flatten)]
    status: Status,
    /// Whether a coding agent is known to be running on this mailbox.
    live: bool,
}

impl Overview {
    /// Of one mailbox, or of all.
    pub fn read(mailboxes: &Mailboxes, only: Option<&str>) -> Result<Self> {
        let agents = mailboxes.select(only)?.into_iter().map(|mailbox| {
            let status = mailbox.status().map_err(|error| {
                Error::from(error).reword(|cause| format!("mailbox {:?}: {cause}", mailbox.name()))
            })?;
            let live = status.presence.as_deref().is_some_and(is_live);
            Ok(Agent { status, live })
        });
        Ok(Self { agents: agents.collect::<Result<_>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty()
    }

    /// What changes only when something happens, unlike an age.
    pub fn events(&self) -> impl PartialEq + use<> {
        let events = self.agents.iter().map(|Agent { status, live }| {
            (
                status.agent.clone(),
                status.pending,
                status.in_flight,
                status.counters,
                status.closed,
                *live,
            )
        });
        events.collect::<Vec<_>>()
    }

    /// A column that would be empty or all zeros is left out, so that the usual table fits in 80.
    pub fn table(&self) -> Table {
        let now = Timestamp::now();
        let mut columns = vec![self.column("AGENT", Align::Left, |agent| Some(agent.name()))];
        for (index, title) in COUNTS.into_iter().enumerate() {
            if index < 3 || self.agents.iter().any(|agent| agent.counts()[index] > 0) {
                columns.push(
                    self.column(title, Align::Right, |agent| {
                        Some(agent.counts()[index].to_string())
                    }),
                );
            }
        }
        columns.push(self.column("OLDEST", Align::Right, |agent| {
            agent.status.oldest_age_ms.map(|age| text::age(Duration::from_millis(age)))
        }));
        columns.push(self.column("LAST READ", Align::Left, |agent| {
            Some(agent.status.last_read.map_or("never".into(), |at| ago(now, at)))
        }));
        if self.agents.iter().any(|agent| agent.status.presence.is_some()) {
            columns.push(self.column("READER", Align::Left, |agent| {
                agent.status.presence.as_deref().map(|presence| reader(presence, agent.live, now))
            }));
        }

        let mut table = Table::new(columns.iter().map(|(title, align, _)| (*title, *align)));
        for row in 0..self.agents.len() {
            table.row(columns.iter().map(|(.., cells)| &cells[row]));
        }
        table
    }

    fn column(
        &self,
        title: &'static str,
        align: Align,
        cell: impl Fn(&Agent) -> Option<String>,
    ) -> (&'static str, Align, Vec<String>) {
        let cells = self.agents.iter().map(|agent| cell(agent).unwrap_or_else(|| "-".into()));
        (title, align, cells.collect())
    }
}

impl Agent {
    fn name(&self) -> String {
        format!("{}{}", self.status.agent, if self.status.closed { " (closed)" } else { "" })
    }

    /// In the order of [`COUNTS`].
    fn counts(&self) -> [u64; 9] {
        let Status { pending, in_flight, counters: totals, .. } = self.status;
        [
            pending as u64,
            in_flight as u64,
            totals.delivered,
            totals.superseded,
            totals.evicted,
            totals.expired,
            totals.returned,
            totals.undeliverable,
            totals.refused,
        ]
    }
}

fn reader(presence: &Presence, live: bool, now: Timestamp) -> String {
    let Presence { program, host, directory, last_seen, .. } = presence;
    let state = if live { "live" } else { "gone" };
    format!("{state}: {program} in {host}:{directory}, seen {}", ago(now, *last_seen))
}

fn ago(now: Timestamp, then: Timestamp) -> String {
    format!("{} ago", text::age(now.since(then)))
}
