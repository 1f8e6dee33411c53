//! The trait behind every adapter.

use std::fmt::Debug;

use async_trait::async_trait;
use drift_guard_core::{Block, Mailbox, TakeOptions};
use serde_json::Value;

use crate::json::{Document, Json};
use crate::staged::Occasion;
use crate::{Edit, Error, Outcome, Result, Skip, Staged, look_alikes};

/// Tool results, each with its pointer.
pub(crate) type Outputs<'a> = Option<Vec<(String, Json<'a>)>>;

/// Where a transcript stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// Every call of a tool batch has its result, and the model has not seen them. A block may
    /// have any site.
    AfterTools,
    /// A request is about to go out with no new tool result that can hold text: usually the prompt
    /// that starts a run. No block has the site `tool_result_appendix`.
    Prompt,
    /// The model has answered. Blocks come only from a wake, and must make a new turn.
    End,
    /// No place for mail.
    Skip(Skip),
}

impl Boundary {
    /// A wake has no tool result to join, even if the run ended on one.
    pub(crate) fn at_end_of_run(self) -> Self {
        if self == Self::AfterTools { Self::Prompt } else { self }
    }
}

/// An adapter: what drift-guard needs to know about one shape of transcript.
///
/// # Using one
///
/// Give it to a [`Delivery`](crate::Delivery), which waits for the model's answer before it counts
/// mail as delivered.
///
/// The provided methods here are for a caller that cannot report that answer. They count mail as
/// delivered once it is *handed over*, so a request that is then never answered loses it.
/// Call [`deliver`](Self::deliver) before each model call, and [`end_run`](Self::end_run) once the
/// model's answer is in the transcript. Keep the transcript that they edit: the mail has to be in
/// every later request. If the transcript must first be saved or written somewhere, call
/// [`stage`](Self::stage) instead, and commit afterwards. In async code use the `*_async` twins,
/// since a shared mailbox does I/O.
///
/// With no mail, at no boundary, or with the store down, these calls leave the transcript alone and
/// say why in their [`Outcome`]. After an error too it is as it was, and the mail is still pending.
///
/// # Writing one
///
/// Implement [`name`](Self::name), [`boundary`](Self::boundary) and [`place`](Self::place), and
/// perhaps [`options`](Self::options). They only read, and should read only the transcript's tail.
///
/// ```
/// use drift_guard_adapters::{Boundary, BoundaryHook, Edit, Error, Result, Skip};
/// use drift_guard_core::{Block, Mailbox, Message};
/// use serde_json::{Value, json};
///
/// /// A transcript that is a list of lines.
/// #[derive(Debug)]
/// struct Lines;
///
/// impl BoundaryHook for Lines {
///     fn name(&self) -> &str {
///         "lines"
///     }
///
///     fn boundary(&self, transcript: &Value) -> Result<Boundary> {
///         let lines = transcript.as_array().ok_or(Error::malformed("", "expected a list"))?;
///         Ok(match lines.last().and_then(Value::as_str) {
///             Some(line) if line.starts_with("result:") => Boundary::AfterTools,
///             Some(line) if line.starts_with("user:") => Boundary::Prompt,
///             Some(line) if line.starts_with("answer:") => Boundary::End,
///             _ => Boundary::Skip(Skip::MidBatch),
///         })
///     }
///
///     fn place(&self, transcript: &Value, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
///         let end = transcript.as_array().map_or(0, Vec::len);
///         let lines = blocks.iter().map(|block| json!(format!("user: {}", block.text)));
///         let insert = |(index, value)| Edit::Insert { pointer: "".into(), index, value };
///         Ok((end..).zip(lines).map(insert).collect())
///     }
/// }
///
/// let (mailbox, mut transcript) = (Mailbox::default(), json!(["call: ls", "result: a.txt"]));
/// mailbox.send(Message::new("pm", "skip a.txt"))?;
/// assert!(Lines.deliver(&mailbox, &mut transcript)?.is_placed());
/// # Ok::<(), Error>(())
/// ```
///
/// The mistakes to avoid, all of which the `conformance` suite catches: calling it a boundary while
/// a tool call has no result; leaving out a block, which is then lost, since the whole batch is
/// committed; editing what the model has seen; and replacing a result instead of adding to it.
///
/// Where a runtime sends an event and wants an answer, as a coding agent's hook does, the event is
/// the transcript, and `place` [sets](Edit::Set) the whole of it to the answer.
#[async_trait]
pub trait BoundaryHook: Debug + Send + Sync {
    /// The name by which it is chosen.
    fn name(&self) -> &str;

    /// Where `transcript` stands, or an error if it has another shape than this adapter reads.
    fn boundary(&self, transcript: &Value) -> Result<Boundary>;

    /// Adds what the runtime demands to the caller's options: a size cap, a wording, its only site.
    fn options(&self, _boundary: Boundary, options: TakeOptions) -> TakeOptions {
        options
    }

    /// The edits that put every one of `blocks`, in order, into `transcript`. There is at least one
    /// block, and `boundary` is what [`boundary`](Self::boundary) said, never a skip.
    fn place(&self, transcript: &Value, boundary: Boundary, blocks: &[Block]) -> Result<Vec<Edit>>;

    /// Whether [`place`](Self::place) puts each of a block's [images](Block::images) in the
    /// transcript, as a part that follows a part with its [label](crate::wire::image_label) under
    /// `"text"`. If a runtime then strips them, [`check`](crate::Delivery::check) calls `place` with
    /// blocks that have those images and an empty text.
    fn places_images(&self) -> bool {
        false
    }

    /// At a [`Boundary::Prompt`]: whether the user has spoken, so that hops count from 1 again.
    #[doc(hidden)]
    fn has_new_prompt(&self, _transcript: Json<'_>) -> bool {
        true
    }

    /// The tool output that the model has yet to see. `None` if this adapter cannot edit it.
    #[doc(hidden)]
    fn new_tool_output<'a>(&self, _transcript: Json<'a>) -> Result<Outputs<'a>> {
        Ok(None)
    }

    /// As [`boundary`](Self::boundary), for an adapter that can read a text where it lies.
    #[doc(hidden)]
    fn boundary_in(&self, transcript: Json<'_>) -> Result<Boundary> {
        self.boundary(&transcript.to_value())
    }

    /// As [`place`](Self::place), likewise.
    #[doc(hidden)]
    fn place_in(&self, transcript: Json<'_>, at: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        self.place(&transcript.to_value(), at, blocks)
    }

    /// Places pending mail and commits it.
    fn deliver(&self, mailbox: &Mailbox, transcript: &mut Value) -> Result<Outcome> {
        Ok(self.stage(mailbox, transcript, TakeOptions::new())?.finish())
    }

    /// Places pending mail, and leaves the commit to the caller. `options` can override the site.
    fn stage(
        &self,
        mailbox: &Mailbox,
        transcript: &mut Value,
        options: TakeOptions,
    ) -> Result<Staged> {
        stage(self, Occasion::Step, mailbox, transcript, options)
    }

    /// Applies the policy's `leftover` setting: the outcome is [`Held`](Outcome::Held),
    /// [`Returned`](Outcome::Returned), or for a wake [`Placed`](Outcome::Placed) and committed.
    fn end_run(&self, mailbox: &Mailbox, transcript: &mut Value) -> Result<Outcome> {
        Ok(self.stage_end(mailbox, transcript, TakeOptions::new())?.finish())
    }

    /// As [`end_run`](Self::end_run), and leaves the commit of a wake to the caller.
    ///
    /// [`Returned`](Outcome::Returned) mail has left the mailbox already, commit or no commit: read
    /// the outcome before anything that can fail.
    fn stage_end(
        &self,
        mailbox: &Mailbox,
        transcript: &mut Value,
        options: TakeOptions,
    ) -> Result<Staged> {
        stage(self, Occasion::End, mailbox, transcript, options)
    }

    /// As [`deliver`](Self::deliver).
    ///
    /// # Cancel safety
    ///
    /// Either the transcript is untouched and the mail is pending, or the mail is in the transcript
    /// and its commit goes through. So keep the transcript of a cancelled call.
    async fn deliver_async(&self, mailbox: &Mailbox, transcript: &mut Value) -> Result<Outcome> {
        Ok(self.stage_async(mailbox, transcript, TakeOptions::new()).await?.finish_async().await)
    }

    /// As [`stage`](Self::stage).
    ///
    /// # Cancel safety
    ///
    /// The transcript is untouched and the mail is pending.
    async fn stage_async(
        &self,
        mailbox: &Mailbox,
        transcript: &mut Value,
        options: TakeOptions,
    ) -> Result<Staged> {
        stage_async(self, Occasion::Step, mailbox, transcript, options).await
    }

    /// As [`end_run`](Self::end_run).
    ///
    /// # Cancel safety
    ///
    /// As [`deliver_async`](Self::deliver_async). Mail that was being returned is pending again.
    async fn end_run_async(&self, mailbox: &Mailbox, transcript: &mut Value) -> Result<Outcome> {
        let options = TakeOptions::new();
        let staged = stage_async(self, Occasion::End, mailbox, transcript, options);
        Ok(staged.await?.finish_async().await)
    }
}

/// The options for a take at `boundary`, or why there is to be none.
pub(crate) fn options_at(
    hook: &(impl BoundaryHook + ?Sized),
    boundary: Boundary,
    options: TakeOptions,
) -> Result<TakeOptions, Skip> {
    match boundary {
        Boundary::Skip(skip) => Err(skip),
        Boundary::AfterTools => Ok(hook.options(boundary, options)),
        _ => Ok(hook.options(boundary, options.without_tool_result())),
    }
}

/// Where `transcript` stands for a call that hands mail over, and adds no turn in mid-run.
pub(crate) fn boundary_for(
    hook: &(impl BoundaryHook + ?Sized),
    occasion: Occasion,
    transcript: Json<'_>,
) -> Result<Boundary> {
    Ok(match (occasion, hook.boundary_in(transcript)?) {
        (Occasion::Step, Boundary::End) => Boundary::Skip(Skip::ModelSpokeLast),
        (Occasion::Step, boundary) => boundary,
        (Occasion::End, boundary) => boundary.at_end_of_run(),
    })
}

/// As [`options_at`], for a call that hands mail over and so has only the transcript to go by.
pub(crate) fn hand_over_options(
    hook: &(impl BoundaryHook + ?Sized),
    occasion: Occasion,
    boundary: Boundary,
    transcript: Json<'_>,
    options: TakeOptions,
) -> Result<TakeOptions, Skip> {
    let is_prompt = occasion == Occasion::Step && boundary == Boundary::Prompt;
    options_at(hook, boundary, options.at_prompt(is_prompt && hook.has_new_prompt(transcript)))
}

pub(crate) fn stage(
    hook: &(impl BoundaryHook + ?Sized),
    occasion: Occasion,
    mailbox: &Mailbox,
    transcript: &mut dyn Document,
    options: TakeOptions,
) -> Result<Staged> {
    let boundary = boundary_for(hook, occasion, transcript.json())?;
    match hand_over_options(hook, occasion, boundary, transcript.json(), options) {
        Ok(options) => {
            place(hook, mailbox, boundary, occasion.take(mailbox, &options)?, transcript)
        }
        Err(skip) => Ok(Staged::nothing(Outcome::Skipped(skip))),
    }
}

async fn stage_async(
    hook: &(impl BoundaryHook + ?Sized),
    occasion: Occasion,
    mailbox: &Mailbox,
    transcript: &mut Value,
    options: TakeOptions,
) -> Result<Staged> {
    let boundary = boundary_for(hook, occasion, transcript.json())?;
    match hand_over_options(hook, occasion, boundary, transcript.json(), options) {
        Ok(options) => {
            place(hook, mailbox, boundary, occasion.take_async(mailbox, options).await?, transcript)
        }
        Err(skip) => Ok(Staged::nothing(Outcome::Skipped(skip))),
    }
}

/// Removes look-alikes from a transcript that its caller keeps, whose earlier results the model has seen as they are.
/// `fresh` are the blocks that were just taken for it. Returns the edits that it made.
#[inline]
pub(crate) fn clean_new_results(
    hook: &(impl BoundaryHook + ?Sized),
    mailbox: &Mailbox,
    transcript: &mut dyn Document,
    fresh: &[Block],
) -> Result<Vec<Edit>> {
    if !mailbox.removes_look_alikes() {
        return Ok(Vec::new());
    }
    let Some(outputs) = hook.new_tool_output(transcript.json())? else {
        let why = format!("the {} adapter cannot edit a tool's output", hook.name());
        mailbox.warn_of_unsearched_output(&why);
        return Ok(Vec::new());
    };
    let (edits, removed) = look_alikes::from_outputs(mailbox, outputs, fresh);
    transcript.apply(&edits)?;
    look_alikes::report(mailbox, &removed);
    Ok(edits)
}

/// Puts the blocks of `staged` into `transcript`, after removing its look-alikes.
pub(crate) fn place(
    hook: &(impl BoundaryHook + ?Sized),
    mailbox: &Mailbox,
    boundary: Boundary,
    mut staged: Staged,
    transcript: &mut dyn Document,
) -> Result<Staged> {
    if !matches!(staged.outcome, Outcome::Skipped(_)) {
        staged.edits = clean_new_results(hook, mailbox, transcript, staged.outcome.blocks())?;
        staged.removals = staged.edits.len();
    }
    if let Outcome::Placed { blocks, .. } = &staged.outcome {
        let edits = hook.place_in(transcript.json(), boundary, blocks)?;
        if edits.is_empty() {
            let problem = format!("the {} adapter found no place for the mail", hook.name());
            return Err(Error::malformed("", problem));
        }
        transcript.apply(&edits)?;
        staged.edits.extend(edits);
    }
    Ok(staged)
}
