//! Mail that began a conversation, in a request with no messages and so with no spot to follow.
//!
//! It goes back before the model's first turn. The next request shows what that turn is, and from then
//! on the anchor names it, so that another history that begins with the model does not get the mail.

use std::fmt;

use drift_guard_core::Block;
use drift_guard_core::store::Placement;

use super::prints::Spot;
use crate::Result;
use crate::wire::{Item, Transcript, each_text, is_label};

const FORMAT: &str = "o1.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Opening {
    batch: u64,
    /// The history of the conversation's first spot, once a request has shown it.
    first: Option<u64>,
}

impl Opening {
    pub fn new(batch: u64) -> Self {
        Self { batch, first: None }
    }

    pub fn parse(anchor: &str) -> Option<Self> {
        let mut numbers =
            anchor.strip_prefix(FORMAT)?.split('.').map(|it| u64::from_str_radix(it, 16));
        Some(Self { batch: numbers.next()?.ok()?, first: numbers.next().transpose().ok()? })
    }

    /// Whether its mail belongs in this request, and the anchor to keep for the next.
    pub fn locate(self, start: &Start, spots: &[Spot]) -> (bool, Self) {
        let Some(spot) = spots.first() else { return (false, self) };
        let seen = if start.model_is_first { spot.prints.history } else { 0 };
        let first = self.first.unwrap_or(seen);
        (start.model_is_first && first == seen, Self { first: Some(first), ..self })
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{FORMAT}{:x}", self.batch)?;
        self.first.map_or(Ok(()), |first| write!(f, ".{first:x}"))
    }
}

/// How a request begins, after its instructions.
#[derive(Default)]
pub(super) struct Start {
    /// Its first message.
    pub index: usize,
    /// The text of that message, if it is a turn of opening mail that the runtime has kept.
    pub turn: Option<String>,
    /// Whether the model speaks first, that turn aside.
    model_is_first: bool,
}

impl Start {
    pub fn of(transcript: &Transcript<'_>, placements: &[Placement]) -> Result<Self> {
        let openings = placements.iter().filter(|it| Opening::parse(&it.anchor).is_some());
        let blocks: Vec<_> = openings.map(|it| &it.block).collect();
        let mut start = Self::default();
        for (index, value) in transcript.items.iter().take_while(|_| !blocks.is_empty()) {
            match transcript.read(index)? {
                Item::System => continue,
                Item::User if start.turn.is_none() => {
                    let mut text = String::new();
                    each_text(value, &mut |it| text.extend((!is_label(it)).then_some(it)));
                    if !is_only(&blocks, &text) {
                        break;
                    }
                    (start.index, start.turn) = (index, Some(text));
                }
                Item::Model(_) => {
                    let index = if start.turn.is_some() { start.index } else { index };
                    return Ok(Self { index, model_is_first: true, ..start });
                }
                _ => break,
            }
        }
        Ok(Self::default())
    }

    /// The first item that can be a spot. The same spots must be found with the turn and without it.
    pub fn after_turn(&self) -> usize {
        self.index + usize::from(self.turn.is_some())
    }
}

fn is_only(blocks: &[&Block], text: &str) -> bool {
    let rest = blocks.iter().fold(text.to_owned(), |rest, it| rest.replacen(it.text.trim(), "", 1));
    rest.trim().is_empty()
}
