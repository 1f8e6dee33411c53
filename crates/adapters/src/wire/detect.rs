//! Telling a request's format from its contents.

use serde_json::Value;

use super::Format;
use crate::{Error, Result};

impl Format {
    /// Tells the format from the request, all of which it reads. A mix of formats is an error.
    ///
    /// A conversation with no tool call can fit several formats. It counts as
    /// [`OpenAiChat`](Self::OpenAiChat): mail is placed in it the same way under each.
    pub fn detect(transcript: &Value) -> Result<Self> {
        detect(transcript)
    }
}

fn detect(root: &Value) -> Result<Format> {
    if let Value::Array(items) = root {
        return from_items(items, "");
    }
    let keys = ["messages", "input", "contents"].into_iter();
    match keys.filter(|key| !root[key].is_null()).collect::<Vec<_>>()[..] {
        ["input"] => Ok(Format::OpenAiResponses),
        ["contents"] => Ok(Format::Gemini),
        [_] => {
            match from_items(root["messages"].as_array().map_or(&[], Vec::as_slice), "/messages")? {
                format @ (Format::OpenAiChat | Format::Anthropic) => Ok(format),
                other => {
                    let problem =
                        format!("these are {other} items, which belong under another key");
                    Err(Error::malformed("/messages", problem))
                }
            }
        }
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

fn from_items(items: &[Value], list: &str) -> Result<Format> {
    let mut clues = items.iter().enumerate().filter_map(|(index, item)| Some((index, clue(item)?)));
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
fn clue(item: &Value) -> Option<Format> {
    if !item["parts"].is_null() {
        return Some(Format::Gemini);
    }
    if matches!(item["role"].as_str(), Some("tool" | "function"))
        || !item["tool_calls"].is_null()
        || !item["function_call"].is_null()
    {
        return Some(Format::OpenAiChat);
    }
    // Every Responses item that has content also has a role, but for reasoning.
    if item["role"].is_null()
        && item["type"]
            .as_str()
            .is_some_and(|kind| kind == "reasoning" || item["content"].is_null())
    {
        return Some(Format::OpenAiResponses);
    }
    item["content"].as_array()?.iter().find_map(|part| match part["type"].as_str()? {
        "tool_use" | "tool_result" | "server_tool_use" | "mcp_tool_use" => Some(Format::Anthropic),
        "input_text" | "input_image" | "input_file" | "output_text" => {
            Some(Format::OpenAiResponses)
        }
        _ => None,
    })
}
