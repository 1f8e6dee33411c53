//! The hook, which reports the moments of a run to its life cycle.

use std::sync::Arc;

use drift_guard_core::{Mailbox, Site, TakeOptions};
use rig_agent::agent::hook::{
    AgentHook, CompletionCallAction, CompletionCallEvent, DispatchAction, DispatchEvent,
    HookContext, ModelTurnAction, ModelTurnFinished, OutcomeAction, OutcomeEvent, RunSettled,
    RunStart, RunStartAction, SettledOutcome,
};
use rig_agent::core::effect::EffectKind;
use rig_agent::core::message::{AssistantContent, CallId, Message, ToolResultContent};
use rig_agent::tool::ToolOutput;
use serde_json::json;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::messages::Rig;
use super::parked;
use crate::record::{NewPlacements, Record};
use crate::{At, Delivery, Error, Failure, Result};

/// A rig hook that delivers a mailbox's mail.
///
/// Mail joins the prompt, or a tool batch once its last call has returned, and stays in the history
/// that rig saves and returns. It is committed when the model has answered the request that holds
/// it. If the run fails or is dropped before that, it is pending again.
///
/// - Add this hook last. Mail that an earlier hook cuts out of a request is then placed again at
///   once. Mail that a later one cuts out is not delivered, and waits for the next boundary.
/// - A run that stops at `max_turns`, or by a hook, may hand back a history with mail that no model
///   has read. That mail comes again, marked as a possible repeat.
/// - Give a subagent no hook, or one for a mailbox of its own.
/// - In rig's own history, mail that followed tools is a text part of a tool's result. The hook
///   moves the user's mail from there to the user's role in every request, and adds the images.
/// - Under `leftover = wake`, the extra turn counts toward `max_turns`. Under `return`, call
///   [`Mailbox::end_run`] after the run to get the mail.
#[derive(Clone, Debug)]
pub struct MailHook {
    record: Record,
}

/// What the hook knows of one run. rig drops it with the run, which returns unanswered mail.
struct Run {
    delivery: Delivery,
    /// Tool calls of this turn that have not returned.
    calls_left: usize,
    last_call: Option<CallId>,
    /// Whether a request is under way. Before that, new mail is only in the history.
    is_sending: bool,
    /// Whether the new blocks reached rig's history. If not, later requests would lack them.
    history_has_the_mail: bool,
}

impl Run {
    /// Called at every event that shows that the model answered, since rig reports no end of a turn
    /// in which it had to recover from an invalid tool call.
    fn answered(&mut self) {
        if std::mem::take(&mut self.is_sending) {
            self.delivery.answered();
        }
    }

    /// A later hook may have changed the request. Mail that it cut out has to come again, and since
    /// the history still has it, with the mark of a repeat.
    fn note_what_was_sent(&mut self, history: &[Message]) {
        let ending = json!(history[last_turn(history)..]);
        if self.history_has_the_mail && !self.delivery.sent(&ending).is_empty() {
            self.delivery.failed(Failure::InDoubt);
            self.is_sending = false;
        }
    }
}

impl MailHook {
    /// A hook for `mailbox`. Clones of it, and other hooks for the same mailbox, act alike.
    pub fn new(mailbox: Mailbox) -> Self {
        Self { record: Record::new(mailbox, parked::CONVERSATION.into()) }
    }

    async fn run(&self, ctx: &HookContext) -> OwnedMutexGuard<Run> {
        let start = || {
            // A hook has no way to hand mail to the caller.
            let options = TakeOptions::new().without_return();
            // Mail is parked in a tool's result, and stays there if its record is lost.
            let options = options.without_bare_words();
            let delivery = Delivery::new(self.record.mailbox.clone()).options(options);
            Arc::new(Mutex::new(Run {
                delivery,
                calls_left: 0,
                last_call: None,
                is_sending: false,
                history_has_the_mail: false,
            }))
        };
        let run =
            ctx.scratchpad().update(|run: &mut Option<_>| run.get_or_insert_with(start).clone());
        run.lock_owned().await
    }

    /// Trouble with mail must not stop the agent.
    fn or_log<T>(&self, result: Result<T>, otherwise: T) -> T {
        result.unwrap_or_else(|error| {
            tracing::warn!(target: "drift_guard", mailbox = self.record.mailbox.name(), %error, "the rig hook goes on without mail");
            otherwise
        })
    }

    async fn join_prompt(&self, run: &mut Run, event: RunStart<'_>) -> Result<RunStartAction> {
        let mut transcript = json!([event.prompt]);
        if !run.delivery.before_async(&Rig, &mut transcript).await?.is_placed() {
            return Ok(RunStartAction::Continue);
        }
        serde_json::from_value(transcript[0].take())
            .map(RunStartAction::Rewrite)
            .map_err(Error::Json)
    }

    async fn join_result(
        &self,
        run: &mut Run,
        event: OutcomeEvent<'_>,
        call: &CallId,
    ) -> Result<OutcomeAction> {
        run.calls_left = run.calls_left.saturating_sub(1);
        let is_boundary = run.calls_left == 0 && run.delivery.receipt().is_none();
        let Some(result) = event.tool_result() else { return Ok(OutcomeAction::Proceed) };
        let cleaned = without_look_alikes(&run.delivery, result.output().as_content())?;
        let has_mail = is_boundary && run.delivery.take_async(At::Tools).await?.is_placed();
        let rewrite = |parts| {
            let output =
                ToolOutput::content(parts).map_err(|why| Error::malformed("", why.to_string()))?;
            Ok(OutcomeAction::rewrite_tool_output(&event, output))
        };
        let Some(receipt) = run.delivery.receipt().filter(|_| has_mail) else {
            return cleaned.map_or(Ok(OutcomeAction::Proceed), rewrite);
        };

        let mut parts = cleaned.unwrap_or_else(|| result.output().as_content().to_vec());
        let mut placements = Vec::new();
        for block in run.delivery.blocks() {
            let is_at_its_site =
                block.site == Site::ToolResultAppendix && run.last_call.as_ref() == Some(call);
            if !is_at_its_site || !block.images.is_empty() {
                placements.push(parked::placement(&receipt.to_string(), call, block));
            }
            parts.push(ToolResultContent::text(block.text.clone()));
        }
        run.delivery.record_on_answer(NewPlacements { record: self.record.clone(), placements });
        rewrite(parts)
    }

    async fn send(&self, run: &mut Run, event: DispatchEvent<'_>) -> Result<DispatchAction> {
        let EffectKind::Completion { request, stream } = event.kind else {
            return Ok(DispatchAction::Proceed);
        };
        run.answered();
        run.is_sending = true;
        // While the store is down, the record answers from its copy.
        let record = self.record.clone();
        let read = move |_: &Mailbox| Ok::<_, Error>(record.read().0);
        let mut recorded = self.record.mailbox.offload(read).await?;
        recorded.extend_from_slice(run.delivery.new_placements());
        if recorded.is_empty() && run.delivery.blocks().is_empty() {
            return Ok(DispatchAction::Proceed);
        }
        let mut request = request.clone();
        for message in &mut request.chat_history {
            parked::move_to_sites(message, &recorded)?;
        }
        let start = last_turn(&request.chat_history);
        let mut ending = json!(request.chat_history[start..]);
        if run.history_has_the_mail {
            // Another hook may have shortened this one request.
            run.delivery.check(&Rig, &mut ending)?;
            let ending: Vec<Message> = serde_json::from_value(ending).map_err(Error::Json)?;
            request.chat_history.splice(start.., ending);
        } else if !run.delivery.sent(&ending).is_empty() {
            tracing::warn!(target: "drift_guard", mailbox = self.record.mailbox.name(), "another hook removed mail from the history, so it is pending again; add MailHook last");
        }
        Ok(DispatchAction::Patch(EffectKind::Completion { request, stream: *stream }))
    }

    async fn end_run(&self, run: &mut Run) -> Result<ModelTurnAction> {
        let outcome = run.delivery.end_async().await?;
        let texts: Vec<&str> = outcome.blocks().iter().map(|block| block.text.as_str()).collect();
        let Some(receipt) = run.delivery.receipt().filter(|_| !texts.is_empty()) else {
            return Ok(ModelTurnAction::Continue);
        };
        let text = texts.join("\n");
        let placements =
            Vec::from_iter(parked::wake(&receipt.to_string(), &text, outcome.blocks()));
        run.delivery.record_on_answer(NewPlacements { record: self.record.clone(), placements });
        Ok(ModelTurnAction::retry_with_feedback(text))
    }
}

/// `None` if nothing was removed.
fn without_look_alikes(
    delivery: &Delivery,
    parts: &[ToolResultContent],
) -> Result<Option<Vec<ToolResultContent>>> {
    if !delivery.mailbox().removes_look_alikes() {
        return Ok(None);
    }
    let mut text = serde_json::to_string(parts).map_err(Error::Json)?;
    let has_any = delivery.remove_look_alikes(&mut text) > 0;
    has_any.then(|| serde_json::from_str(&text).map_err(Error::Json)).transpose()
}

/// Where the model's last turn stands, or 0.
fn last_turn(history: &[Message]) -> usize {
    history.iter().rposition(|message| matches!(message, Message::Assistant(_))).unwrap_or(0)
}

/// rig shows a hook a failed model call only as the text of the run's error, such as
/// "ProviderResponseError: status 400 Bad Request: ...".
fn failure_of(error: &str) -> Failure {
    let with_status = || {
        let (kind, rest) = error.split_once(": status ")?;
        let (status, body) = rest.split_once(": ")?;
        let status = status.split(' ').next()?.parse().ok()?;
        matches!(kind, "ProviderResponseError" | "invalid authentication")
            .then(|| Failure::of_status(status, body))
    };
    with_status().unwrap_or(Failure::InDoubt)
}

/// # Cancel safety
///
/// Dropping a run at any point returns the mail that no model has answered.
impl AgentHook for MailHook {
    async fn on_run_start(&self, ctx: &HookContext, event: RunStart<'_>) -> RunStartAction {
        let action = self.join_prompt(&mut *self.run(ctx).await, event).await;
        self.or_log(action, RunStartAction::Continue)
    }

    async fn on_completion_call(
        &self,
        ctx: &HookContext,
        event: CompletionCallEvent<'_>,
    ) -> CompletionCallAction {
        let run = &mut *self.run(ctx).await;
        run.answered();
        run.history_has_the_mail =
            !run.delivery.blocks().is_empty() && run.delivery.sent(&json!(event.prompt)).is_empty();
        CompletionCallAction::Continue
    }

    async fn on_dispatch(&self, ctx: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        self.or_log(self.send(&mut *self.run(ctx).await, event).await, DispatchAction::Proceed)
    }

    async fn on_outcome(&self, ctx: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        let run = &mut *self.run(ctx).await;
        if let EffectKind::Completion { request, .. } = event.kind {
            run.note_what_was_sent(&request.chat_history);
        }
        if event.completion().is_some() || event.call_id.is_some() {
            run.answered();
        }
        let Some(call) = event.call_id else { return OutcomeAction::Proceed };
        self.or_log(self.join_result(run, event, call).await, OutcomeAction::Proceed)
    }

    async fn on_model_turn_finished(
        &self,
        ctx: &HookContext,
        event: ModelTurnFinished<'_>,
    ) -> ModelTurnAction {
        let run = &mut *self.run(ctx).await;
        run.answered();
        let calls = event.content.iter().filter_map(|part| match part {
            AssistantContent::ToolCall(call) => Some(call),
            _ => None,
        });
        let Some(last) = calls.clone().next_back() else {
            return self.or_log(self.end_run(run).await, ModelTurnAction::Continue);
        };
        // rig answers a call with malformed arguments itself, and reports no outcome for it.
        run.calls_left = calls.filter(|call| call.function.invalid_arguments.is_none()).count();
        run.last_call = Some(last.id.clone());
        ModelTurnAction::Continue
    }

    async fn on_run_settled(&self, ctx: &HookContext, event: RunSettled<'_>) {
        let run = &mut *self.run(ctx).await;
        match event.outcome {
            SettledOutcome::Response(_) => run.answered(),
            SettledOutcome::Error(error) if run.is_sending => {
                run.delivery.failed(failure_of(error));
            }
            SettledOutcome::Error(_) => {}
        }
        // Mail that was never sent is in the history that rig hands back at a limit or a stop, and
        // the caller may go on from there. So this marks it as a possible repeat.
        run.delivery.stop();
    }
}
