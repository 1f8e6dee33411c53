//! Whether a text is JSON, with the errors that building a `Value` of it would give.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// `text` without what serde_json refuses, and with every byte's offset unchanged.
pub(crate) fn readable(text: &str) -> Cow<'_, str> {
    let mut clean = Cow::Borrowed(text);
    if text.starts_with('\u{feff}') {
        clean.to_mut().replace_range(..3, "   ");
    }
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut next = 0;
    for (at, _) in text.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
            (Some(0xd800..0xe000), _) => clean.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    clean
}

pub(super) fn check(text: &str) -> serde_json::Result<()> {
    serde_json::from_str(text).map(|Discarded| ())
}

/// Unlike serde's `IgnoredAny`, this keeps the limits on depth and on the range of numbers.
struct Discarded;

impl<'de> Deserialize<'de> for Discarded {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self)
    }
}

macro_rules! discard {
    ($($method:ident($($kind:ty)?)),+) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })+
    };
}

impl<'de> Visitor<'de> for Discarded {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any valid JSON value")
    }

    discard! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self, A::Error> {
        while elements.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        while members.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}
