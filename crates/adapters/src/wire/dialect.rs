//! The few facts in which one list of messages differs from another.

use std::borrow::Cow;
use std::iter::{Peekable, Take};

use drift_guard_core::words::quote;
use drift_guard_core::{Block, Image, Site};
use serde_json::{Value, json};

use crate::Boundary;
use crate::json::{Elements, Json};

/// The key for mail in a result that has no text to end with.
const MAIL_KEY: &str = "drift_guard";

pub(crate) type Id<'a> = Option<Cow<'a, str>>;
/// Read one at a time, since a message can have any number of them.
pub(crate) type Many<'a, T> = Peekable<Box<dyn Iterator<Item = T> + 'a>>;

/// What one element of the list is.
pub(crate) enum Item<'a> {
    /// Instructions, or only images of mail. They come and go, and say nothing about where the loop stands.
    System,
    User,
    /// The model's turn, or part of it, with the calls that need a result.
    Model(Many<'a, Call<'a>>),
    /// Tool results, each with its call's id if it has one. Empty if none is for the model.
    Results(Many<'a, Id<'a>>),
}

impl<'a> Item<'a> {
    pub fn model(calls: impl IntoIterator<Item = Call<'a>, IntoIter: 'a>) -> Self {
        Self::Model(many(calls))
    }

    pub fn results(ids: impl IntoIterator<Item = Id<'a>, IntoIter: 'a>) -> Self {
        Self::Results(many(ids))
    }

    /// For a format in which results come in a user's message.
    pub fn results_or_user(ids: impl IntoIterator<Item = Id<'a>, IntoIter: 'a>) -> Self {
        let mut ids = many(ids);
        if ids.peek().is_some() { Self::Results(ids) } else { Self::User }
    }
}

pub(super) fn many<'a, T>(all: impl IntoIterator<Item = T, IntoIter: 'a>) -> Many<'a, T> {
    (Box::new(all.into_iter()) as Box<dyn Iterator<Item = T>>).peekable()
}

pub(crate) struct Call<'a> {
    pub id: Id<'a>,
    pub name: Json<'a>,
    pub arguments: Json<'a>,
}

/// An item, or what is wrong with it.
pub(crate) type Reading<'a> = Result<Item<'a>, String>;

/// A string, or a list of parts, that text can be added to.
pub(crate) struct Slot {
    /// A JSON pointer from the item.
    pub path: String,
    pub takes_images: bool,
    /// Makes a block an element of the list, if that differs from a part of a message.
    pub part: Option<fn(&str) -> Value>,
}

impl Slot {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), takes_images: true, part: None }
    }

    pub fn text_only(path: impl Into<String>) -> Self {
        Self { takes_images: false, ..Self::new(path) }
    }

    /// A key for the mail in `object`, which is at `path`.
    pub fn own_key(path: &str, object: Json<'_>) -> Option<Self> {
        let is_free = object.is_object() && object.member(MAIL_KEY).is_none_or(Json::is_string);
        is_free.then(|| Self::text_only(format!("{path}/{MAIL_KEY}")))
    }

    pub fn with_parts(self, part: fn(&str) -> Value) -> Self {
        Self { part: Some(part), ..self }
    }
}

pub(crate) trait Dialect: Sync {
    /// The request's key for the list.
    fn key(&self) -> &'static str;

    /// The request's key for the part of the conversation that the server keeps.
    fn origin_key(&self) -> &'static str {
        "previous_response_id"
    }

    /// The dialect to use instead, where the request as a whole decides.
    fn variant_for(&self, _root: Json<'_>) -> Option<&'static dyn Dialect> {
        None
    }

    /// Whether a string in place of the list stands for one prompt.
    fn takes_bare_prompt(&self) -> bool {
        false
    }

    /// Whether one object may stand in place of the list.
    fn takes_lone_item(&self) -> bool {
        false
    }

    /// Whether `item` is a part with no message around it. A list of only those is one prompt.
    fn is_prompt_part(&self, _item: Json<'_>) -> bool {
        false
    }

    /// Whether `item` is any part with no message around it, in a list that is more than a prompt.
    fn is_loose_part(&self, _item: Json<'_>) -> bool {
        false
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a>;

    /// The ids of the results that must come before the next request, for `item` with those `calls`.
    fn awaited<'a>(&self, _item: Json<'a>, calls: Many<'a, Call<'a>>) -> Many<'a, Id<'a>> {
        many(calls.map(|call| call.id))
    }

    /// Where a request stands that ends with `item`, which reads as the model's and is no answer.
    fn boundary_after(&self, _item: Json<'_>) -> Option<Boundary> {
        None
    }

    /// Whether a tool that the server runs is still open after `turn`, the model's last items. The
    /// mail then waits: text beside a result is refused, and a result may go to the tool's code.
    fn waits_for_server(&self, _turn: Take<Elements<'_>>) -> bool {
        false
    }

    /// The end of the last result in `item`, unless that result cannot hold text.
    fn result_slot(&self, item: Json<'_>) -> Option<Slot>;

    /// Where other blocks join `item`, a prompt or results. It takes images. `None` gives each
    /// block its own message.
    fn message_slot(&self, item: Json<'_>, is_prompt: bool) -> Option<Slot>;

    fn message(&self, site: Site, text: &str) -> Value;

    /// The key for the parts of a user's message.
    fn parts_key(&self) -> &'static str {
        "content"
    }

    fn text_part(&self, text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    /// A block as a part of a user's message.
    fn block_part(&self, text: &str) -> Value {
        self.text_part(text)
    }

    /// `None` for a kind of image that the API refuses.
    fn image_part(&self, image: &Image) -> Option<Value>;
}

/// What `blocks` add to the end of a string.
pub(crate) fn append_text<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
    let mut text = String::new();
    blocks.into_iter().for_each(|block| block.append_to(&mut text));
    text
}

/// The list under `key`. SDKs write `null` for a list that they leave out.
pub(crate) fn array<'a>(item: Json<'a>, key: &str) -> Result<Elements<'a>, String> {
    match item.get(key) {
        list if list.is_array() || list.is_null() => Ok(list.elements()),
        _ => Err(format!("{key:?} must be a list")),
    }
}

/// The parts under `key`: none if it is a string.
pub(crate) fn content<'a>(item: Json<'a>, key: &str) -> Result<Elements<'a>, String> {
    if item.get(key).is_string() {
        return Ok(Json::NULL.elements());
    }
    array(item, key).map_err(|_| format!("{key:?} must be a string or a list of parts"))
}

/// As [`content`], where each part must say what it is.
pub(super) fn typed_content<'a>(item: Json<'a>, key: &str) -> Result<Elements<'a>, String> {
    let parts = content(item, key)?;
    match parts.clone().position(|part| !part.get("type").is_string()) {
        Some(index) => Err(format!("part {index} of {key:?} has no \"type\"")),
        None => Ok(parts),
    }
}

/// The last of the parts under "content" that has that type, and its index.
pub(crate) fn last_part<'a>(item: Json<'a>, kind: &str) -> Option<(usize, Json<'a>)> {
    item.get("content").elements().enumerate().filter(|(_, part)| part.get("type") == kind).last()
}

pub(super) fn unknown_role(item: Json<'_>, api: &str) -> String {
    match item.get("role").as_str().as_deref() {
        Some(role) => format!("{api} has no role {}", quote(role)),
        None => format!("expected a message of {api}, with a \"role\""),
    }
}
