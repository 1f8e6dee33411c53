//! Telling a request's format from its contents.

use serde_json::Value;

use super::{Format, foreign, hints};
use crate::json::Json;
use crate::{Error, Result};

impl Format {
    /// Tells the format from the request, all of which it reads. A mix of formats is an error.
    ///
    /// A conversation with no tool call can fit several formats, which place text in it the same way
    /// but write an image differently. It counts as [`OpenAiChat`](Self::OpenAiChat), unless its
    /// parts, its tools or its model's name point to another.
    pub fn detect(transcript: &Value) -> Result<Self> {
        detect(transcript.into())
    }

    /// The format with that name, or else the one that is [detected](Self::detect).
    #[doc(hidden)]
    pub fn named_or_detected(name: Option<&str>, transcript: Json<'_>) -> Result<Self> {
        name.map_or_else(|| detect(transcript), str::parse)
    }
}

/// The keys that only a request of Gemini Interactions has beside its `input`.
const INTERACTIONS_KEYS: [&str; 4] =
    ["previous_interaction_id", "system_instruction", "generation_config", "agent_config"];
/// What only Gemini Interactions has in its list. Its other steps look like those of Responses.
const INTERACTIONS_TYPES: &[&str] = &[
    "user_input",
    "system_input",
    "model_output",
    "thought",
    "function_result",
    "text",
    "image",
    "audio",
    "video",
    "document",
];

pub(super) fn detect(root: Json<'_>) -> Result<Format> {
    if root.is_array() {
        return if has_steps(root) || hints::has_googles_turns(root, root) {
            Ok(Format::GeminiInteractions)
        } else {
            from_items(root, root, "")
        };
    }
    let keys = ["messages", "input", "contents"].into_iter();
    match keys.filter(|key| !root.get(key).is_null()).collect::<Vec<_>>()[..] {
        ["input"] if is_interaction(root) => Ok(Format::GeminiInteractions),
        ["input"] => Ok(Format::OpenAiResponses),
        ["contents"] => Ok(Format::Gemini),
        [_] => match from_items(root, root.get("messages"), "/messages")? {
            other @ (Format::OpenAiResponses | Format::Gemini) => {
                let mut items = root.get("messages").elements();
                let foreign = items.find_map(|item| foreign::problem(other.dialect(), item));
                let problem = format!("these are {other} items, which belong under another key");
                Err(Error::malformed("/messages", foreign.unwrap_or(problem)))
            }
            format => Ok(format),
        },
        [first, second, ..] => {
            let problem = format!("it has both {first:?} and {second:?} (name the format)");
            Err(Error::malformed("", problem))
        }
        // A string here may be a request for a plain completion.
        [] if root.get("prompt").elements().any(|it| it.get("role").is_string()) => {
            Ok(Format::AiSdk)
        }
        [] => Err(Error::malformed(
            "",
            r#"expected a list of messages, or a request with "messages", "input" or "contents""#,
        )),
    }
}

fn is_interaction(root: Json<'_>) -> bool {
    let input = root.get("input");
    root.get_each(INTERACTIONS_KEYS).iter().any(|it| !it.is_null())
        || has_steps(input)
        || is_step(input)
        || hints::is_bare_interaction(root)
        || hints::has_googles_turns(root, input)
}

fn has_steps(items: Json<'_>) -> bool {
    items.elements().any(is_step)
}

fn is_step(item: Json<'_>) -> bool {
    let [role, kind] = item.get_each(["role", "type"]);
    role.is_null() && kind.as_str().is_some_and(|kind| INTERACTIONS_TYPES.contains(&&*kind))
}

fn from_items(root: Json<'_>, items: Json<'_>, list: &str) -> Result<Format> {
    let mut clues =
        items.elements().enumerate().filter_map(|(index, item)| Some((index, clue(item)?)));
    let Some((first, format)) = clues.next() else { return Ok(hints::likeliest(root, items)) };
    let other = clues.find(|(_, other)| *other != format);
    if format == Format::Gemini || other.is_some() {
        foreign::refuse_ui_messages(items, list)?;
    }
    match other {
        None => Ok(format),
        Some((index, other)) => Err(Error::malformed(
            format!("{list}/{index}"),
            format!("this is {other}, but {list}/{first} is {format} (name the format)"),
        )),
    }
}

/// The one format that `item` can be in, if there is only one.
fn clue(item: Json<'_>) -> Option<Format> {
    if !item.get("parts").is_null() {
        return Some(Format::Gemini);
    }
    let of_parts = item.get("content").elements().find_map(clue_of_part);
    if of_parts != Some(Format::AiSdk)
        && (matches!(item.get("role").as_str().as_deref(), Some("tool" | "function"))
            || !item.get("tool_calls").is_null()
            || !item.get("function_call").is_null())
    {
        return Some(Format::OpenAiChat);
    }
    // Every Responses item that has content also has a role, but for these two.
    if item.get("role").is_null()
        && item.get("type").as_str().is_some_and(|kind| {
            kind == "reasoning" || kind == "agent_message" || item.get("content").is_null()
        })
    {
        return Some(Format::OpenAiResponses);
    }
    of_parts
}

fn clue_of_part(part: Json<'_>) -> Option<Format> {
    let [kind, call, result] = part.get_each(["type", "toolUse", "toolResult"]);
    let Some(kind) = kind.as_str() else {
        return (call.is_object() || result.is_object()).then_some(Format::BedrockConverse);
    };
    match &*kind {
        "tool_use" | "tool_result" | "server_tool_use" | "mcp_tool_use" => Some(Format::Anthropic),
        "input_text" | "input_image" | "input_file" | "output_text" => {
            Some(Format::OpenAiResponses)
        }
        "tool-call" | "tool-result" | "tool-approval-request" | "tool-approval-response" => {
            Some(Format::AiSdk)
        }
        _ => None,
    }
}
