//! Finding the boundary in a list of messages, and placing blocks there, in any dialect.

use std::collections::HashSet;

use drift_guard_core::{Block, Site};
use serde_json::Value;

use super::{Call, Dialect, Item, Slot, append_text};
use crate::{Boundary, Edit, Error, Result, Skip};

#[derive(Clone, Copy)]
pub(crate) struct Transcript<'a> {
    dialect: &'a dyn Dialect,
    pub items: &'a [Value],
    shape: Shape,
    /// Whether one text part with a cache mark stands for a string. Runtimes write their newest
    /// messages so, and as strings again in later requests, where the mail must read the same.
    pub cache_marks_move: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    List,
    Request,
    /// A request with one string in place of the list.
    BarePrompt,
}

impl<'a> Transcript<'a> {
    pub fn new(dialect: &'a dyn Dialect, root: &'a Value) -> Result<Self> {
        let key = dialect.key();
        let (items, shape) = match (root, &root[key]) {
            (Value::Array(items), _) => (items.as_slice(), Shape::List),
            (_, Value::Array(items)) => (items.as_slice(), Shape::Request),
            (_, prompt @ Value::String(_)) if dialect.takes_bare_prompt() => {
                (std::slice::from_ref(prompt), Shape::BarePrompt)
            }
            (_, Value::Null) => {
                let problem = format!("expected a list of messages, or an object with {key:?}");
                return Err(Error::malformed("", problem));
            }
            _ => return Err(Error::malformed(format!("/{key}"), "expected a list of messages")),
        };
        Ok(Self { dialect, items, shape, cache_marks_move: false })
    }

    fn list_pointer(&self) -> String {
        if self.shape == Shape::List { String::new() } else { format!("/{}", self.dialect.key()) }
    }

    pub fn pointer(&self, index: usize) -> String {
        let list = self.list_pointer();
        if self.shape == Shape::BarePrompt { list } else { format!("{list}/{index}") }
    }

    pub fn read(&self, index: usize) -> Result<Item<'a>> {
        if self.shape == Shape::BarePrompt {
            return Ok(Item::User);
        }
        let reading = self.dialect.read(&self.items[index]);
        reading.map_err(|problem| Error::malformed(self.pointer(index), problem))
    }

    /// The last item that is not an instruction.
    pub fn last(&self) -> Result<Option<(usize, Item<'a>)>> {
        for index in (0..self.items.len()).rev() {
            match self.read(index)? {
                Item::System => {}
                item => return Ok(Some((index, item))),
            }
        }
        Ok(None)
    }

    /// Reads back to the start of the model's last turn, and no further.
    pub fn boundary(&self) -> Result<Boundary> {
        let Some((last, item)) = self.last()? else { return Ok(Boundary::Skip(Skip::Empty)) };
        let (mut calls, mut results, mut turn) = (Vec::new(), Vec::new(), 0..0);
        for index in (0..=last).rev() {
            match self.read(index)? {
                Item::Model(more) => {
                    turn = index..turn.end.max(index + 1);
                    calls.extend(more);
                }
                _ if !turn.is_empty() => break,
                Item::Results(more) => results.extend(more),
                Item::User | Item::System => {}
            }
        }
        Ok(match item {
            _ if !all_answered(&calls, &results) => Boundary::Skip(Skip::MidBatch),
            _ if self.dialect.waits_for_server(&self.items[turn]) => Boundary::Skip(Skip::MidBatch),
            Item::Results(ids) if ids.is_empty() => Boundary::Skip(Skip::MidBatch),
            Item::Model(_) => Boundary::End,
            Item::Results(_) if self.dialect.result_slot(&self.items[last]).is_some() => {
                Boundary::AfterTools
            }
            _ => Boundary::Prompt,
        })
    }

    /// Places `blocks` at the end.
    pub fn place(&self, blocks: &[Block]) -> Result<Vec<Edit>> {
        match self.last()? {
            Some((last, _)) => self.place_at(last, self.items.len(), blocks),
            None => Ok(vec![self.new_turn(self.items.len(), blocks)]),
        }
    }

    /// One message, in the user's role: only that starts a turn, and some servers refuse two in a row.
    fn new_turn(&self, index: usize, blocks: &[Block]) -> Edit {
        let value = self.dialect.message(Site::PendingUser, append_text(blocks).trim_start());
        Edit::Insert { pointer: self.list_pointer(), index, value }
    }

    /// Places `blocks` with the item at `index`. Those that need their own message go in at `end`.
    pub fn place_at(&self, index: usize, end: usize, blocks: &[Block]) -> Result<Vec<Edit>> {
        let item = &self.items[index];
        let (result_slot, message_slot) = match self.read(index)? {
            Item::Results(_) => {
                (self.dialect.result_slot(item), self.dialect.message_slot(item, false))
            }
            Item::User => (None, self.dialect.message_slot(item, true)),
            Item::Model(_) | Item::System => return Ok(vec![self.new_turn(end, blocks)]),
        };
        let (appendix, beside): (Vec<_>, Vec<_>) = blocks
            .iter()
            .partition(|block| block.site == Site::ToolResultAppendix && result_slot.is_some());

        let mut edits = result_slot.map_or(Vec::new(), |slot| self.extend(index, &slot, &appendix));
        match message_slot {
            Some(slot) => edits.extend(self.extend(index, &slot, &beside)),
            None => edits.extend((end..).zip(beside).map(|(index, block)| Edit::Insert {
                pointer: self.list_pointer(),
                index,
                value: self.dialect.message(block.site, block.text.trim_start()),
            })),
        }
        Ok(edits)
    }

    fn extend(&self, index: usize, slot: &Slot, blocks: &[&Block]) -> Vec<Edit> {
        if blocks.is_empty() {
            return Vec::new();
        }
        let pointer = self.pointer(index) + &slot.path;
        let text = || append_text(blocks.iter().copied());
        let parts = blocks.iter().map(|block| (slot.part)(block.text.trim_start()));
        match self.items[index].pointer(&slot.path) {
            Some(Value::Array(old)) if self.cache_marks_move && is_marked_string(old) => {
                vec![Edit::Append { pointer: pointer + "/0/text", text: text() }]
            }
            Some(Value::Array(old)) => (old.len()..)
                .zip(parts)
                .map(|(index, value)| Edit::Insert { pointer: pointer.clone(), index, value })
                .collect(),
            Some(Value::Null) => vec![Edit::Set { pointer, value: parts.collect() }],
            Some(_) => vec![Edit::Append { pointer, text: text() }],
            None => vec![Edit::Set { pointer, value: text().into() }],
        }
    }
}

fn is_marked_string(parts: &[Value]) -> bool {
    matches!(parts, [part] if part["text"].is_string() && part["cache_control"].is_object())
}

/// By count, and by id where both sides have one: some models repeat ids, and some give none.
fn all_answered(calls: &[Call<'_>], results: &[Option<&str>]) -> bool {
    let ids: HashSet<_> = results.iter().copied().collect();
    results.len() >= calls.len()
        && (ids.contains(&None)
            || calls.iter().all(|call| call.id.is_none_or(str::is_empty) || ids.contains(&call.id)))
}
