//! The latest messages, each with its present fate, and the selected one.

use std::collections::VecDeque;

use drift_guard_core::words::Bytes;
use drift_guard_core::{Fate, Logged, Seq, Timestamp};
use drift_guard_host::wording::{advice, text};

use crate::commands::log::lines::{Line, NO_TEXT};

pub const MAX_MESSAGES: usize = 1000;

#[derive(Clone)]
pub struct Entry {
    pub agent: String,
    pub seq: Seq,
    /// It tells the message from one with its number in a mailbox that was removed and made again.
    pub sent_at: Option<Timestamp>,
    pub fate: Fate,
    /// As [`Line::cells`].
    pub cells: [String; 7],
    body: String,
    /// Its place in the log.
    order: (Option<Timestamp>, u32),
}

impl Entry {
    fn new(line: &Line) -> Self {
        let cells = line.cells().map(|cell| text::inert(&cell));
        let (agent, seq, fate, sent_at, order, body) = match line {
            Line::Known(it) => (&it.agent, it.seq, it.fate, it.at, (it.at, it.hops), body(it)),
            Line::Forgotten(it) => {
                (&it.agent, it.seq, it.fate, None, (Some(it.at), 0), NO_TEXT.into())
            }
        };
        Self { agent: agent.clone(), seq, sent_at, fate, cells, body, order }
    }

    pub fn is(&self, other: &Self) -> bool {
        let are_of_one_time = self.sent_at.zip(other.sent_at).is_none_or(|(a, b)| a == b);
        self.seq == other.seq && self.agent == other.agent && are_of_one_time
    }

    /// All of it, for a screen of its own.
    pub fn in_full(&self) -> String {
        let [sent, from, to, seq, _, read, _] = &self.cells;
        let read = if self.fate == Fate::Delivered { format!(", {read}") } else { String::new() };
        let Self { fate, body, .. } = self;
        format!(
            "from  {from}\nto    {to}, as message {seq}\nsent  {sent}\nfate  {fate}{read}\n\n{body}"
        )
    }
}

fn body(logged: &Logged) -> String {
    let Some(message) = &logged.message else { return NO_TEXT.into() };
    let mut notes = Vec::new();
    notes.extend(logged.is_question.then(|| "[question]".to_owned()));
    notes.extend(logged.was_edited.then(|| "[edited]".to_owned()));
    notes.extend(
        message
            .answers()
            .map(|it| format!("[answers message {} to {:?}: {:?}]", it.seq, it.agent, it.text)),
    );
    let show = text::command("show", &logged.agent, &format!(" {}", logged.seq));
    let show = advice::with_store(&format!("`{show}`"));
    notes.extend(message.attachments().iter().map(|file| {
        format!("[attached {:?}, {}; see it with {show}]", file.name(), Bytes(file.size()))
    }));
    let notes: String = notes.iter().map(|note| text::inert(note) + "\n").collect();
    notes + &text::inert_lines(message.text()).replace('\t', "    ")
}

#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub entries: VecDeque<Entry>,
    /// `None` stays with the newest.
    held: Option<usize>,
}

impl History {
    pub fn selected(&self) -> usize {
        self.held.unwrap_or(self.entries.len().saturating_sub(1))
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.selected())
    }

    pub fn step(&mut self, by: isize) {
        let to = self.selected().saturating_add_signed(by);
        self.held = (to + 1 < self.entries.len()).then_some(to);
    }

    pub fn record(&mut self, line: Line) {
        let new = Entry::new(&line);
        match (self.entries.iter_mut().rfind(|old| old.is(&new)), line) {
            (Some(old), Line::Known(_)) if old.order == new.order => *old = new,
            // An event alone says nothing of a message but its fate.
            (Some(old), Line::Forgotten(_)) => {
                if !old.fate.is_final() {
                    let [.., fate, _, _] = new.cells;
                    (old.fate, old.cells[4]) = (new.fate, fate);
                }
            }
            _ => self.insert(new),
        }
    }

    fn insert(&mut self, entry: Entry) {
        let at = self.entries.partition_point(|old| old.order <= entry.order);
        self.entries.insert(at, entry);
        self.held = self.held.map(|held| held + usize::from(at <= held));
        if self.entries.len() > MAX_MESSAGES {
            self.entries.pop_front();
            self.held = self.held.map(|held| held.saturating_sub(1));
        }
    }
}
