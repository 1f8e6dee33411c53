//! The figures of some mailboxes, as `status` and `watch` show them.

use std::time::Duration;

use drift_guard_core::{Presence, Status, Timestamp};
use drift_guard_host::Row;
use drift_guard_host::wording::text;
use serde::Serialize;

use crate::output;
use crate::table::{Align, Table};

const COUNTS: [&str; 10] = [
    "PENDING",
    "IN FLIGHT",
    "DELIVERED",
    "SUPERSEDED",
    "CANCELLED",
    "EVICTED",
    "EXPIRED",
    "RETURNED",
    "UNDELIVERABLE",
    "REFUSED",
];

#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    agents: Vec<Row>,
    /// If mailboxes were left out: the `--after` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_after: Option<String>,
}

/// Whether anything has happened between two rows. An age changes by itself, and does not count.
pub fn differ(a: &Row, b: &Row) -> bool {
    let events = |row: &Row| {
        let figures = row.status().map(|it| (it.pending, it.in_flight, it.counters, it.closed));
        (figures, row.is_live())
    };
    a.name() != b.name() || events(a) != events(b)
}

impl Overview {
    pub fn new((agents, next_after): (Vec<Row>, Option<String>)) -> Self {
        Self { agents, next_after }
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty()
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        (self.agents.len(), &self.next_after) != (other.agents.len(), &other.next_after)
            || self.agents.iter().zip(&other.agents).any(|(a, b)| differ(a, b))
    }

    /// Says why a proxy has left mail waiting.
    pub fn note_passed_over(&self) {
        for status in self.agents.iter().filter_map(Row::status) {
            if let Some(passed) = &status.passed_over {
                output::note(format_args!(
                    "mailbox {:?}: the proxy has passed over {}; the last, {}, because {}",
                    status.agent,
                    text::count(passed.requests as usize, "request"),
                    ago(Timestamp::now(), passed.at),
                    passed.reason
                ));
            }
        }
    }

    /// Says what is wrong with each damaged mailbox, for which the table has no room.
    pub fn note_damage(&self) {
        for row in &self.agents {
            if let Row::Damaged { agent, cause } = row {
                output::note(format_args!("mailbox {agent:?}: {cause}"));
            }
        }
    }

    /// A column that would be empty or all zeros is left out, so that the usual table fits in 80.
    pub fn table(&self) -> Table {
        self.table_with(self.agents.iter().any(|row| row.state().is_some()))
    }

    /// With the same columns whether agents are busy or idle, for a reader that is a program.
    pub fn table_without_state(&self) -> Table {
        self.table_with(false)
    }

    fn table_with(&self, state: bool) -> Table {
        let now = Timestamp::now();
        let statuses = || self.agents.iter().filter_map(Row::status);
        let mut columns = vec![("AGENT", Align::Left, self.agents.iter().map(name).collect())];
        if state {
            let cells = self.agents.iter().map(|row| row.state().unwrap_or("-").to_owned());
            columns.push(("STATE", Align::Left, cells.collect()));
        }
        for (index, title) in COUNTS.into_iter().enumerate() {
            if index < 3 || statuses().any(|status| counts(status)[index] > 0) {
                columns.push(self.column(title, Align::Right, |status, _| {
                    Some(counts(status)[index].to_string())
                }));
            }
        }
        columns.push(self.column("OLDEST", Align::Right, |status, _| {
            status.oldest_age_ms.map(|age| text::age(Duration::from_millis(age)))
        }));
        columns.push(self.column("LAST READ", Align::Left, |status, _| {
            Some(status.last_read.map_or("never".into(), |at| ago(now, at)))
        }));
        if statuses().any(|status| status.presence.is_some()) {
            columns.push(self.column("READER", Align::Left, |status, live| {
                status.presence.as_deref().map(|presence| reader(presence, live, now))
            }));
        }

        let mut table = Table::new(columns.iter().map(|(title, align, _)| (*title, *align)));
        for row in 0..self.agents.len() {
            table.row(columns.iter().map(|(.., cells)| &cells[row]));
        }
        table
    }

    /// `cell` is given a mailbox's figures, and whether its agent is live.
    fn column(
        &self,
        title: &'static str,
        align: Align,
        cell: impl Fn(&Status, bool) -> Option<String>,
    ) -> (&'static str, Align, Vec<String>) {
        let cells = self.agents.iter().map(|row| cell(row.status()?, row.is_live()));
        (title, align, cells.map(|cell| cell.unwrap_or_else(|| "-".into())).collect())
    }
}

fn name(row: &Row) -> String {
    let state = match row.status() {
        None => " (damaged)",
        Some(status) if status.closed => " (closed)",
        Some(_) => "",
    };
    format!("{}{state}", row.name())
}

/// In the order of [`COUNTS`].
fn counts(status: &Status) -> [u64; 10] {
    let Status { pending, in_flight, counters: totals, .. } = *status;
    [
        pending as u64,
        in_flight as u64,
        totals.delivered,
        totals.superseded,
        totals.cancelled,
        totals.evicted,
        totals.expired,
        totals.returned,
        totals.undeliverable,
        totals.refused,
    ]
}

fn reader(presence: &Presence, live: bool, now: Timestamp) -> String {
    let Presence { program, host, directory, last_seen, .. } = presence;
    let state = if live { "live" } else { "gone" };
    format!("{state}: {program} in {host}:{directory}, seen {}", ago(now, *last_seen))
}

fn ago(now: Timestamp, then: Timestamp) -> String {
    format!("{} ago", text::age(now.since(then)))
}
