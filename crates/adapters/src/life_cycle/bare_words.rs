//! Finding the user's bare words in a request.
//!
//! They have no heading, and may be as short as "yes". So a copy counts only in whole lines, only in
//! the user's role, and by where it stands among the model's turns.

use crate::edit::escape;
use crate::json::Json;
use crate::wire::{is_models, is_result};

/// The keys of a request, or of a message, under which the user says nothing.
const NOT_SAID: &[&str] = &[
    "role",
    "type",
    "kind",
    "id",
    "name",
    "model",
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "tools",
    "toolConfig",
    "tool_choice",
    "config",
    "stop",
    "stop_sequences",
    "user",
    "metadata",
    "response_metadata",
    "cache_control",
    "providerOptions",
];

pub(super) enum Seen<'a> {
    /// A text that may be the user's.
    Users { pointer: &'a str, text: &'a str },
    /// A turn of the model, or a tool's result.
    Step,
}

/// Shows `visit` what is in `value`, in order. It need not be in a known format.
pub(super) fn walk(value: Json<'_>, pointer: &str, visit: &mut dyn FnMut(Seen<'_>)) {
    if let Some(text) = value.as_str() {
        return visit(Seen::Users { pointer, text: &text });
    }
    if is_models(value) || is_result(value) {
        return visit(Seen::Step);
    }
    if value.get_each(["role", "type"]).iter().any(|it| *it == "system" || *it == "developer") {
        return;
    }
    for (index, element) in value.elements().enumerate() {
        walk(element, &format!("{pointer}/{index}"), visit);
    }
    for (key, member) in value.members().filter(|(key, _)| !NOT_SAID.contains(&&**key)) {
        walk(member, &format!("{pointer}/{}", escape(&key)), visit);
    }
}

/// Where `words` stand in `text` as whole lines.
pub(super) fn line_starts<'a>(text: &'a str, words: &'a str) -> impl Iterator<Item = usize> + 'a {
    let lines = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    lines.filter(move |at| {
        text[*at..]
            .strip_prefix(words)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('\n'))
    })
}

/// The copies of some words in a request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Copies {
    all: usize,
    /// Those that follow the last turn of the model and the last result.
    newest: usize,
}

impl Copies {
    pub fn of(words: &str, request: Json<'_>) -> Self {
        let mut copies = Self::default();
        walk(request, "", &mut |seen| match seen {
            Seen::Users { text, .. } if !words.is_empty() => {
                let more = line_starts(text, words).count();
                (copies.all, copies.newest) = (copies.all + more, copies.newest + more);
            }
            Seen::Users { .. } => {}
            Seen::Step => copies.newest = 0,
        });
        copies
    }

    pub fn any(&self) -> bool {
        self.all > 0
    }

    /// Whether the mail is among them, where `placed` were the copies just after it was placed.
    pub fn has_mail(self, placed: Option<Self>) -> bool {
        match placed {
            // A runtime may add a turn after the mail, such as the start of an answer.
            Some(placed) => self.newest >= placed.newest.max(1) || self.all >= placed.all,
            None => self.newest > 0,
        }
    }
}
