//! The likeliest format of a conversation with no tool call. It decides how an image is written.

use super::Format;
use crate::json::Json;

const CONVERSE_BLOCKS: [&str; 9] = [
    "text",
    "image",
    "document",
    "video",
    "audio",
    "guardContent",
    "reasoningContent",
    "citationsContent",
    "searchResult",
];

pub(super) fn likeliest(root: Json<'_>, items: Json<'_>) -> Format {
    let last = items.elements().last().unwrap_or(Json::NULL);
    let is_block = |part: Json<'_>| part.get_each(CONVERSE_BLOCKS).iter().any(|it| !it.is_null());
    if has_part(last, is_block) && !has_part(last, |part| part.get("type").is_string()) {
        return Format::BedrockConverse;
    }
    let by_tools = root.get("tools").elements().find_map(|tool| {
        let [chat, anthropic] = tool.get_each(["function", "input_schema"]).map(Json::is_object);
        chat.then_some(Format::OpenAiChat).or(anthropic.then_some(Format::Anthropic))
    });
    let by_parts =
        || items.elements().flat_map(|it| it.get("content").elements()).find_map(of_part);
    let by_settings = || has_anthropics_settings(root, items).then_some(Format::Anthropic);
    by_tools.or_else(by_parts).or_else(by_settings).unwrap_or(Format::OpenAiChat)
}

/// Whether a request whose `input` is a string is for Gemini rather than for OpenAI Responses.
pub(super) fn is_bare_interaction(root: Json<'_>) -> bool {
    let [input, agent, instructions, previous] =
        root.get_each(["input", "agent", "instructions", "previous_response_id"]);
    let is_for_google = agent.is_string() || model_starts_with(root, "gemini-");
    input.is_string() && is_for_google && instructions.is_null() && previous.is_null()
}

fn of_part(part: Json<'_>) -> Option<Format> {
    let [kind, media_type, source, signature] =
        part.get_each(["type", "mediaType", "source", "signature"]);
    match &*kind.as_str()? {
        "image_url" => Some(Format::OpenAiChat),
        "image" | "file" if media_type.is_string() => Some(Format::AiSdk),
        "image" | "document" if source.is_object() => Some(Format::Anthropic),
        "thinking" if signature.is_string() => Some(Format::Anthropic),
        _ => None,
    }
}

/// Gateways serve Claude in OpenAI Chat too, but there the instructions are the first message.
fn has_anthropics_settings(root: Json<'_>, items: Json<'_>) -> bool {
    let [limit, system, version] = root.get_each(["max_tokens", "system", "anthropic_version"]);
    let is_for_claude =
        !system.is_null() || !version.is_null() || model_starts_with(root, "claude-");
    !limit.is_null()
        && is_for_claude
        && items.elements().next().is_some_and(|first| first.get("role") != "system")
        && items.elements().all(|item| item.get("role") != "developer")
}

fn model_starts_with(root: Json<'_>, prefix: &str) -> bool {
    root.get("model").as_str().is_some_and(|model| model.starts_with(prefix))
}

fn has_part(item: Json<'_>, test: impl Fn(Json<'_>) -> bool) -> bool {
    item.get("content").elements().any(test)
}
