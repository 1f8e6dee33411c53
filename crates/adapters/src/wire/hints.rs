//! The likeliest format of a conversation with no tool call. It decides how an image is written.

use super::Format;
use super::gemini_interactions::is_part;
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
    // An answer of Anthropic's has this type too, but never the user's role.
    let is_item = |item: Json<'_>| item.get("type") == "message" && item.get("role") == "user";
    let by_items =
        || (root.is_array() && items.elements().any(is_item)).then_some(Format::OpenAiResponses);
    by_tools.or_else(by_parts).or_else(by_settings).or_else(by_items).unwrap_or(Format::OpenAiChat)
}

/// Whether a request whose `input` is a string is for Gemini rather than for OpenAI Responses.
pub(super) fn is_bare_interaction(root: Json<'_>) -> bool {
    root.get("input").is_string() && is_for_google(root) && !has_responses_settings(root)
}

/// Whether `items` are the turns that Gemini Interactions had before it had steps.
pub(super) fn has_googles_turns(root: Json<'_>, items: Json<'_>) -> bool {
    let is_turn = |item: Json<'_>| {
        let [role, kind] = item.get_each(["role", "type"]);
        (role == "user" || role == "model")
            && kind.is_null()
            && !item.get("content").is_null()
            && !has_part(item, |part| !is_part(part))
    };
    let is_googles_file = |part: Json<'_>| {
        let [uri, data, media_type, langchains] =
            part.get_each(["uri", "data", "mime_type", "source_type"]);
        uri.is_string() || (data.is_string() && media_type.is_string() && langchains.is_null())
    };
    let is_googles =
        |item: Json<'_>| item.get("role") == "model" || has_part(item, is_googles_file);
    let has_parts = || items.elements().any(|item| has_part(item, |_| true));
    items.elements().all(is_turn)
        && !has_responses_settings(root)
        && (items.elements().any(is_googles) || (is_for_google(root) && has_parts()))
}

fn is_for_google(root: Json<'_>) -> bool {
    root.get("agent").is_string()
        || ["gemini-", "models/"].iter().any(|prefix| model_starts_with(root, prefix))
}

fn has_responses_settings(root: Json<'_>) -> bool {
    root.get_each(["instructions", "previous_response_id"]).iter().any(|it| !it.is_null())
}

fn of_part(part: Json<'_>) -> Option<Format> {
    let [kind, media_type, source, signature] =
        part.get_each(["type", "mediaType", "source", "signature"]);
    match &*kind.as_str()? {
        "image_url" => Some(Format::OpenAiChat),
        "image" | "file" if media_type.is_string() => Some(Format::AiSdk),
        "image" if !part.get("image").is_null() => Some(Format::AiSdk),
        "reasoning" if part.get("text").is_string() => Some(Format::AiSdk),
        "redacted_thinking" | "container_upload" | "search_result" => Some(Format::Anthropic),
        "image" | "document" if source.is_object() => Some(Format::Anthropic),
        "thinking" if signature.is_string() => Some(Format::Anthropic),
        _ => part.get("providerOptions").is_object().then_some(Format::AiSdk),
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
