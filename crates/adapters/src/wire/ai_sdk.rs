//! The Vercel AI SDK's `ModelMessage`s, and the prompt that it gives to a provider.

use std::collections::HashSet;
use std::iter::Take;

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::{typed_content, unknown_role};
use super::{Call, Dialect, Item, Reading, Slot, last_part};
use crate::json::{Elements, Json};

/// The keys in the results of OpenAI's own tools, such as its shell. The SDK sends no others.
const PROVIDERS_KEYS: &[&str] =
    &["output", "status", "tools", "maxOutputLength", "acknowledgedSafetyChecks"];

pub(super) struct AiSdk {
    key: &'static str,
    /// Version 4 of the providers' interface wants a file's data in an object, and version 3 as it is.
    tags_data: bool,
}

impl AiSdk {
    pub const MESSAGES: Self = Self { key: "messages", tags_data: false };
}

impl Dialect for AiSdk {
    fn key(&self) -> &'static str {
        self.key
    }

    fn variant_for(&self, root: Json<'_>) -> Option<&'static dyn Dialect> {
        let [messages, prompt, version] =
            root.get_each(["messages", "prompt", "specificationVersion"]);
        Some(match (messages.is_null() && !prompt.is_null(), version == "v4") {
            (false, false) => &Self::MESSAGES,
            (false, true) => &Self { key: "messages", tags_data: true },
            (true, false) => &Self { key: "prompt", tags_data: false },
            (true, true) => &Self { key: "prompt", tags_data: true },
        })
    }

    fn takes_bare_prompt(&self) -> bool {
        self.key == "prompt"
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let parts = typed_content(item, "content")?;
        match item.get("role").as_str().as_deref() {
            Some("system") => Ok(Item::System),
            Some("user") if item.get("content").is_null() => {
                Err("a user's message of the AI SDK must have \"content\"".into())
            }
            Some("user") if parts.clone().any(|part| part.get("type") == "tool_result") => {
                Err("a tool_result part belongs to Anthropic Messages, not the AI SDK".into())
            }
            Some("user") => Ok(Item::User),
            Some("assistant") => {
                let calls = parts.filter(|part| is_call(*part) && !runs_on_server(*part));
                let call = |part: Json<'a>| Call {
                    id: part.get("toolCallId").as_str(),
                    name: part.get("toolName"),
                    arguments: part.get("input"),
                };
                Ok(Item::model(calls.map(call)))
            }
            Some("tool") if !item.get("content").is_array() => {
                Err("the \"content\" of a tool's message in the AI SDK must be a list".into())
            }
            // An approval is no result: the SDK or the provider has yet to run that tool.
            Some("tool") => {
                let results = parts.filter(|part| part.get("type") == "tool-result");
                if results.clone().any(|it| !it.get("output").get("type").is_string()) {
                    return Err("a tool-result must have an \"output\" with a \"type\"".into());
                }
                Ok(Item::results(results.map(|it| it.get("toolCallId").as_str())))
            }
            _ => Err(unknown_role(item, "the AI SDK")),
        }
    }

    fn waits_for_server(&self, turn: Take<Elements<'_>>) -> bool {
        let parts = || turn.clone().flat_map(|item| item.get("content").elements());
        let results = parts().filter(|part| part.get("type") == "tool-result");
        let ended: HashSet<_> = results.map(|part| part.get("toolCallId").as_str()).collect();
        let open = |call: &Json<'_>| !ended.contains(&call.get("toolCallId").as_str());
        let mut calls = parts().filter(|part| is_call(*part)).filter(open);
        calls.any(|call| runs_on_server(call) || is_made_by_code(call))
    }

    /// Never with images: for OpenAI Chat, the SDK writes those of a result out as text.
    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        let (last, result) = last_part(item, "tool-result")?;
        let (output, path) = (result.get("output"), format!("/content/{last}/output"));
        let value = output.get("value");
        match &*output.get("type").as_str()? {
            "text" | "error-text" => value.is_string().then(|| Slot::text_only(path + "/value")),
            "json" | "error-json" => json_slot(path + "/value", value),
            // A custom part, such as a reference to a tool, is not known to mix with text.
            "content" => (value.is_array()
                && value.elements().all(|it| it.get("type") != "custom"))
            .then(|| Slot::text_only(path + "/value")),
            // With no reason, a provider writes its own. With options, it may not send the result.
            "execution-denied" => (output.get("reason").is_string()
                && output.get("providerOptions").is_null())
            .then(|| Slot::text_only(path + "/reason")),
            _ => None,
        }
    }

    fn message_slot(&self, _: Json<'_>, is_prompt: bool) -> Option<Slot> {
        is_prompt.then(|| Slot::new("/content"))
    }

    /// A provider's prompt has no strings for content, and some refuse a late system message.
    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "content": [self.text_part(text)]})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        let data = json!(image.attachment.base64()?);
        let data = if self.tags_data { json!({"type": "data", "data": data}) } else { data };
        Some(json!({"type": "file", "mediaType": image.attachment.media_type(), "data": data}))
    }
}

fn is_call(part: Json<'_>) -> bool {
    part.get("type") == "tool-call"
}

fn runs_on_server(call: Json<'_>) -> bool {
    call.get("providerExecuted").is_true()
}

/// Its result goes to the model's code, which the provider is still running.
fn is_made_by_code(call: Json<'_>) -> bool {
    let mut callers = call.get("providerOptions").children().map(|it| it.get("caller").get("type"));
    callers.any(|kind| kind.is_string() && kind != "direct")
}

fn json_slot(path: String, value: Json<'_>) -> Option<Slot> {
    let [output, status, tools] = value.get_each(["output", "status", "tools"]);
    let is_providers = value.members().all(|(key, _)| PROVIDERS_KEYS.contains(&&*key))
        && (!output.is_null() || tools.is_array() || status == "completed" || status == "failed");
    if is_providers {
        return output.is_string().then(|| Slot::text_only(path + "/output"));
    }
    if value.is_array() {
        return Some(Slot::text_only(path).with_parts(|text| text.into()));
    }
    if value.is_string() { Some(Slot::text_only(path)) } else { Slot::own_key(&path, value) }
}
