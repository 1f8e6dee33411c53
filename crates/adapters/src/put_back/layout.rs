//! A request set against the record of its conversation.

use std::collections::BTreeMap;

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Receipt};

use super::anchor::{Anchor, Index};
use super::bare_words::BareWords;
use super::opening::{Opening, Start};
use super::prints::Spot;
use super::spots;
use super::wire_hook::WireHook;
use crate::json::Json;
use crate::record::{NewPlacements, Record};
use crate::wire::{Item, Shown, Transcript};
use crate::{Edit, Result};

pub(crate) struct Layout<'a> {
    transcript: Transcript<'a>,
    index: Index,
    /// The blocks that each spot should have and does not, oldest first.
    missing: BTreeMap<usize, Vec<Block>>,
    start: Start,
    /// The blocks that began the conversation, and are missing.
    opening: Vec<Block>,
    /// Whether the server keeps a part of the conversation.
    has_origin: bool,
    /// New blocks for a request that has no spot at its end.
    at_end: Vec<Block>,
    /// Each recorded block, and the item of its spot if that was found.
    located: Vec<(&'a Block, Option<usize>)>,
    /// The anchors that this request changes, old and new.
    pub moved: Vec<(String, String)>,
}

impl<'a> Layout<'a> {
    /// `unrecorded` are new blocks that the request may hold already.
    pub fn new(
        hook: &dyn WireHook,
        request: Json<'a>,
        placements: &'a [Placement],
        unrecorded: &'a [Block],
    ) -> Result<Self> {
        let mut transcript = Transcript::new(hook.format().dialect(), request)?;
        transcript.cache_marks_move = true;
        transcript.images_in_results = hook.images_in_results();
        let blocks = placements.iter().map(|it| &it.block).chain(unrecorded);
        let shown = Shown::of(blocks.clone(), request);
        let mut known: Vec<_> =
            blocks.filter(|it| !it.bare).map(|block| block.text.trim()).collect();
        known.sort_unstable();
        known.dedup();
        let recorded = placements.iter().filter(|it| it.block.bare).filter_map(|it| {
            Some(BareWords { text: it.block.text.trim(), anchor: Some(Anchor::parse(&it.anchor)?) })
        });
        let new = unrecorded.iter().filter(|it| it.bare);
        let new = new.map(|it| BareWords { text: it.text.trim(), anchor: None });
        let bare: Vec<_> = recorded.chain(new).collect();
        let origin = transcript.origin(request).unwrap_or_default();
        let start = Start::of(&transcript, placements)?;
        let (spots, mut held) =
            spots::find(&transcript, start.after_turn(), &origin, &known, &bare)?;
        let index = Index::new(spots);

        let (mut missing, mut moved) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let mut located = Vec::with_capacity(placements.len());
        let mut opening = Vec::new();
        for Placement { anchor: stored, block, .. } in placements {
            if let Some(anchor) = Opening::parse(stored) {
                let (belongs, next) = anchor.locate(&start, &index.spots);
                moved.extend((next != anchor).then(|| (stored.clone(), next.to_string())));
                let has_text = start.turn.as_ref().is_some_and(|it| it.contains(block.text.trim()));
                opening.extend(shown.rest_of(block, has_text).filter(|_| belongs));
            }
            let Some(anchor) = Anchor::parse(stored) else { continue };
            let (spot, next) = index.locate(anchor);
            if next != anchor {
                moved.push((stored.clone(), next.to_string()));
            }
            located.push((block, spot.map(|spot| index.spots[spot].index)));
            let Some(spot) = spot else { continue };
            let joins_next = transcript.joins_prompt_at(index.spots[spot].end)
                && matches!(transcript.read(index.spots[spot].index), Ok(Item::Model(_)));
            let has_text = (spot..=spot + usize::from(joins_next)).any(|spot| {
                let held = held.entry(spot).or_default();
                let copy = held.iter().position(|text| *text == block.text.trim());
                copy.map(|copy| held.swap_remove(copy)).is_some()
            });
            if let Some(rest) = shown.rest_of(block, has_text) {
                missing.entry(spot).or_default().push(rest);
            }
        }
        moved.dedup();
        let (has_origin, at_end) = (!origin.is_empty(), Vec::new());
        Ok(Self { transcript, index, missing, start, opening, has_origin, at_end, located, moved })
    }

    /// The recorded blocks whose place is the item at `index`, or is not known.
    pub fn blocks_that_may_be_at(&self, index: usize) -> impl Iterator<Item = &'a Block> {
        self.located.iter().filter(move |(_, at)| at.is_none_or(|at| at == index)).map(|it| it.0)
    }

    /// The spot that the request ends with. It has none if the server keeps all of the history.
    fn last_spot(&self) -> Option<usize> {
        let (last, _) = self.transcript.last().ok()??;
        self.index.spots.last().filter(|spot| spot.end > last).map(|_| self.index.spots.len() - 1)
    }

    /// Whether earlier blocks go back at the end of the request.
    pub fn ends_with_mail(&self) -> bool {
        self.last_spot().is_some_and(|last| self.missing.contains_key(&last))
    }

    /// Adds blocks to the end of the request.
    pub fn add(&mut self, blocks: &[Block]) {
        match self.last_spot() {
            _ if blocks.is_empty() => {}
            Some(last) => self.missing.entry(last).or_default().extend_from_slice(blocks),
            None => self.at_end.extend_from_slice(blocks),
        }
    }

    /// What to record of a batch at the end of the request.
    pub fn placements(
        &self,
        record: &Record,
        receipt: &Receipt,
        blocks: &[Block],
    ) -> Option<NewPlacements> {
        let batch = spots::mix(0, receipt.to_string().as_bytes());
        let anchor = match self.last_spot() {
            Some(spot) => self.index.anchor(spot, batch).to_string(),
            None if self.index.spots.is_empty() && !self.has_origin => {
                Opening::new(batch).to_string()
            }
            None => return None,
        };
        let placements = blocks.iter().map(|block| Placement {
            conversation: record.conversation.clone(),
            anchor: anchor.clone(),
            block: block.clone(),
        });
        Some(NewPlacements { record: record.clone(), placements: placements.collect() })
    }

    /// From the last spot to the first, so that no new message moves a spot still to come.
    pub fn edits(&self) -> Result<Vec<Edit>> {
        let mut edits = if self.at_end.is_empty() {
            Vec::new()
        } else {
            self.transcript.place(&self.at_end)?
        };
        for (spot, blocks) in self.missing.iter().rev() {
            let Spot { index, end, .. } = self.index.spots[*spot];
            if matches!(self.transcript.read(index)?, Item::Model(_)) {
                edits.extend(self.transcript.content_as_parts(end, &edits));
            }
            edits.extend(self.transcript.place_at(index, end, blocks)?);
        }
        if !self.opening.is_empty() {
            edits.extend(self.transcript.place_at(
                self.start.index,
                self.start.after_turn(),
                &self.opening,
            )?);
        }
        Ok(edits)
    }
}
