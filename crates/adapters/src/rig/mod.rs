//! For [rig](https://docs.rs/rig/0.44) 0.44's agents. Needs the feature `rig`.
//!
//! ```
//! use drift_guard_adapters::rig::MailHook;
//! use drift_guard_core::Mailbox;
//! use rig_agent::{Agent, AgentBuilder};
//!
//! fn with_mail(builder: AgentBuilder, mailbox: &Mailbox) -> Agent {
//!     builder.add_hook(MailHook::new(mailbox.clone())).build()
//! }
//! ```

mod messages;
mod parked;

use std::sync::{Arc, Mutex, PoisonError};

use drift_guard_core::{Leftover, Mailbox, Site, TakeOptions};
use rig_agent::agent::hook::{
    AgentHook, DispatchAction, DispatchEvent, HookContext, ModelTurnAction, ModelTurnFinished,
    OutcomeAction, OutcomeEvent, RunSettled, RunStart, RunStartAction, SettledOutcome,
};
use rig_agent::core::effect::EffectKind;
use rig_agent::core::message::{AssistantContent, CallId, ToolResultContent};
use rig_agent::tool::ToolOutput;
use serde_json::json;

pub use messages::Rig;

use crate::delivery::Occasion;
use crate::put_back::Journal;
use crate::{BoundaryHook, Error, Result, Staged};

/// A rig hook that delivers a mailbox's mail.
///
/// Mail joins the prompt, or a tool batch once its last call has returned, and stays in the history
/// that rig saves and returns. It is committed when the model has answered the request that holds
/// it. If the run fails or is dropped before that, it is pending again.
///
/// - Add this hook last. If a later one cuts the mail out of a result, the mail is not delivered.
/// - Give a subagent no hook, or one for a mailbox of its own.
/// - In rig's own history, mail that followed tools is a text part of a tool's result. The hook
///   moves the user's mail from there to the user's role in every request.
/// - Under `leftover = wake`, the extra turn counts toward `max_turns`. Under `return`, call
///   [`Mailbox::end_run`] after the run to get the mail.
#[derive(Clone, Debug)]
pub struct MailHook {
    mailbox: Mailbox,
    journal: Journal,
}

/// What the hook knows of one run. rig drops it with the run, which returns uncommitted mail.
#[derive(Default)]
struct Run {
    /// Tool calls of this turn that have not returned.
    calls_left: usize,
    last_call: Option<CallId>,
    /// Mail that is in the history, but in no request yet.
    placed: Option<Staged>,
    /// Mail in the request that is under way.
    sent: Option<Staged>,
}

fn with_run<T>(ctx: &HookContext, change: impl FnOnce(&mut Run) -> T) -> T {
    let pad = ctx.scratchpad();
    let run = pad.get().unwrap_or_else(|| pad.update(|new: &mut Arc<Mutex<Run>>| new.clone()));
    change(&mut run.lock().unwrap_or_else(PoisonError::into_inner))
}

impl MailHook {
    /// A hook for `mailbox`. Clones of it, and other hooks for the same mailbox, act alike.
    pub fn new(mailbox: Mailbox) -> Self {
        Self { journal: Journal::new(mailbox.clone(), parked::CONVERSATION.into()), mailbox }
    }

    /// Trouble with mail must not stop the agent.
    fn or_log<T>(&self, result: Result<T>, otherwise: T) -> T {
        result.unwrap_or_else(|error| {
            tracing::warn!(target: "drift_guard", mailbox = self.mailbox.name(), %error, "the rig hook goes on without mail");
            otherwise
        })
    }

    /// Called at every event that shows that the model answered, since rig reports no end of a
    /// turn in which it had to recover from an invalid tool call.
    async fn commit(&self, ctx: &HookContext) {
        if let Some(sent) = with_run(ctx, |run| run.sent.take()) {
            sent.finish_async().await;
        }
    }

    async fn join_prompt(&self, ctx: &HookContext, event: RunStart<'_>) -> Result<RunStartAction> {
        let mut transcript = json!([event.prompt]);
        let staged = Rig.stage_async(&self.mailbox, &mut transcript, TakeOptions::new()).await?;
        if !staged.outcome().is_placed() {
            return Ok(RunStartAction::Continue);
        }
        let prompt = serde_json::from_value(transcript[0].take()).map_err(Error::Json)?;
        with_run(ctx, |run| run.placed = Some(staged));
        Ok(RunStartAction::Rewrite(prompt))
    }

    async fn join_result(
        &self,
        ctx: &HookContext,
        event: OutcomeEvent<'_>,
        call: &CallId,
    ) -> Result<OutcomeAction> {
        let (is_boundary, is_last_result) = with_run(ctx, |run| {
            run.calls_left = run.calls_left.saturating_sub(1);
            (run.calls_left == 0 && run.placed.is_none(), run.last_call.as_ref() == Some(call))
        });
        let Some(result) = event.tool_result().filter(|_| is_boundary) else {
            return Ok(OutcomeAction::Proceed);
        };
        let mut staged = Occasion::Step.take_async(&self.mailbox, TakeOptions::new()).await?;
        let Some(batch) = &staged.batch else { return Ok(OutcomeAction::Proceed) };

        let (receipt, mut parts) =
            (batch.receipt().to_string(), result.output().as_content().to_vec());
        let mut to_move = Vec::new();
        for block in batch.blocks() {
            if block.site != Site::ToolResultAppendix || !is_last_result {
                to_move.push(parked::placement(&receipt, call, &block));
            }
            parts.push(ToolResultContent::text(block.text));
        }
        staged.record = Some((self.journal.clone(), to_move));
        let output =
            ToolOutput::content(parts).map_err(|why| Error::malformed("", why.to_string()))?;
        with_run(ctx, |run| run.placed = Some(staged));
        Ok(OutcomeAction::rewrite_tool_output(&event, output))
    }

    async fn send(&self, ctx: &HookContext, event: DispatchEvent<'_>) -> Result<DispatchAction> {
        let EffectKind::Completion { request, stream } = event.kind else {
            return Ok(DispatchAction::Proceed);
        };
        self.commit(ctx).await;
        let mut staged = with_run(ctx, |run| run.placed.take());
        let is_whole = |block: &_| parked::is_in_new_part(block, &request.chat_history);
        if staged.take_if(|staged| !staged.blocks_mut().iter().all(is_whole)).is_some() {
            tracing::warn!(target: "drift_guard", mailbox = self.mailbox.name(), "another hook removed mail from the request, so it is pending again; add MailHook last");
        }
        // While the store is down, the journal answers from its copy.
        let journal = self.journal.clone();
        let mut recorded = self.mailbox.offload(move |_| Ok::<_, Error>(journal.read().0)).await?;
        if let Some(Staged { record: Some((_, new)), .. }) = &staged {
            recorded.extend_from_slice(new);
        }
        with_run(ctx, |run| run.sent = staged);
        if recorded.is_empty() {
            return Ok(DispatchAction::Proceed);
        }
        let mut request = request.clone();
        for message in &mut request.chat_history {
            parked::move_to_sites(message, &recorded)?;
        }
        Ok(DispatchAction::Patch(EffectKind::Completion { request, stream: *stream }))
    }

    async fn end_run(&self, ctx: &HookContext) -> Result<ModelTurnAction> {
        let status = self.mailbox.offload(|mailbox| mailbox.status()).await?;
        if status.policy.leftover == Leftover::Return {
            // A hook has no way to hand mail to the caller, so it must not take it.
            return Ok(ModelTurnAction::Continue);
        }
        let staged = Occasion::End.take_async(&self.mailbox, TakeOptions::new()).await?;
        let Some(batch) = &staged.batch else { return Ok(ModelTurnAction::Continue) };
        let texts: Vec<String> = batch.blocks().into_iter().map(|block| block.text).collect();
        with_run(ctx, |run| run.placed = Some(staged));
        Ok(ModelTurnAction::retry_with_feedback(texts.join("\n")))
    }
}

/// # Cancel safety
///
/// Dropping a run at any point returns the mail that no model has answered.
impl AgentHook for MailHook {
    async fn on_run_start(&self, ctx: &HookContext, event: RunStart<'_>) -> RunStartAction {
        self.or_log(self.join_prompt(ctx, event).await, RunStartAction::Continue)
    }

    async fn on_dispatch(&self, ctx: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        self.or_log(self.send(ctx, event).await, DispatchAction::Proceed)
    }

    async fn on_outcome(&self, ctx: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        if event.completion().is_some() || event.call_id.is_some() {
            self.commit(ctx).await;
        }
        let Some(call) = event.call_id else { return OutcomeAction::Proceed };
        self.or_log(self.join_result(ctx, event, call).await, OutcomeAction::Proceed)
    }

    async fn on_model_turn_finished(
        &self,
        ctx: &HookContext,
        event: ModelTurnFinished<'_>,
    ) -> ModelTurnAction {
        let calls = event.content.iter().filter_map(|part| match part {
            AssistantContent::ToolCall(call) => Some(call),
            _ => None,
        });
        let Some(last) = calls.clone().next_back() else {
            return self.or_log(self.end_run(ctx).await, ModelTurnAction::Continue);
        };
        // rig answers a call with malformed arguments itself, and reports no outcome for it.
        let to_run = calls.filter(|call| call.function.invalid_arguments.is_none()).count();
        with_run(ctx, |run| (run.calls_left, run.last_call) = (to_run, Some(last.id.clone())));
        ModelTurnAction::Continue
    }

    async fn on_run_settled(&self, ctx: &HookContext, event: RunSettled<'_>) {
        if matches!(event.outcome, SettledOutcome::Response(_)) {
            self.commit(ctx).await;
        }
        // A stream that has ended may be kept for long; its mail need not wait for that.
        drop(with_run(ctx, std::mem::take));
    }
}
