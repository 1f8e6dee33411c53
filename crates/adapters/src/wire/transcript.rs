//! Finding the boundary in a list of messages, in any dialect.

use std::collections::HashSet;

use super::{Dialect, Id, Item, each_text, foreign, is_label_part};
use crate::json::{Json, List};
use crate::{Boundary, Error, Result, Skip};

pub(crate) struct Transcript<'a> {
    pub(super) dialect: &'a dyn Dialect,
    pub items: List<'a>,
    pub(super) shape: Shape,
    /// Whether one text part with a cache mark stands for a string. Runtimes write their newest
    /// messages so, and as strings again in later requests, where the mail must read the same.
    pub cache_marks_move: bool,
    /// Whether a result may hold images, where the dialect allows that.
    pub images_in_results: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    List,
    Request,
    /// The parts of one prompt, with no request around them.
    BareParts,
    /// A request with one string, or the parts of one prompt, in place of the list.
    BarePrompt,
    /// A request with one object in place of the list.
    LoneItem,
}

impl<'a> Transcript<'a> {
    pub fn new(dialect: &'a dyn Dialect, root: impl Into<Json<'a>>) -> Result<Self> {
        let root = root.into();
        let dialect = dialect.variant_for(root).unwrap_or(dialect);
        let key = dialect.key();
        let (items, shape) = match root.get(key) {
            _ if is_one_prompt(dialect, root) => (List::only(root), Shape::BareParts),
            _ if root.is_array() => (List::of(root), Shape::List),
            parts if is_one_prompt(dialect, parts) => (List::only(parts), Shape::BarePrompt),
            item if item.is_object() && dialect.takes_lone_item() => {
                (List::only(item), Shape::LoneItem)
            }
            items if items.is_array() => (List::of(items), Shape::Request),
            prompt if prompt.is_string() && dialect.takes_bare_prompt() => {
                (List::only(prompt), Shape::BarePrompt)
            }
            missing if missing.is_null() => {
                foreign::refuse_ui_messages(root.get("messages"), "/messages")?;
                let problem = format!("expected a list of messages, or an object with {key:?}");
                return Err(Error::malformed("", problem));
            }
            _ => return Err(Error::malformed(format!("/{key}"), "expected a list of messages")),
        };
        Ok(Self { dialect, items, shape, cache_marks_move: false, images_in_results: true })
    }

    pub(super) fn is_bare_prompt(&self) -> bool {
        matches!(self.shape, Shape::BarePrompt | Shape::BareParts)
    }

    pub(super) fn list_pointer(&self) -> String {
        match self.shape {
            Shape::List | Shape::BareParts => String::new(),
            _ => format!("/{}", self.dialect.key()),
        }
    }

    pub fn pointer(&self, index: usize) -> String {
        let list = self.list_pointer();
        if matches!(self.shape, Shape::List | Shape::Request) {
            format!("{list}/{index}")
        } else {
            list
        }
    }

    pub fn read(&self, index: usize) -> Result<Item<'a>> {
        let item = self.items.get(index);
        if self.is_bare_prompt()
            || (self.shape == Shape::LoneItem && self.dialect.is_prompt_part(item))
        {
            return Ok(Item::User);
        }
        if let Some(problem) = foreign::problem(self.dialect, item) {
            return Err(Error::malformed(self.pointer(index), problem));
        }
        let parts = || item.member(self.dialect.parts_key()).unwrap_or(item).elements();
        match self.dialect.read(item) {
            // A message that only carries the mail's images is no prompt.
            Ok(Item::User) if parts().next().is_some_and(is_label_part) => Ok(Item::System),
            reading => reading.map_err(|problem| Error::malformed(self.pointer(index), problem)),
        }
    }

    /// Whether the model is to answer `item`, though it is neither a prompt nor a result.
    pub fn is_other_input(&self, item: Json<'_>) -> bool {
        self.dialect.boundary_after(item) == Some(Boundary::Prompt)
    }

    /// Whether mail for the prompt `item` needs a message of its own.
    pub fn is_closed_prompt(&self, item: Json<'_>) -> bool {
        !self.is_bare_prompt() && self.dialect.message_slot(item, true).is_none()
    }

    /// Whether a new turn at `index` has to join the prompt that stands there, since some servers
    /// refuse two user messages in a row.
    pub fn joins_prompt_at(&self, index: usize) -> bool {
        if index >= self.items.len() || !matches!(self.read(index), Ok(Item::User)) {
            return false;
        }
        let item = self.items.get(index);
        let content = item.get(self.dialect.parts_key());
        (content.is_string() || content.is_array()) && !self.is_closed_prompt(item)
    }

    /// The request's name for the part of the conversation that the server keeps.
    pub fn origin(&self, root: Json<'a>) -> Id<'a> {
        root.get(self.dialect.origin_key()).as_str()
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
                    let awaited = self.dialect.awaited(self.items.get(index), calls);
                    awaited.for_each(|id| tally.add_call(id));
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
            Item::Model(_) => {
                self.dialect.boundary_after(self.items.get(last)).unwrap_or(Boundary::End)
            }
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

fn is_one_prompt(dialect: &dyn Dialect, list: Json<'_>) -> bool {
    // A binding writes null for a part that is no JSON, such as Python's PIL image.
    let mut parts = list.elements().filter(|it| !it.is_null()).peekable();
    parts.peek().is_some() && parts.all(|it| dialect.is_prompt_part(it))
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
