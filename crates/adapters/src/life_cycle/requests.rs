//! The life cycle's moments for a request held as JSON, in which an adapter places the blocks.
//!
//! Each hidden `_in` method is its public twin for a request that may be held as text.

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Site, TakeOptions};
use serde_json::Value;

use super::delivery::{Delivery, Request};
use super::take_out::{BareWords, take_out};
use crate::boundary_hook::{options_at, place};
use crate::json::{Document, Json};
use crate::put_back::{self, Cleaned, Layout, WireHook};
use crate::staged::Occasion;
use crate::wire::Transcript;
use crate::{Boundary, BoundaryHook, Edit, Error, Outcome, Result, Skip, Staged};

impl Delivery {
    /// Places pending mail in a request, or in the transcript that it is made from. Keep the result:
    /// mail has to be in every later request. The blocks of a request that failed are taken out first.
    ///
    /// A request that ends with the model's own turn is taken for a run that was started only for
    /// mail, and gets a new user turn. So leave this call out for a prefill.
    pub fn before(&mut self, hook: &dyn BoundaryHook, request: &mut Value) -> Result<Outcome> {
        self.before_in(hook, request)
    }

    #[doc(hidden)]
    pub fn before_in(
        &mut self,
        hook: &dyn BoundaryHook,
        request: &mut dyn Document,
    ) -> Result<Outcome> {
        if self.begins_wake(hook, request.json())? {
            return self.check_in(hook, request).map(|()| Outcome::NoMail);
        }
        let taken_out = self.take_out_unread(request)?;
        let boundary = hook.boundary_in(request.json())?;
        let staged = match self.options_for(hook, boundary, request.json()) {
            Ok(options) => Occasion::Step.take(self.mailbox(), &options)?,
            Err(skip) => Staged::nothing(Outcome::Skipped(skip)),
        };
        let staged = place(hook, self.mailbox(), boundary, staged, request)?;
        let (removals, outcome) = (staged.removals, self.hold(staged));
        self.note_placed(request.json(), taken_out, removals);
        Ok(outcome)
    }

    /// As [`before`](Self::before).
    ///
    /// # Cancel safety
    ///
    /// The request has no new mail, and the mail is pending.
    pub async fn before_async(
        &mut self,
        hook: &dyn BoundaryHook,
        request: &mut Value,
    ) -> Result<Outcome> {
        if self.begins_wake(hook, request.json())? {
            return self.check_in(hook, request).map(|()| Outcome::NoMail);
        }
        let taken_out = self.take_out_unread(request)?;
        let boundary = hook.boundary_in(request.json())?;
        let staged = match self.options_for(hook, boundary, request.json()) {
            Ok(options) => Occasion::Step.take_async(self.mailbox(), options).await?,
            Err(skip) => Staged::nothing(Outcome::Skipped(skip)),
        };
        let staged = place(hook, self.mailbox(), boundary, staged, request)?;
        let (removals, outcome) = (staged.removals, self.hold(staged));
        self.note_placed(request.json(), taken_out, removals);
        Ok(outcome)
    }

    /// As [`sent`](Self::sent), and places again the blocks that are not whole and the images that
    /// are gone. Call it on the request as it goes out, after all that may shorten it.
    pub fn check(&mut self, hook: &dyn BoundaryHook, request: &mut Value) -> Result<()> {
        self.check_in(hook, request)
    }

    #[doc(hidden)]
    pub fn check_in(&mut self, hook: &dyn BoundaryHook, request: &mut dyn Document) -> Result<()> {
        self.edits.clear();
        let mut missing = self.repairs(hook, request.json());
        if missing.is_empty() {
            return Ok(());
        }
        let boundary = hook.boundary_in(request.json())?;
        match boundary {
            Boundary::Skip(_) => return Ok(()),
            Boundary::AfterTools => {}
            _ => (missing.iter_mut().filter(|block| block.site == Site::ToolResultAppendix))
                .for_each(|block| block.site = Site::PendingUser),
        }
        self.edits = hook.place_in(request.json(), boundary, &missing)?;
        request.apply(&self.edits)?;
        self.note_repaired(request.json());
        Ok(())
    }

    /// As [`end`](Self::end), and places the blocks of a wake.
    pub fn end_run(&mut self, hook: &dyn BoundaryHook, transcript: &mut Value) -> Result<Outcome> {
        let taken_out = self.take_out_unread(transcript)?;
        let boundary = hook.boundary(transcript)?.at_end_of_run();
        let staged = match options_at(hook, boundary, self.next_request(false)) {
            Ok(options) => Occasion::End.take(self.mailbox(), &options)?,
            Err(skip) => Staged::nothing(Outcome::Skipped(skip)),
        };
        let staged = place(hook, self.mailbox(), boundary, staged, transcript)?;
        let (removals, outcome) = (staged.removals, self.hold_ending(staged));
        self.note_placed(transcript.json(), taken_out, removals);
        Ok(outcome)
    }

    /// As [`before`](Self::before), for a runtime that builds each request from its own history,
    /// without our edits. Every earlier block of the [conversation](Self::conversation) is put back
    /// where it was, as [`PutBack`](crate::PutBack) describes. Do not keep the result.
    pub fn before_with_put_back(
        &mut self,
        hook: &dyn WireHook,
        request: &mut Value,
    ) -> Result<Outcome> {
        self.before_with_put_back_in(hook, request)
    }

    #[doc(hidden)]
    pub fn before_with_put_back_in(
        &mut self,
        hook: &dyn WireHook,
        request: &mut dyn Document,
    ) -> Result<Outcome> {
        if self.begins_wake(hook, request.json())? {
            return self.check_with_put_back_in(hook, request).map(|()| Outcome::NoMail);
        }
        let (boundary, options) = self.prepare_put_back(hook, request.json())?;
        let staged = put_back::plan(&self.record, hook, request.json(), boundary, options)?;
        self.apply_put_back(staged, request)
    }

    /// As [`before_with_put_back`](Self::before_with_put_back), for a request that is sent just as
    /// this leaves it, and so need not be searched for its blocks.
    #[doc(hidden)]
    pub fn before_sending_in(
        &mut self,
        hook: &dyn WireHook,
        request: &mut dyn Document,
    ) -> Result<Outcome> {
        let (boundary, options) = self.prepare_put_back(hook, request.json())?;
        let staged = put_back::plan(&self.record, hook, request.json(), boundary, options)?;
        request.apply(&staged.edits)?;
        Ok(self.hold(staged))
    }

    /// As [`before_with_put_back`](Self::before_with_put_back).
    ///
    /// # Cancel safety
    ///
    /// The request is untouched, and the mail is pending.
    pub async fn before_with_put_back_async(
        &mut self,
        hook: impl WireHook + 'static,
        request: &mut Value,
    ) -> Result<Outcome> {
        if self.begins_wake(&hook, request.json())? {
            let record = self.record.clone();
            let placements =
                self.mailbox().offload(move |_| Ok::<_, Error>(record.read().0)).await?;
            return self.put_back_and_check(&hook, request, &placements).map(|()| Outcome::NoMail);
        }
        let (boundary, options) = self.prepare_put_back(&hook, request.json())?;
        let (record, copy) = (self.record.clone(), request.clone());
        let plan = move |_: &_| put_back::plan(&record, &hook, copy.json(), boundary, options);
        let staged = self.mailbox().offload(plan).await?;
        self.apply_put_back(staged, request)
    }

    /// As [`check`](Self::check), and puts earlier blocks back too. It reads the mailbox.
    pub fn check_with_put_back(&mut self, hook: &dyn WireHook, request: &mut Value) -> Result<()> {
        self.check_with_put_back_in(hook, request)
    }

    #[doc(hidden)]
    pub fn check_with_put_back_in(
        &mut self,
        hook: &dyn WireHook,
        request: &mut dyn Document,
    ) -> Result<()> {
        self.put_back_and_check(hook, request, &self.record.read().0)
    }

    fn put_back_and_check(
        &mut self,
        hook: &dyn WireHook,
        request: &mut dyn Document,
        placements: &[Placement],
    ) -> Result<()> {
        let (record, mut blocks) = (self.record.clone(), self.blocks().to_vec());
        let (boundary, mut missing) =
            (put_back_boundary(hook, request.json())?, self.repairs(hook, request.json()));
        // Bare words that are missing must not be taken off a prompt that happens to end with them.
        blocks.retain(|block| !block.bare || missing.iter().all(|it| it.text != block.text));
        let cleaned = Cleaned::new(hook, self.mailbox(), request.json(), placements, &blocks)?;
        let mut layout = Layout::new(hook, cleaned.json(), placements, &blocks)?;
        let has_place = !matches!(boundary, Boundary::Skip(_));
        if let Some(loan) = self.loan_mut().filter(|_| has_place) {
            if loan.record.is_none() {
                hook.move_blocks(boundary, &mut loan.blocks);
                loan.record = layout.placements(&record, &loan.receipt, &loan.blocks);
            }
            hook.move_blocks(boundary, &mut missing);
            layout.add(&missing);
        }
        let edits = layout.edits()?;
        drop(layout);
        self.edits = cleaned.with(edits);
        request.apply(&self.edits)?;
        self.loan_mut()
            .filter(|_| has_place)
            .into_iter()
            .for_each(|loan| loan.placed_in(request.json()));
        Ok(())
    }

    /// Only puts earlier blocks back, for a side request that replays the conversation, such as one
    /// for a summary. It takes no mail, and is not reported.
    pub fn restore(&mut self, hook: &dyn WireHook, request: &mut Value) -> Result<()> {
        self.restore_in(hook, request)
    }

    #[doc(hidden)]
    pub fn restore_in(&mut self, hook: &dyn WireHook, request: &mut dyn Document) -> Result<()> {
        self.edits = put_back::restore(&self.record, hook, request.json())?;
        request.apply(&self.edits)
    }

    /// As [`restore`](Self::restore), from the blocks last known of, and so with no I/O.
    #[doc(hidden)]
    pub fn restore_last_known(
        &self,
        hook: &dyn WireHook,
        request: &mut dyn Document,
    ) -> Result<()> {
        let placements = self.record.copy();
        let edits = put_back::restore_from(&placements, self.mailbox(), hook, request.json())?;
        request.apply(&edits)
    }

    /// Drops the conversation's blocks to put back, once it is over for good.
    pub fn forget(&self) -> Result<()> {
        Ok(self.record.forget()?)
    }

    /// The edits that the last call made, for a caller that holds the request in another form too.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// Whether `request` is the one for a wake, whose blocks were taken at the end of the last turn.
    fn begins_wake(&mut self, hook: &dyn BoundaryHook, request: Json<'_>) -> Result<bool> {
        if self.waking().is_none() {
            return Ok(false);
        }
        let ends_with_answer = hook.boundary_in(request)? == Boundary::End;
        if let Some(loan) = self.loan_mut().filter(|it| it.edits.is_empty())
            && (ends_with_answer || hook.has_new_prompt(request))
        {
            loan.not_placed_in(request);
        }
        Ok(true)
    }

    /// Notes what is really being sent, and returns what to place again.
    fn repairs(&mut self, hook: &dyn BoundaryHook, request: Json<'_>) -> Vec<Block> {
        let cut = self.sent_in(request);
        self.loan_mut().filter(|_| hook.places_images()).map_or(cut, |loan| loan.repairs(request))
    }

    fn options_for(
        &mut self,
        hook: &dyn BoundaryHook,
        boundary: Boundary,
        request: Json<'_>,
    ) -> Result<TakeOptions, Skip> {
        let begins_run = boundary == Boundary::Prompt && !self.in_run;
        let options =
            self.next_request(begins_run).at_prompt(begins_run && hook.has_new_prompt(request));
        let options = if boundary == Boundary::End { options.needing_block() } else { options };
        options_at(hook, boundary, options)
    }

    fn prepare_put_back(
        &mut self,
        hook: &dyn WireHook,
        request: Json<'_>,
    ) -> Result<(Boundary, Result<TakeOptions, Skip>)> {
        let boundary = put_back_boundary(hook, request)?;
        Ok((boundary, self.options_for(hook, boundary, request)))
    }

    fn apply_put_back(&mut self, staged: Staged, request: &mut dyn Document) -> Result<Outcome> {
        request.apply(&staged.edits)?;
        let outcome = self.hold(staged);
        self.loan_mut().into_iter().for_each(|loan| loan.placed_in(request.json()));
        Ok(outcome)
    }

    fn take_out_unread(&mut self, transcript: &mut dyn Document) -> Result<Vec<Edit>> {
        self.give_up();
        let Request::Failed(Some(loan)) = &mut self.request else { return Ok(Vec::new()) };
        // A caller that did not keep the failed request may have an earlier block that reads the same.
        let missing = loan.missing_from(transcript.json());
        let is_there = missing.len() < loan.blocks.len() || loan.has_an_image_in(transcript.json());
        let placed = std::mem::take(&mut loan.edits);
        let words = loan.blocks.iter().find(|it| it.bare);
        let words = words.map(|it| BareWords { text: &it.text, are_there: !missing.contains(it) });
        if is_there { take_out(&placed, words, transcript) } else { Ok(Vec::new()) }
    }

    fn note_placed(&mut self, request: Json<'_>, mut earlier: Vec<Edit>, removals: usize) {
        earlier.extend(self.edits.drain(..removals));
        self.note_repaired(request);
        self.edits.splice(..0, earlier);
    }

    fn note_repaired(&mut self, request: Json<'_>) {
        if let Request::With(loan) = &mut self.request {
            loan.placed_in(request);
            loan.edits.extend_from_slice(&self.edits);
        }
    }
}

/// A request with no messages at all is a run that was started only for mail, on a server that
/// keeps the history.
fn put_back_boundary(hook: &dyn WireHook, request: Json<'_>) -> Result<Boundary> {
    let is_bare = Transcript::new(hook.format().dialect(), request)?.items.len() == 0;
    if is_bare { Ok(Boundary::End) } else { hook.boundary_in(request) }
}
