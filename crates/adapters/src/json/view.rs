//! One value, however its document is held.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::slice;

use serde_json::Value;

use super::check::readable;
use super::scan::Cursor;
use crate::edit::unescape;

/// Reads as a [`Value`] does: what is missing is null, and of repeated keys the last counts.
#[derive(Clone, Copy, Debug)]
pub enum Json<'a> {
    /// In a tree.
    Value(&'a Value),
    /// In a text.
    Text(Cursor<'a>),
}

impl<'a> From<&'a Value> for Json<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Value(value)
    }
}

impl<'a> Json<'a> {
    pub(crate) const NULL: Self = Self::Value(&Value::Null);

    fn is(self, first_byte: u8, test: fn(&Value) -> bool) -> bool {
        match self {
            Self::Value(value) => test(value),
            Self::Text(cursor) => cursor.first_byte() == first_byte,
        }
    }

    pub(crate) fn is_null(self) -> bool {
        self.is(b'n', Value::is_null)
    }

    pub(crate) fn is_true(self) -> bool {
        self.is(b't', |value| *value == true)
    }

    pub(crate) fn is_string(self) -> bool {
        self.is(b'"', Value::is_string)
    }

    pub(crate) fn is_array(self) -> bool {
        self.is(b'[', Value::is_array)
    }

    pub(crate) fn is_object(self) -> bool {
        self.is(b'{', Value::is_object)
    }

    pub(crate) fn as_str(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Value(value) => value.as_str().map(Cow::from),
            Self::Text(cursor) => self.is_string().then(|| cursor.string()),
        }
    }

    /// A number, a string or a boolean as it is; an array or an object without its contents.
    pub(crate) fn shallow(self) -> Value {
        match self.as_str() {
            Some(text) => text.into(),
            None if self.is_array() => Value::Array(Vec::new()),
            None if self.is_object() => Value::Object(serde_json::Map::new()),
            None => self.to_value().into_owned(),
        }
    }

    /// Builds the tree, if this is in a text.
    pub(crate) fn to_value(self) -> Cow<'a, Value> {
        match self {
            Self::Value(value) => Cow::Borrowed(value),
            Self::Text(cursor) => {
                Cow::Owned(serde_json::from_str(&readable(cursor.raw())).unwrap_or_default())
            }
        }
    }

    pub(crate) fn get(self, key: &str) -> Self {
        self.member(key).unwrap_or(Self::NULL)
    }

    pub(crate) fn member(self, key: &str) -> Option<Self> {
        match self {
            Self::Value(value) => value.get(key).map(Self::Value),
            Self::Text(object) => {
                let found = object.pairs().filter(|(name, _)| name.reads_as(key)).last();
                found.map(|(_, value)| Self::Text(value))
            }
        }
    }

    /// As [`get`](Self::get) for each key, in one pass over a text.
    pub(crate) fn get_each<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let Self::Text(object) = self else { return keys.map(|key| self.get(key)) };
        let mut found = [Self::NULL; N];
        for (name, value) in object.pairs() {
            let name = name.string();
            if let Some(index) = keys.iter().position(|key| *key == name) {
                found[index] = Self::Text(value);
            }
        }
        found
    }

    pub(crate) fn pointer(self, pointer: &str) -> Option<Self> {
        pointer.split('/').skip(1).try_fold(self, |parent, token| match parent.is_array() {
            true => parent.elements().nth(token.parse().ok()?),
            false => parent.member(&unescape(token)),
        })
    }

    /// None, unless this is an array.
    pub(crate) fn elements(self) -> Elements<'a> {
        match self {
            Self::Value(value) => {
                Elements::Values(value.as_array().map_or(&[][..], |it| it).iter())
            }
            Self::Text(array) => {
                Elements::Text(self.is_array().then(|| array.first_child()).flatten())
            }
        }
    }

    /// None, unless this is an object.
    pub(crate) fn members(self) -> impl DoubleEndedIterator<Item = (Cow<'a, str>, Self)> {
        let (tree, text) = match self {
            Self::Value(value) => (value.as_object(), None),
            Self::Text(object) => (None, Some(object)),
        };
        let in_tree = tree.into_iter().flatten().map(|(key, it)| (key.into(), Self::Value(it)));
        let in_text = text.into_iter().flat_map(|object| {
            let keys = distinct_keys(object).into_iter().map(move |at| object.moved_to(at));
            keys.filter_map(|key| Some((key.string(), Self::Text(key.following()?))))
        });
        in_tree.chain(in_text)
    }

    /// An array's elements, or an object's values.
    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.elements().chain(self.members().map(|(_, value)| value))
    }

    pub(crate) fn equals(self, other: &Value) -> bool {
        match other {
            Value::String(text) => self == text.as_str(),
            Value::Array(elements) => {
                let mut own = self.elements();
                self.is_array()
                    && elements.iter().all(|it| own.next().is_some_and(|own| own.equals(it)))
                    && own.next().is_none()
            }
            Value::Object(members) => {
                self.is_object()
                    && members
                        .iter()
                        .all(|(key, it)| self.member(key).is_some_and(|own| own.equals(it)))
                    && self.members().count() == members.len()
            }
            _ => !self.is_string() && self.shallow() == *other,
        }
    }
}

impl PartialEq<&str> for Json<'_> {
    fn eq(&self, word: &&str) -> bool {
        match *self {
            Self::Value(value) => value == word,
            Self::Text(cursor) => self.is_string() && cursor.reads_as(word),
        }
    }
}

/// Where the last of each key starts, in the order written.
fn distinct_keys(object: Cursor<'_>) -> Vec<usize> {
    let mut starts = Vec::with_capacity(object.pairs().count());
    starts.extend(object.pairs().map(|(key, _)| key.at));
    let key = |at: usize| object.moved_to(at).string();
    starts.sort_unstable_by_key(|at| (key(*at), Reverse(*at)));
    starts.dedup_by_key(|at| key(*at));
    starts.sort_unstable();
    starts
}

/// An array's elements, from the first to the last.
#[derive(Clone)]
pub(crate) enum Elements<'a> {
    Values(slice::Iter<'a, Value>),
    Text(Option<Cursor<'a>>),
}

impl<'a> Iterator for Elements<'a> {
    type Item = Json<'a>;

    fn next(&mut self) -> Option<Json<'a>> {
        match self {
            Self::Values(values) => values.next().map(Json::Value),
            Self::Text(next) => {
                let element = (*next)?;
                *next = element.following();
                Some(Json::Text(element))
            }
        }
    }
}
