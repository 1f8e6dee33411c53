//! LangChain's messages, as `model_dump()` writes them.

use drift_guard_core::{Block, Image, Site};
use serde_json::{Value, json};

use crate::boundary_hook::Outputs;
use crate::json::Json;
use crate::wire::{Call, Dialect, Item, Reading, Slot, Transcript, array, content};
use crate::{Boundary, BoundaryHook, Edit, Result};

/// The adapter `langgraph`, over a list of LangChain messages or a state with `messages`.
///
/// It only places mail. In a graph with a checkpointer use [`Node`](super::Node), which also knows
/// when to commit.
#[derive(Clone, Copy, Debug, Default)]
pub struct LangChain;

impl BoundaryHook for LangChain {
    fn name(&self) -> &str {
        "langgraph"
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        Transcript::new(self, transcript)?.boundary()
    }

    fn place(&self, transcript: &Value, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        Transcript::new(self, transcript)?.place(blocks)
    }

    fn has_new_prompt(&self, transcript: Json<'_>) -> bool {
        Transcript::new(self, transcript).is_ok_and(|it| it.has_new_prompt())
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        crate::wire::new_results(&Self, transcript)
    }

    fn places_images(&self) -> bool {
        true
    }
}

impl Dialect for LangChain {
    fn key(&self) -> &'static str {
        "messages"
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let kind =
            item.get("type").as_str().filter(|kind| kind != "chat").or(item.get("role").as_str());
        match kind.as_deref() {
            Some("system" | "developer" | "SystemMessageChunk" | "remove") => Ok(Item::System),
            Some("ai" | "assistant" | "AIMessageChunk") => {
                let call = |call: Json<'a>| Call {
                    id: call.get("id").as_str(),
                    name: call.get("name"),
                    arguments: call.get("args"),
                };
                Ok(Item::model(array(item, "tool_calls")?.map(call)))
            }
            Some("tool" | "function" | "ToolMessageChunk") if !item.get("content").is_null() => {
                content(item, "content").map(drop)?;
                Ok(Item::results([item.get("tool_call_id").as_str()]))
            }
            Some("human" | "user" | "HumanMessageChunk") if !item.get("content").is_null() => {
                Ok(Item::User)
            }
            _ => Err(r#"expected a LangChain message, with "content" and a "type" of human, ai, tool or system"#.into()),
        }
    }

    /// LangChain passes a tool message's parts on as they are, and OpenAI Chat takes no image there.
    fn result_slot(&self, _: Json<'_>) -> Option<Slot> {
        Some(Slot::text_only("/content"))
    }

    fn message_slot(&self, _: Json<'_>, is_prompt: bool) -> Option<Slot> {
        is_prompt.then(|| Slot::new("/content"))
    }

    /// Never a system message: some of LangChain's models refuse one after the start.
    fn message(&self, _: Site, text: &str) -> Value {
        json!({"type": "human", "content": text})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        Some(json!({"type": "image_url", "image_url": {"url": image.data_url()}}))
    }
}
