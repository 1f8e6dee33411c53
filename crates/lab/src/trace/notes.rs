//! What the reader of a trace passed over or made up, for the user to know.

use std::collections::BTreeSet;

use drift_guard_core::words::quote;

use crate::table::counted;

const MAX_NAMES: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Notes {
    unknown: BTreeSet<String>,
    /// Whether there were dates without an offset, and with one.
    offsets: [bool; 2],
    pub is_log: bool,
    pub left_out: usize,
    pub with_attachments: usize,
    /// How many texts were made up, and their length.
    pub made_up: (usize, usize),
}

impl Notes {
    pub fn note_unknown(&mut self, name: &str) {
        if self.unknown.len() <= MAX_NAMES && !self.unknown.contains(name) {
            self.unknown.insert(name.to_owned());
        }
    }

    pub fn note_offset(&mut self, has_offset: Option<bool>) {
        has_offset.inspect(|&has| self.offsets[usize::from(has)] = true);
    }

    pub fn sentences(&self) -> Vec<String> {
        let mut names: Vec<String> = self.unknown.iter().map(|name| quote(name)).collect();
        if let Some(one_too_many) = names.get_mut(MAX_NAMES) {
            *one_too_many = "and more".into();
        }
        let (made_up, length) = self.made_up;
        let sentences = [
            (!names.is_empty(), format!("unknown fields were passed over: {}", names.join(", "))),
            (
                self.offsets == [true; 2],
                "some dates have an offset and some have none; those were read as UTC".into(),
            ),
            (
                self.is_log,
                "a log has no sends that were refused, so the real traffic may be heavier".into(),
            ),
            (
                made_up > 0,
                format!(
                    "the log has no text for {}; each was given {length} bytes",
                    counted(made_up, "message")
                ),
            ),
            (
                self.with_attachments > 0,
                format!(
                    "the attachments of {} are left out",
                    counted(self.with_attachments, "message")
                ),
            ),
            (
                self.left_out > 0,
                format!(
                    "left out as cancelled, or for want of a time: {}",
                    counted(self.left_out, "line")
                ),
            ),
        ];
        sentences
            .into_iter()
            .filter_map(|(applies, sentence)| applies.then_some(sentence))
            .collect()
    }
}
