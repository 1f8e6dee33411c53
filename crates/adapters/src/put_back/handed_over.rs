//! Put-back for a caller that sends the request itself.

use drift_guard_core::{Mailbox, TakeOptions};
use serde_json::Value;

use super::plan::{plan, restore};
use super::wire_hook::WireHook;
use crate::boundary_hook::{boundary_for, hand_over_options};
use crate::json::Document;
use crate::record::Record;
use crate::staged::Occasion;
use crate::wire::Format;
use crate::{Edit, Outcome, Result, Staged, edit};

/// Delivers mail in a runtime that lets a hook edit each outgoing request, but builds the next one
/// from its own history, without the edit.
///
/// Here mail is delivered once it is committed. To have that wait for the model's answer, use
/// [`Delivery::before_with_put_back`](crate::Delivery::before_with_put_back).
///
/// Each call puts every earlier block back where it was, byte for byte, and then places new mail.
/// The record of blocks is in the mailbox, written in the same transaction as the commit, so on a
/// shared store it survives a restart. It holds a conversation's newest `history` blocks, up to 1 MiB.
///
/// A block's place is found by what the model read there, so it survives a new system prompt, a
/// retry, a reloaded session, and call ids that repeat or are missing. If compaction has removed
/// that place, or left it impossible to tell from another, the block is left out. A request that
/// holds a block already does not get it again. Unlike a [`BoundaryHook`](crate::BoundaryHook), this reads the whole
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
    record: Record,
    format: Option<Format>,
    hook_for: fn(Format) -> Box<dyn WireHook>,
}

impl PutBack {
    /// For one conversation. A new conversation needs a new name, or a [`forget`](Self::forget).
    ///
    /// Keep this, or a clone, between requests: while the store is down it puts back the blocks
    /// that it last knew of.
    pub fn new(mailbox: Mailbox, conversation: impl Into<String>) -> Self {
        let record = Record::new(mailbox, conversation.into());
        Self { record, format: None, hook_for: |format| Box::new(format) }
    }

    /// Names the requests' format, which is otherwise [detected](Format::detect).
    #[must_use]
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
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
        if !self.record.mailbox.is_shared() {
            return self.stage(request, options);
        }
        let (this, copy) = (self.clone(), request.clone());
        let staged = self.record.mailbox.offload(move |_| this.plan(&copy, options)).await?;
        edit::apply(&staged.edits, request)?;
        Ok(staged)
    }

    /// Only puts earlier blocks back, and changes nothing in the mailbox: for a side request that
    /// replays the conversation. Returns the edits that it made.
    pub fn restore(&self, request: &mut Value) -> Result<Vec<Edit>> {
        let edits = restore(&self.record, &*self.hook(request)?, request.json())?;
        edit::apply(&edits, request)?;
        Ok(edits)
    }

    /// Drops the conversation's record, once it is over for good.
    pub fn forget(&self) -> Result<()> {
        Ok(self.record.forget()?)
    }

    /// Words and places new mail as the adapter that `hook_for` gives for each format.
    pub(crate) fn with_hook(mut self, hook_for: fn(Format) -> Box<dyn WireHook>) -> Self {
        self.hook_for = hook_for;
        self
    }

    fn hook(&self, request: &Value) -> Result<Box<dyn WireHook>> {
        self.format.map_or_else(|| Format::detect(request), Ok).map(self.hook_for)
    }

    fn plan(&self, request: &Value, options: TakeOptions) -> Result<Staged> {
        let hook = &*self.hook(request)?;
        let boundary = boundary_for(hook, Occasion::Step, request.json())?;
        let options = hand_over_options(hook, Occasion::Step, boundary, request.json(), options);
        plan(&self.record, hook, request.json(), boundary, options)
    }
}
