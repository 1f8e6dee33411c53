//! One mailbox, in the words of the view. Making it asks the system, so the drawing thread does not.

use std::time::Duration;

use drift_guard_core::Status;
use drift_guard_host::Row;
use drift_guard_host::activity::why_not_woken;
use drift_guard_host::wording::{text, when};

#[derive(PartialEq)]
pub struct Agent {
    pub name: String,
    /// The agent whose subagent it is.
    pub parent: Option<String>,
    pub is_live: bool,
    pub state: &'static str,
    pub wakes: &'static str,
    pub program: String,
    pub directory: String,
    pub pending: String,
    pub in_flight: String,
    /// All that is known, for a screen of its own.
    pub details: String,
}

impl From<Row> for Agent {
    fn from(row: Row) -> Self {
        let status = row.status();
        let presence = status.and_then(|status| status.presence.as_deref());
        let count = |of: fn(&Status) -> usize| status.map_or("-".into(), |it| of(it).to_string());
        let parent = presence.and_then(|it| it.session.as_deref()?.strip_prefix("subagent of "));
        let state = state(&row);
        Self {
            name: row.name().into(),
            is_live: row.is_live(),
            state,
            wakes: match row.is_live() && parent.is_none() {
                true if row.can_be_woken() => "yes",
                true => "no",
                false => "-",
            },
            parent: parent.map(str::to_owned),
            program: presence.map_or("-".into(), |it| it.program.clone()),
            directory: presence.map_or("-".into(), |it| from_home(&it.directory)),
            pending: count(|it| it.pending),
            in_flight: count(|it| it.in_flight),
            details: details(&row, state),
        }
    }
}

fn state(row: &Row) -> &'static str {
    match row.status() {
        None => "damaged",
        Some(status) if status.closed => "closed",
        Some(_) if row.is_live() => row.state().unwrap_or("live"),
        Some(status) if status.presence.is_some() => "gone",
        Some(_) => "-",
    }
}

fn from_home(directory: &str) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| std::path::Path::new(directory).strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()),
        None => directory.into(),
    }
}

fn details(row: &Row, state: &str) -> String {
    let mut fields = vec![("agent", row.name().to_owned()), ("state", state.into())];
    if let Row::Damaged { cause, .. } = row {
        fields.push(("cause", text::mask_urls(cause)));
    }
    if let Some(status) = row.status() {
        if let Some(it) = &status.presence {
            fields.push(("program", format!("{}, process {} on {}", it.program, it.pid, it.host)));
            fields.push(("directory", it.directory.clone()));
            fields.push(("last seen", when::show(it.last_seen)));
        }
        if row.is_live() {
            let why_not = why_not_woken(status);
            fields.push(("wakes", why_not.map_or("yes".into(), |why| format!("no: {why}"))));
        }
    }
    let line = |(label, value): (&str, String)| format!("{label:<15}{}\n", text::inert(&value));
    fields.into_iter().chain(row.status().into_iter().flat_map(figures)).map(line).collect()
}

fn figures(status: &Status) -> Vec<(&'static str, String)> {
    let Status { pending, in_flight, counters: totals, .. } = *status;
    let age = status.oldest_age_ms.map(|age| text::age(Duration::from_millis(age)));
    let oldest = age.map(|age| format!(", the oldest for {age}")).unwrap_or_default();
    let mut figures = vec![
        ("last read", status.last_read.map_or("never".into(), when::show)),
        ("pending", format!("{pending}{oldest}")),
        ("in flight", in_flight.to_string()),
        ("delivered", totals.delivered.to_string()),
    ];
    let rare = [
        ("superseded", totals.superseded),
        ("cancelled", totals.cancelled),
        ("evicted", totals.evicted),
        ("expired", totals.expired),
        ("returned", totals.returned),
        ("undeliverable", totals.undeliverable),
        ("refused", totals.refused),
    ];
    figures.extend(rare.iter().filter(|(_, n)| *n > 0).map(|(label, n)| (*label, n.to_string())));
    figures
}
