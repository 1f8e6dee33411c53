//! How a message is recognised in a request, whatever a runtime did to its text.
//!
//! Each text ends in a label such as `{m7}`. It comes last, so a message that was cut short has
//! none. Messages with the same sender and text share one, which keeps them duplicates.

use std::collections::HashMap;

use drift_guard_core::Message;

const OPEN: &str = "{m";

/// Hands out labels.
#[derive(Default)]
pub(crate) struct Labels(HashMap<(String, String), usize>);

impl Labels {
    /// A copy of `message` with `text` and a label for its body.
    pub fn attach(&mut self, message: &Message, text: &str) -> Message {
        let (sender, text) = (without_labels(message.sender()), without_labels(text));
        let next = self.0.len() + 1;
        let label = *self.0.entry((sender.clone(), text.clone())).or_insert(next);
        with_text(message, &sender, format!("{text} {OPEN}{label}}}"))
    }
}

/// A copy of `message` with another sender and text.
pub(crate) fn with_text(message: &Message, sender: &str, text: String) -> Message {
    let mut copy =
        Message::new(sender, text).with_kind(message.kind()).with_urgent(message.is_urgent());
    if let Some(id) = message.id() {
        copy = copy.with_id(id);
    }
    if let Some(key) = message.key() {
        copy = copy.with_key(key);
    }
    if let Some(ttl) = message.ttl() {
        copy = copy.with_ttl(ttl);
    }
    copy
}

/// A look-alike in the user's own text would count as another message's delivery.
fn without_labels(text: &str) -> String {
    let mut text = text.to_owned();
    let starts: Vec<usize> = labels_at(&text).map(|(at, _)| at).collect();
    for at in starts {
        text.replace_range(at..at + OPEN.len(), "{M");
    }
    text
}

/// Every label in `text`.
pub(crate) fn labels_in(text: &str) -> impl Iterator<Item = usize> {
    labels_at(text).map(|(_, label)| label)
}

fn labels_at(text: &str) -> impl Iterator<Item = (usize, usize)> {
    text.match_indices(OPEN).filter_map(|(at, _)| {
        let rest = &text[at + OPEN.len()..];
        let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        Some((at, digits.parse().ok().filter(|_| rest.starts_with('}'))?))
    })
}
