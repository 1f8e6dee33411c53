//! Finding the boundary in a list of messages, in any dialect.

use std::collections::HashSet;

use super::{Dialect, Id, Item, each_text, is_label_part};
use crate::json::{Json, List};
use crate::{Boundary, Error, Result, Skip};

pub(crate) struct Transcript<'a> {
    pub(super) dialect: &'a dyn Dialect,
    pub items: List<'a>,
    shape: Shape,
    /// Whether one text part with a cache mark stands for a string. Runtimes write their newest
    /// messages so, and as strings again in later requests, where the mail must read the same.
    pub cache_marks_move: bool,
    /// Whether a result may hold images, where the dialect allows that.
    pub images_in_results: bool,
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
        Ok(Self { dialect, items, shape, cache_marks_move: false, images_in_results: true })
    }

    pub(super) fn is_bare_prompt(&self) -> bool {
        self.shape == Shape::BarePrompt
    }

    pub(super) fn list_pointer(&self) -> String {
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
        let item = self.items.get(index);
        let parts = || item.get(self.dialect.parts_key()).elements();
        match self.dialect.read(item) {
            // A message that only carries the mail's images is no prompt.
            Ok(Item::User) if parts().next().is_some_and(is_label_part) => Ok(Item::System),
            reading => reading.map_err(|problem| Error::malformed(self.pointer(index), problem)),
        }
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

    /// Whether it ends with a prompt that has no mail in it: not with a wake's turn, nor with a
    /// prompt that has been here before.
    pub fn has_new_prompt(&self) -> bool {
        let Ok(Some((last, Item::User))) = self.last() else { return false };
        let mut has_mail = false;
        each_text(self.items.get(last), &mut |text| {
            has_mail |= text.contains("[drift-guard site=")
        });
        !has_mail
    }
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
