//! The batch in one request, and how much of it is really there.

use drift_guard_core::report::{Part, Report};
use drift_guard_core::{Block, Entry, Receipt};

use super::bare_words::Copies;
use super::renewal::Renewal;
use crate::Edit;
use crate::json::Json;
use crate::record::NewPlacements;
use crate::wire::Shown;

#[derive(Debug)]
pub(super) struct Loan {
    pub receipt: Receipt,
    /// One, or else the others' and then the user's.
    pub blocks: Vec<Block>,
    /// The messages of each block. None in a loan that was resumed.
    pub entries: Vec<Vec<Entry>>,
    checks: Vec<Check>,
    pub has_users_mail: bool,
    pub record: Option<NewPlacements>,
    /// The edits that placed it, in a transcript that the caller may keep.
    pub edits: Vec<Edit>,
    pub renewal: Option<Renewal>,
    /// Whether it stays in flight without this process.
    pub is_parked: bool,
    /// For a wake whose request has yet to be prepared: how many messages it has, and how many wait.
    pub unsent_wake: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
struct Check {
    /// How the block stood in the request when it was placed.
    placed: Sighting,
    /// The same for bare words, if they were seen there.
    placed_words: Option<Copies>,
    is_whole: bool,
}

/// Where a text stands among a request's strings. An earlier block may read the same as a new one.
#[derive(Clone, Copy, Debug, Default)]
struct Sighting {
    copies: usize,
    /// How many strings follow the last copy.
    strings_after: usize,
}

impl Sighting {
    const ALONE: Self = Self { copies: 1, strings_after: 0 };

    fn of(block: &Block, request: Json<'_>) -> Self {
        let mut sighting = Self::default();
        // A guard that leaves nothing of a block has cut it out.
        if !block.text.trim().is_empty() {
            sighting.look(block.text.trim(), request);
        }
        sighting
    }

    fn look(&mut self, text: &str, value: Json<'_>) {
        match value.as_str().map(|string| string.matches(text).count()) {
            Some(0) => self.strings_after += 1,
            Some(more) => (self.copies, self.strings_after) = (self.copies + more, 0),
            None => value.children().for_each(|it| self.look(text, it)),
        }
    }

    /// Whether the newest copy of `placed` is still there: no copy has gone, or only older ones.
    fn has_newest_of(self, placed: Self) -> bool {
        self.copies >= placed.copies
            || (self.copies > 0 && self.strings_after <= placed.strings_after)
    }
}

impl Loan {
    pub fn new(receipt: Receipt, blocks: Vec<Block>) -> Self {
        let checks = vec![
            Check { placed: Sighting::ALONE, placed_words: None, is_whole: true };
            blocks.len()
        ];
        let (record, edits, renewal) = (None, Vec::new(), None);
        let (has_users_mail, is_parked, unsent_wake) =
            (blocks.len() > 1 || blocks.iter().any(|it| it.bare), false, None);
        Self {
            receipt,
            blocks,
            entries: Vec::new(),
            checks,
            has_users_mail,
            record,
            edits,
            renewal,
            is_parked,
            unsent_wake,
        }
    }

    /// Notes that `request` has every block.
    pub fn placed_in(&mut self, request: Json<'_>) {
        for (block, check) in self.blocks.iter().zip(&mut self.checks) {
            let placed = Some(Sighting::of(block, request)).filter(|it| it.copies > 0);
            let placed_words =
                block.bare.then(|| Copies::of(block.text.trim(), request)).filter(Copies::any);
            *check =
                Check { placed: placed.unwrap_or(Sighting::ALONE), placed_words, is_whole: true };
        }
    }

    /// Notes that whatever reads like a block in `request` is earlier mail.
    pub fn not_placed_in(&mut self, request: Json<'_>) {
        for (block, check) in self.blocks.iter().zip(&mut self.checks) {
            let copies = Sighting::of(block, request).copies + 1;
            check.placed = Sighting { copies, ..Sighting::ALONE };
        }
    }

    /// Notes which blocks are whole in `request`, and returns the others.
    pub fn missing_from(&mut self, request: Json<'_>) -> Vec<Block> {
        self.unsent_wake = None;
        let mut missing = Vec::new();
        for (block, check) in self.blocks.iter().zip(&mut self.checks) {
            check.is_whole = match block.bare {
                true => Copies::of(block.text.trim(), request).has_mail(check.placed_words),
                false => Sighting::of(block, request).has_newest_of(check.placed),
            };
            missing.extend((!check.is_whole).then(|| block.clone()));
        }
        missing
    }

    /// What to place again, after [`missing_from`](Self::missing_from): the blocks that are not
    /// whole, less the images that are still there, and the images that the others have lost.
    pub fn repairs(&self, request: Json<'_>) -> Vec<Block> {
        let (shown, blocks) = (Shown::of(&self.blocks, request), self.blocks.iter());
        blocks
            .zip(&self.checks)
            .filter_map(|(it, check)| shown.rest_of(it, check.is_whole))
            .collect()
    }

    pub fn has_an_image_in(&self, request: Json<'_>) -> bool {
        let shown = Shown::of(&self.blocks, request);
        self.blocks.iter().flat_map(|block| &block.images).any(|image| shown.has(image))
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
