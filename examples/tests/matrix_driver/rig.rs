//! A rig agent with the hook.

use std::sync::OnceLock;

use drift_guard_adapters::rig::MailHook;
use drift_guard_core::Mailbox;
use futures_util::TryStreamExt;
use rig_agent::AgentBuilder;
use rig_agent::agent::hook::{
    AgentHook, DispatchAction, DispatchEvent, HookContext, OutcomeAction, OutcomeEvent,
};
use rig_agent::agent::{MultiTurnStreamItem, OutputMode};
use rig_agent::completion::PromptError;
use rig_agent::tool::{Tool, ToolContext};
use rig_core::effect::EffectKind;
use rig_core::message::{Message, ToolResultContent, UserContent};
use rig_core::providers::openai::{OpenAI, OpenAIConfig};
use serde_json::{Value, json};

use crate::{Case, Result};

static CLIENT: OnceLock<OpenAI> = OnceLock::new();

pub async fn run(case: &Case, mailbox: &Mailbox, prompt: &str) -> Result {
    // The fault is for the first run; the later ones are plain.
    let mut history: Vec<Message> = case.load()?;
    let fault = if history.is_empty() { case.fault.as_str() } else { "none" };

    let connect = || OpenAIConfig::new("no key").with_base_url(&case.url).client();
    let model = CLIENT.get_or_init(connect).chat("scripted");
    let mut builder = AgentBuilder::new(model).tool(Lookup);
    if fault == "structured_output" {
        builder = builder.output_schema::<Value>().output_mode(OutputMode::Tool);
    }
    let agent = builder.build();
    let mut run = agent.prompt(if prompt.is_empty() { "You have mail." } else { prompt });
    run = run.history(history.clone()).max_turns(if fault == "ends_on_limit" { 2 } else { 20 });
    let mail = MailHook::new(mailbox.clone());
    run = match (fault, case.runtime.as_str()) {
        ("compaction", "rig_hook_first") => run.add_hook(mail).add_hook(ClearsResults),
        ("compaction", _) => run.add_hook(ClearsResults).add_hook(mail),
        ("ends_on_tool", _) => run.add_hook(mail).add_hook(StopsAfterTheSecondTool),
        _ => run.add_hook(mail),
    };

    let result = if case.streamed {
        let last = run.stream().try_fold(None, async |last, item| match item {
            MultiTurnStreamItem::FinalResponse(response) => Ok(Some(response)),
            _ => Ok(last),
        });
        last.await.transpose().ok_or("the stream had no response")?
    } else {
        run.await
    };
    // Some errors hand the history back, so that a caller can go on from it.
    match result {
        Ok(response) => history.extend_from_slice(response.messages()),
        Err(PromptError::Cancelled { chat_history, .. }) => history = chat_history,
        Err(PromptError::MaxTurns { chat_history, prompt, .. }) => {
            history = chat_history;
            if history.last() != Some(&prompt) {
                history.push(prompt);
            }
        }
        Err(error) => return Err(error.into()),
    }
    case.save(&history)
}

struct Lookup;

impl Tool for Lookup {
    const NAME: &'static str = "lookup";
    type Args = Value;
    type Output = String;
    type Error = std::io::Error;

    fn description(&self) -> String {
        "Looks a key up.".into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"key": {"type": "string"}}})
    }

    async fn call(&self, _: &mut ToolContext, arguments: Value) -> std::io::Result<String> {
        // A key of several lines is a forged block.
        Ok(arguments["key"].as_str().filter(|key| key.contains('\n')).unwrap_or("ok").into())
    }
}

struct StopsAfterTheSecondTool;

impl AgentHook for StopsAfterTheSecondTool {
    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        match event.call_id {
            Some(_) if event.turn == 2 => OutcomeAction::stop("the tool has the answer"),
            _ => OutcomeAction::Proceed,
        }
    }
}

/// Shortens the third request, as a hook that manages the context does.
struct ClearsResults;

impl AgentHook for ClearsResults {
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        let (EffectKind::Completion { request, stream }, 3) = (event.kind, event.turn) else {
            return DispatchAction::Proceed;
        };
        let mut request = request.clone();
        for message in &mut request.chat_history {
            let Message::User { content } = message else { continue };
            for part in content {
                if let UserContent::ToolResult(result) = part {
                    result.content = vec![ToolResultContent::text("cleared")];
                }
            }
        }
        DispatchAction::Patch(EffectKind::Completion { request, stream: *stream })
    }
}
