//! For runtimes that forget an edit after one request.

mod anchor;
mod journal;
mod spots;

use std::collections::BTreeMap;

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Mailbox, TakeOptions};
use serde_json::Value;

use anchor::{Anchor, Index};
pub(crate) use journal::Journal;
use spots::Spot;

use crate::delivery::{Occasion, go_on_without_mail};
use crate::hermes::Hermes;
use crate::wire::{Format, Transcript};
use crate::{Boundary, BoundaryHook, Edit, Outcome, Result, Staged, edit};

/// Delivers mail in a runtime that lets a hook edit each outgoing request, but builds the next one
/// from its own history, without the edit.
///
/// Each call puts every earlier block back where it was, byte for byte, and then places new mail.
/// The record of blocks is in the mailbox, written in the same transaction as the commit, so on a
/// shared store it survives a restart. It holds a mailbox's newest `history` blocks, up to 1 MiB.
///
/// A block's place is found by what the model read there, so it survives a new system prompt, a
/// retry, a reloaded session, and call ids that repeat or are missing. If compaction has removed
/// that place, or left it impossible to tell from another, the block is left out. A request that
/// holds a block already does not get it again. Unlike a [`BoundaryHook`], this reads the whole
/// request.
///
/// ```
/// use drift_guard_adapters::PutBack;
/// use drift_guard_core::{Mailbox, Message};
/// use serde_json::json;
///
/// let mailbox = Mailbox::default();
/// let put_back = PutBack::new(mailbox.clone(), "session-1");
/// mailbox.send(Message::new("pm", "be brief"))?;
///
/// let prompt = json!({"role": "user", "content": "hi"});
/// let mut first = json!([prompt]);
/// put_back.deliver(&mut first)?;
///
/// let mut second = json!([prompt, {"role": "assistant", "content": "hello"}, prompt]);
/// put_back.deliver(&mut second)?;
/// assert_eq!(second[0]["content"], "hi\n[drift-guard site=pending_user]\n- from pm: be brief");
/// assert_eq!(second[2], prompt);
/// # Ok::<(), drift_guard_adapters::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PutBack {
    journal: Journal,
    format: Option<Format>,
    hermes: bool,
}

impl PutBack {
    /// For one conversation. A new conversation needs a new name, or a [`forget`](Self::forget).
    ///
    /// Keep this, or a clone, between requests: while the store is down it puts back the blocks
    /// that it last knew of.
    pub fn new(mailbox: Mailbox, conversation: impl Into<String>) -> Self {
        Self { journal: Journal::new(mailbox, conversation.into()), format: None, hermes: false }
    }

    /// Names the requests' format, which is otherwise [detected](Format::detect).
    #[must_use]
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Words and places new mail as the [`Hermes`] adapter does, in any format.
    #[must_use]
    pub fn hermes(mut self) -> Self {
        self.hermes = true;
        self
    }

    /// Puts earlier blocks back, places new mail, and commits it. The outcome is about the new mail.
    pub fn deliver(&self, request: &mut Value) -> Result<Outcome> {
        Ok(self.stage(request, TakeOptions::new())?.finish())
    }

    /// As [`deliver`](Self::deliver), and leaves the commit to the caller, who can wait until the
    /// model has answered.
    pub fn stage(&self, request: &mut Value, options: TakeOptions) -> Result<Staged> {
        let staged = self.plan(request, options)?;
        edit::apply(&staged.edits, request)?;
        Ok(staged)
    }

    /// As [`stage`](Self::stage).
    ///
    /// # Cancel safety
    ///
    /// The request is untouched and the mail is pending.
    pub async fn stage_async(&self, request: &mut Value, options: TakeOptions) -> Result<Staged> {
        if !self.journal.mailbox.is_shared() {
            return self.stage(request, options);
        }
        let (this, copy) = (self.clone(), request.clone());
        let staged = self.journal.mailbox.offload(move |_| this.plan(&copy, options)).await?;
        edit::apply(&staged.edits, request)?;
        Ok(staged)
    }

    /// Only puts earlier blocks back, and changes nothing in the mailbox: for a side request that
    /// replays the conversation. Returns the edits that it made.
    pub fn restore(&self, request: &mut Value) -> Result<Vec<Edit>> {
        let (placements, fresh) = self.journal.read();
        if let Err(error) = fresh {
            drop(go_on_without_mail(&self.journal.mailbox, error)?);
        }
        let edits = Layout::new(self.format_of(request)?, request, &placements)?.edits()?;
        edit::apply(&edits, request)?;
        Ok(edits)
    }

    /// Drops the conversation's record, once it is over for good.
    pub fn forget(&self) -> Result<()> {
        Ok(self.journal.forget()?)
    }

    fn format_of(&self, request: &Value) -> Result<Format> {
        self.format.map_or_else(|| Format::detect(request), Ok)
    }

    fn plan(&self, request: &Value, options: TakeOptions) -> Result<Staged> {
        let Journal { mailbox, conversation, .. } = &self.journal;
        let format = self.format_of(request)?;
        let (hook, boundary): (&dyn BoundaryHook, _) = match self.hermes {
            true => (&Hermes, Hermes::boundary_in(format, request)?),
            false => (&format, format.boundary(request)?),
        };
        let (placements, mut store) = self.journal.read();
        let mut layout = Layout::new(format, request, &placements)?;
        if store.is_ok() && !layout.moved.is_empty() {
            store = mailbox.reanchor_placements(conversation, &layout.moved);
        }
        let mut staged = match (store, Occasion::Step.options(hook, boundary, options)) {
            (Err(error), _) => go_on_without_mail(mailbox, error)?,
            (Ok(()), Err(skip)) => Staged::nothing(Outcome::Skipped(skip)),
            (Ok(()), Ok(options)) => Occasion::Step.take(mailbox, &options)?,
        };
        self.add_new_mail(boundary, &mut staged, &mut layout);
        staged.edits = layout.edits()?;
        Ok(staged)
    }

    fn add_new_mail(&self, boundary: Boundary, staged: &mut Staged, layout: &mut Layout<'_>) {
        let Some(batch) = &staged.batch else { return };
        // Mail is only taken for a request that ends with a prompt or with results.
        let last = layout.spots.len() - 1;
        let batch = spots::mix(0, batch.receipt().to_string().as_bytes());
        let anchor = layout.index.anchor(last, batch).to_string();
        let blocks = staged.blocks_mut();
        if self.hermes {
            Hermes::move_into_result(boundary, blocks);
        }
        layout.missing.entry(last).or_default().extend_from_slice(blocks);
        let placements = blocks.iter().map(|block| Placement {
            conversation: self.journal.conversation.clone(),
            anchor: anchor.clone(),
            block: block.clone(),
        });
        staged.record = Some((self.journal.clone(), placements.collect()));
    }
}

/// A request set against the record.
struct Layout<'a> {
    transcript: Transcript<'a>,
    spots: Vec<Spot<'a>>,
    index: Index,
    /// The blocks that each spot should have and does not, oldest first.
    missing: BTreeMap<usize, Vec<Block>>,
    /// The anchors that this request changes, old and new.
    moved: Vec<(String, String)>,
}

impl<'a> Layout<'a> {
    fn new(format: Format, request: &'a Value, placements: &'a [Placement]) -> Result<Self> {
        let mut transcript = Transcript::new(format.dialect(), request)?;
        transcript.cache_marks_move = true;
        let mut known: Vec<_> = placements.iter().map(|it| it.block.text.trim()).collect();
        known.sort_unstable();
        known.dedup();
        let origin = request["previous_response_id"].as_str().unwrap_or_default();
        let mut spots = spots::find(&transcript, origin, &known)?;
        let index = Index::new(&spots);

        let (mut missing, mut moved) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for Placement { anchor: stored, block, .. } in placements {
            let Some(anchor) = Anchor::parse(stored) else { continue };
            let (spot, next) = index.locate(anchor);
            if next != anchor {
                moved.push((stored.clone(), next.to_string()));
            }
            let Some(spot) = spot else { continue };
            let held = &mut spots[spot].held;
            match held.iter().position(|text| *text == block.text.trim()) {
                Some(copy) => _ = held.swap_remove(copy),
                None => missing.entry(spot).or_default().push(block.clone()),
            }
        }
        moved.dedup();
        Ok(Self { transcript, spots, index, missing, moved })
    }

    /// From the last spot to the first, so that no new message moves a spot still to come.
    fn edits(&self) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (spot, blocks) in self.missing.iter().rev() {
            let Spot { index, end, .. } = self.spots[*spot];
            edits.extend(self.transcript.place_at(index, end, blocks)?);
        }
        Ok(edits)
    }
}
