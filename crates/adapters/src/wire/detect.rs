//! Telling a request's format from its contents.

use serde_json::Value;

use super::Format;
use crate::json::Json;
use crate::{Error, Result};

impl Format {
    /// Tells the format from the request, all of which it reads. A mix of formats is an error.
    ///
    /// A conversation with no tool call can fit several formats. It counts as
    /// [`OpenAiChat`](Self::OpenAiChat): mail is placed in it the same way under each.
    pub fn detect(transcript: &Value) -> Result<Self> {
        detect(transcript.into())
    }

    /// The format with that name, or else the one that is [detected](Self::detect).
    #[doc(hidden)]
    pub fn named_or_detected(name: Option<&str>, transcript: Json<'_>) -> Result<Self> {
        name.map_or_else(|| detect(transcript), str::parse)
    }
}

pub(super) fn detect(root: Json<'_>) -> Result<Format> {
    if root.is_array() {
        return from_items(root, "");
    }
    let keys = ["messages", "input", "contents"].into_iter();
    match keys.filter(|key| !root.get(key).is_null()).collect::<Vec<_>>()[..] {
        ["input"] => Ok(Format::OpenAiResponses),
        ["contents"] => Ok(Format::Gemini),
        [_] => match from_items(root.get("messages"), "/messages")? {
            format @ (Format::OpenAiChat | Format::Anthropic) => Ok(format),
            other => {
                let problem = format!("these are {other} items, which belong under another key");
                Err(Error::malformed("/messages", problem))
            }
        },
        [first, second, ..] => {
            let problem = format!("it has both {first:?} and {second:?} (name the format)");
            Err(Error::malformed("", problem))
        }
        [] => Err(Error::malformed(
            "",
            r#"expected a list of messages, or a request with "messages", "input" or "contents""#,
        )),
    }
}

fn from_items(items: Json<'_>, list: &str) -> Result<Format> {
    let mut clues =
        items.elements().enumerate().filter_map(|(index, item)| Some((index, clue(item)?)));
    let Some((first, format)) = clues.next() else { return Ok(Format::OpenAiChat) };
    match clues.find(|(_, other)| *other != format) {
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
    if matches!(item.get("role").as_str().as_deref(), Some("tool" | "function"))
        || !item.get("tool_calls").is_null()
        || !item.get("function_call").is_null()
    {
        return Some(Format::OpenAiChat);
    }
    // Every Responses item that has content also has a role, but for reasoning.
    if item.get("role").is_null()
        && item
            .get("type")
            .as_str()
            .is_some_and(|kind| kind == "reasoning" || item.get("content").is_null())
    {
        return Some(Format::OpenAiResponses);
    }
    item.get("content").elements().find_map(|part| match &*part.get("type").as_str()? {
        "tool_use" | "tool_result" | "server_tool_use" | "mcp_tool_use" => Some(Format::Anthropic),
        "input_text" | "input_image" | "input_file" | "output_text" => {
            Some(Format::OpenAiResponses)
        }
        _ => None,
    })
}
