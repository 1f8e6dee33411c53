//! Finding the boundary in a list of messages, and placing blocks there, in any dialect.

use std::collections::HashSet;

use drift_guard_core::{Block, Site};

use super::{Dialect, Id, Item, Slot, append_text};
use crate::json::{Json, List};
use crate::{Boundary, Edit, Error, Result, Skip};

pub(crate) struct Transcript<'a> {
    dialect: &'a dyn Dialect,
    pub items: List<'a>,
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
    pub fn new(dialect: &'a dyn Dialect, root: impl Into<Json<'a>>) -> Result<Self> {
        let (root, key) = (root.into(), dialect.key());
        let (items, shape) = match root.get(key) {
            _ if root.is_array() => (List::of(root), Shape::List),
            items if items.is_array() => (List::of(items), Shape::Request),
            prompt if prompt.is_string() && dialect.takes_bare_prompt() => {
                (List::only(prompt), Shape::BarePrompt)
            }
            missing if missing.is_null() => {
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
        let reading = self.dialect.read(self.items.get(index));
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
        let Some((last, mut item)) = self.last()? else { return Ok(Boundary::Skip(Skip::Empty)) };
        let (mut tally, mut turn) = (Tally::default(), 0..0);
        for index in (0..=last).rev() {
            match self.read(index)? {
                Item::Model(calls) => {
                    turn = index..turn.end.max(index + 1);
                    calls.for_each(|call| tally.add_call(call.id));
                }
                _ if !turn.is_empty() => break,
                Item::Results(ids) => ids.for_each(|id| tally.add_result(id)),
                Item::User | Item::System => {}
            }
        }
        let turn = self.items.between(turn.start, turn.end);
        let is_for_nobody =
            if let Item::Results(ids) = &mut item { ids.peek().is_none() } else { false };
        Ok(match item {
            _ if !tally.all_answered() || is_for_nobody => Boundary::Skip(Skip::MidBatch),
            _ if self.dialect.waits_for_server(turn) => Boundary::Skip(Skip::MidBatch),
            Item::Model(_) => Boundary::End,
            Item::Results(_) if self.dialect.result_slot(self.items.get(last)).is_some() => {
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
        let item = self.items.get(index);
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
        match self.items.get(index).pointer(&slot.path) {
            Some(old) if self.cache_marks_move && is_marked_string(old) => {
                vec![Edit::Append { pointer: pointer + "/0/text", text: text() }]
            }
            Some(old) if old.is_array() => (old.elements().count()..)
                .zip(parts)
                .map(|(index, value)| Edit::Insert { pointer: pointer.clone(), index, value })
                .collect(),
            Some(old) if old.is_null() => vec![Edit::Set { pointer, value: parts.collect() }],
            Some(_) => vec![Edit::Append { pointer, text: text() }],
            None => vec![Edit::Set { pointer, value: text().into() }],
        }
    }
}

fn is_marked_string(list: Json<'_>) -> bool {
    let mut parts = list.elements();
    let is_marked =
        |it: Json<'_>| it.get("text").is_string() && it.get("cache_control").is_object();
    parts.next().is_some_and(is_marked) && parts.next().is_none()
}

/// Results, and then the calls before them.
#[derive(Default)]
struct Tally<'a> {
    results: usize,
    result_ids: HashSet<Id<'a>>,
    calls: usize,
    has_unmatched_call: bool,
}

impl<'a> Tally<'a> {
    fn add_result(&mut self, id: Id<'a>) {
        self.results += 1;
        self.result_ids.insert(id);
    }

    fn add_call(&mut self, id: Id<'a>) {
        self.calls += 1;
        let has_id = id.as_ref().is_some_and(|id| !id.is_empty());
        self.has_unmatched_call |= has_id && !self.result_ids.contains(&id);
    }

    /// By count, and by id where both sides have one: some models repeat ids, and some give none.
    fn all_answered(&self) -> bool {
        self.results >= self.calls && (!self.has_unmatched_call || self.result_ids.contains(&None))
    }
}
