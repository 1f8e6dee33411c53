//! The part of an attached text that goes into a block.

use serde::{Deserialize, Serialize};

/// However large the boundary is.
const LONGEST: usize = 64 << 10;
/// A cut moves by up to this much, to fall between two lines.
const LONGEST_LINE: usize = 200;

/// A text's start and end. If nothing is left out, `start` is all of it. Its serialised form is
/// stored data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub(crate) start: String,
    /// How many bytes are between the two.
    pub(crate) left_out: usize,
    pub(crate) end: String,
}

impl Excerpt {
    pub(super) fn of(text: String) -> Self {
        let mut excerpt = Self { start: text, left_out: 0, end: String::new() };
        excerpt.shorten(LONGEST);
        excerpt
    }

    pub(crate) fn len(&self) -> usize {
        self.start.len() + self.end.len()
    }

    /// The end gets the larger share, since that is where a log says what failed.
    pub(super) fn shorten(&mut self, most: usize) {
        let before = self.len();
        if before <= most {
            return;
        }
        let start = first_lines(&self.start, most / 3).to_owned();
        let ending = if self.left_out == 0 { &self.start[start.len()..] } else { &self.end };
        (self.end, self.start) = (last_lines(ending, most - most / 3).to_owned(), start);
        self.left_out += before - self.len();
    }
}

fn first_lines(text: &str, most: usize) -> &str {
    let cut = &text[..text.floor_char_boundary(most)];
    let line_end =
        cut.rfind('\n').filter(|at| cut.len() < text.len() && cut.len() - at <= LONGEST_LINE);
    line_end.map_or(cut, |at| &cut[..=at])
}

fn last_lines(text: &str, most: usize) -> &str {
    let cut = &text[text.ceil_char_boundary(text.len().saturating_sub(most))..];
    let line_end =
        cut.trim_end().find('\n').filter(|at| cut.len() < text.len() && *at < LONGEST_LINE);
    line_end.map_or(cut, |at| &cut[at + 1..])
}
