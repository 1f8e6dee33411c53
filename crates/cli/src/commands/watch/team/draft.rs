//! The message that the person is typing.

use std::hash::{BuildHasher, RandomState};

use crossterm::event::Event;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

#[derive(Default)]
pub struct Draft {
    input: Input,
    hasher: RandomState,
}

impl Draft {
    pub fn text(&self) -> &str {
        self.input.value()
    }

    /// The same for the same text, so that a send whose answer was lost is safe to repeat. A new
    /// draft has other ids.
    pub fn id(&self) -> String {
        format!("watch-{:016x}", self.hasher.hash_one(self.text()))
    }

    /// The text before the cursor, and the rest.
    pub fn halves(&self) -> (&str, &str) {
        let text = self.text();
        text.split_at(text.char_indices().nth(self.input.cursor()).map_or(text.len(), |it| it.0))
    }

    pub fn edit(&mut self, event: &Event) {
        self.input.handle_event(event);
    }

    pub fn insert(&mut self, text: &str) {
        // A terminal pastes a line break as a carriage return.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (before, after) = self.halves();
        let cursor = self.input.cursor() + text.chars().count();
        self.input = Input::new(format!("{before}{text}{after}")).with_cursor(cursor);
    }
}
