//! The batch in one request, and how much of it is really there.

use drift_guard_core::report::{Part, Report};
use drift_guard_core::{Block, Receipt};
use serde_json::Value;

use super::renewal::Renewal;
use crate::Edit;
use crate::record::NewPlacements;

#[derive(Debug)]
pub(super) struct Loan {
    pub receipt: Receipt,
    /// One, or else the others' and then the user's.
    pub blocks: Vec<Block>,
    checks: Vec<Check>,
    pub has_users_mail: bool,
    pub record: Option<NewPlacements>,
    /// The edits that placed it, in a transcript that the caller may keep.
    pub edits: Vec<Edit>,
    pub renewal: Option<Renewal>,
    /// Whether it stays in flight without this process.
    pub is_parked: bool,
    /// Whether it is a wake whose request has yet to be prepared.
    pub awaits_request: bool,
}

#[derive(Clone, Copy, Debug)]
struct Check {
    /// How often the block's text stands in a request that has it: an earlier one may read the same.
    copies: usize,
    is_whole: bool,
}

impl Loan {
    pub fn new(receipt: Receipt, blocks: Vec<Block>) -> Self {
        let checks = vec![Check { copies: 1, is_whole: true }; blocks.len()];
        let (record, edits, renewal) = (None, Vec::new(), None);
        let (has_users_mail, is_parked, awaits_request) = (blocks.len() > 1, false, false);
        Self {
            receipt,
            blocks,
            checks,
            has_users_mail,
            record,
            edits,
            renewal,
            is_parked,
            awaits_request,
        }
    }

    /// Notes that `request` has every block.
    pub fn placed_in(&mut self, request: &Value) {
        for (block, check) in self.blocks.iter().zip(&mut self.checks) {
            *check = Check { copies: copies(block.text.trim(), request).max(1), is_whole: true };
        }
    }

    /// Notes which blocks are whole in `request`, and returns the others.
    pub fn missing_from(&mut self, request: &Value) -> Vec<Block> {
        self.awaits_request = false;
        let mut missing = Vec::new();
        for (block, check) in self.blocks.iter().zip(&mut self.checks) {
            check.is_whole = copies(block.text.trim(), request) >= check.copies;
            missing.extend((!check.is_whole).then(|| block.clone()));
        }
        missing
    }

    pub fn rewrite(&mut self, old: &str, new: &str) {
        let placements = self.record.iter_mut().flat_map(|new| &mut new.placements);
        let blocks = self.blocks.iter_mut().chain(placements.map(|it| &mut it.block));
        for block in blocks.filter(|block| block.text.trim() == old.trim()) {
            new.clone_into(&mut block.text);
        }
    }

    /// What to report now that the model has answered.
    pub fn into_report(self) -> Report {
        let whole: Vec<bool> = self.checks.iter().map(|check| check.is_whole).collect();
        let part = match whole[..] {
            [true, false] => Part::Others,
            [false, true] => Part::User,
            _ if whole.contains(&false) => return Report::Unread(self.receipt),
            _ => Part::All,
        };
        let placements = self.record.map(|mut new| {
            let was_cut = |block| self.blocks.iter().zip(&whole).any(|it| it == (block, &false));
            new.placements =
                new.placements.iter().filter(|it| !was_cut(&it.block)).cloned().collect();
            new.remember()
        });
        Report::Read(self.receipt, part, placements.unwrap_or_default())
    }
}

/// How often `text` stands in the strings of `value`.
fn copies(text: &str, value: &Value) -> usize {
    match value {
        // A guard that leaves nothing of a block has cut it out.
        _ if text.is_empty() => 0,
        Value::String(string) => string.matches(text).count(),
        Value::Array(elements) => elements.iter().map(|it| copies(text, it)).sum(),
        Value::Object(members) => members.values().map(|it| copies(text, it)).sum(),
        _ => 0,
    }
}
