//! The log's lines, as a table or as JSON.

use drift_guard_core::{Event, Fate, Kind, Logged};
use drift_guard_host::wording::summary::summary;
use drift_guard_host::wording::{text, when};
use serde_json::json;

use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::{Result, output};

pub const NO_TEXT: &str = "[text not kept]";
/// What a table that is followed leaves for each column, since later rows cannot widen earlier ones.
const FOLLOWED_WIDTHS: [usize; 6] = [19, 12, 12, 4, 10, 9];

pub enum Line {
    Known(Box<Logged>),
    /// A change to a message that its mailbox had forgotten by the time that it was looked up.
    Forgotten(Event),
}

impl From<Logged> for Line {
    fn from(logged: Logged) -> Self {
        Self::Known(logged.into())
    }
}

pub struct Lines {
    /// `None` for JSON.
    table: Option<Table>,
}

impl Lines {
    pub fn new(json: bool, is_followed: bool) -> Self {
        let mut table = Table::new([
            ("SENT", Left),
            ("FROM", Left),
            ("TO", Left),
            ("SEQ", Right),
            ("FATE", Left),
            ("READ", Left),
            ("TEXT", Left),
        ]);
        if is_followed {
            table.widen(FOLLOWED_WIDTHS);
        }
        Self { table: (!json).then_some(table) }
    }

    /// The table's heading comes with its first row.
    pub fn print(&mut self, lines: impl IntoIterator<Item = Line>) -> Result {
        let mut lines = lines.into_iter().peekable();
        match &mut self.table {
            _ if lines.peek().is_none() => Ok(()),
            None => output::print(lines.map(|line| line.json()).collect::<Result<String>>()?),
            Some(table) => {
                lines.for_each(|line| table.row(line.cells()));
                output::print(table.take_rows())
            }
        }
    }
}

impl Line {
    fn json(&self) -> Result<String> {
        match self {
            Self::Known(logged) => output::json_line(logged),
            Self::Forgotten(Event { agent, seq, sender, kind, fate, at, .. }) => {
                output::json_line(&json!({
                    "at": (!fate.is_final()).then_some(at),
                    "agent": agent,
                    "seq": seq,
                    "sender": sender,
                    "kind": kind,
                    "text": null,
                    "fate": fate.as_str(),
                    "read_at": (*fate == Fate::Delivered).then_some(at),
                    "finished_at": fate.is_final().then_some(at),
                }))
            }
        }
    }

    /// When it was sent, its sender, recipient, number and fate, when it was read, and its text.
    pub fn cells(&self) -> [String; 7] {
        let none = || "-".to_owned();
        match self {
            Self::Known(it) => {
                let waited = it.read_at().zip(it.at).map(|(read, sent)| read.since(sent));
                let text = it.message.as_ref().map_or(NO_TEXT.into(), summary);
                [
                    it.at.map_or_else(none, when::show),
                    sender(&it.sender, it.kind),
                    it.agent.clone(),
                    it.seq.to_string(),
                    fate(it.fate),
                    waited.map_or_else(none, |waited| format!("{} later", text::age(waited))),
                    if it.was_edited { format!("[edited] {text}") } else { text },
                ]
            }
            Self::Forgotten(it) => [
                none(),
                sender(&it.sender, it.kind),
                it.agent.clone(),
                it.seq.to_string(),
                fate(it.fate),
                none(),
                NO_TEXT.into(),
            ],
        }
    }
}

/// A name that has a space is quoted, so that it cannot pass for a name and a kind.
fn sender(name: &str, kind: Kind) -> String {
    let name = if name.contains(char::is_whitespace) { format!("{name:?}") } else { name.into() };
    if kind == Kind::Peer { name } else { format!("{name} ({kind})") }
}

fn fate(fate: Fate) -> String {
    fate.as_str().replace('_', " ")
}
