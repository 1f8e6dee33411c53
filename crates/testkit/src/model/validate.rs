//! The rules that each API applies to a transcript, read from its start to its end.

use serde_json::Value;

type Verdict = Result<(), String>;

fn require(holds: bool, at: usize, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("item {at}: {rule}")) }
}

fn list<'a>(request: &'a Value, key: &str) -> Result<&'a [Value], String> {
    let items = request[key].as_array().filter(|items| !items.is_empty());
    items.map(Vec::as_slice).ok_or_else(|| format!("{key} must be a list that is not empty"))
}

pub(super) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or parts of the given types, of which the first is the one with text.
fn is_content(value: &Value, types: &[&str]) -> bool {
    let is_part = |part: &Value| {
        types.iter().any(|kind| part["type"] == *kind)
            && (part["type"] != types[0] || part["text"].is_string())
            && (part["type"] != "image_url" || part["image_url"]["url"].is_string())
            && (part["type"] != "image" || part["source"]["type"].is_string())
            && (part["type"] != "input_image"
                || part["image_url"].is_string()
                || part["file_id"].is_string())
    };
    value.is_string() || value.as_array().is_some_and(|parts| parts.iter().all(is_part))
}

/// Removes `id` from the calls that await a result.
fn close(open: &mut Vec<&Value>, id: &Value, at: usize) -> Verdict {
    let call = open.iter().position(|open| *open == id);
    require(call.map(|call| open.remove(call)).is_some(), at, "this result answers no call")
}

pub(super) fn chat(request: &Value) -> Verdict {
    let messages = list(request, "messages")?;
    let mut open = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        let (role, content) = (message["role"].as_str().unwrap_or_default(), &message["content"]);
        require(role == "tool" || open.is_empty(), at, "tool calls must be followed by results")?;
        let valid = match role {
            "system" | "developer" => is_content(content, &["text"]),
            "user" => is_content(content, &["text", "image_url", "input_audio", "file"]),
            "assistant" => {
                open.extend(elements(&message["tool_calls"]).iter().map(|call| &call["id"]));
                !open.is_empty() || is_content(content, &["text", "refusal"])
            }
            "tool" => {
                close(&mut open, &message["tool_call_id"], at)?;
                is_content(content, &["text"])
            }
            _ => return require(false, at, "unknown role"),
        };
        require(valid, at, "invalid content")?;
    }
    require(open.is_empty(), messages.len(), "tool calls must be followed by results")
}

pub(super) fn responses(request: &Value) -> Verdict {
    const INPUT: &[&str] = &["input_text", "input_image", "input_file"];
    if request["input"].is_string() {
        return Ok(());
    }
    let items = list(request, "input")?;
    let mut open = Vec::new();
    for (at, item) in items.iter().enumerate() {
        let valid = match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("message", Some("user" | "system" | "developer")) => {
                is_content(&item["content"], INPUT)
            }
            ("message", Some("assistant")) => {
                is_content(&item["content"], &["output_text", "refusal"])
            }
            ("function_call" | "custom_tool_call", _) => {
                open.push(&item["call_id"]);
                true
            }
            ("function_call_output" | "custom_tool_call_output", _) => {
                if request["previous_response_id"].is_null() || !open.is_empty() {
                    close(&mut open, &item["call_id"], at)?;
                }
                is_content(&item["output"], INPUT)
            }
            ("reasoning" | "compaction" | "additional_tools", _) => true,
            ("tool_search_call" | "tool_search_output", _) => true,
            _ => return require(false, at, "unknown type or role"),
        };
        require(valid, at, "invalid content")?;
    }
    require(open.is_empty(), items.len(), "a function call has no output")
}

pub(super) fn anthropic(request: &Value) -> Verdict {
    let messages = list(request, "messages")?;
    let mut open = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        let (content, blocks) = (&message["content"], elements(&message["content"]));
        let leading = blocks.iter().take_while(|block| block["type"] == "tool_result");
        for result in leading.clone() {
            close(&mut open, &result["tool_use_id"], at)?;
            let inner = result.get("content");
            let failed = result["is_error"] == true;
            let types: &[&str] = if failed { &["text"] } else { &["text", "image", "document"] };
            let valid = inner.is_none_or(|it| is_content(it, types));
            require(valid, at, "invalid tool_result content")?;
        }
        require(
            open.is_empty(),
            at,
            "each tool_use needs its tool_result first in the next message",
        )?;
        let blank = |text: &Value| text.as_str().is_some_and(|text| text.trim().is_empty());
        let has_blank = blank(content) || blocks.iter().any(|block| blank(&block["text"]));
        require(!has_blank, at, "text must not be blank")?;
        let valid = match message["role"].as_str() {
            Some("user") => {
                is_content(content, &["text", "image", "document", "tool_result"])
                    && blocks[leading.count()..].iter().all(|block| block["type"] != "tool_result")
            }
            Some("system") => is_content(content, &["text", "tool_addition"]),
            Some("assistant") => {
                let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
                open.extend(calls.map(|call| &call["id"]));
                is_content(content, &["text", "tool_use", "thinking", "redacted_thinking"])
            }
            _ => return require(false, at, "unknown role"),
        };
        require(valid, at, "invalid content")?;
    }
    require(open.is_empty(), messages.len(), "a tool_use has no tool_result")
}

pub(super) fn gemini(request: &Value) -> Verdict {
    const DATA: &[&str] = &["text", "inlineData", "fileData", "functionCall", "functionResponse"];
    let turns = list(request, "contents")?;
    let mut open: Vec<&Value> = Vec::new();
    for (at, turn) in turns.iter().enumerate() {
        let parts = elements(&turn["parts"]);
        require(turn["role"] == "user" || turn["role"] == "model", at, "unknown role")?;
        let is_part = |part: &Value| {
            DATA.iter().filter(|key| part.get(key).is_some()).count() == 1 && part["type"].is_null()
        };
        require(!parts.is_empty() && parts.iter().all(is_part), at, "invalid parts")?;
        let all = |key| parts.iter().filter_map(move |part| part.get(key));
        let answers = all("functionResponse").map(|it| &it["name"]).eq(open.iter().copied());
        let alone = open.is_empty() || parts.len() == open.len();
        require(answers && alone, at, "a turn of responses must have one part for each call")?;
        let objects = all("functionResponse").all(|it| it["response"].is_object());
        require(objects, at, "a response must be an object")?;
        open = all("functionCall").map(|call| &call["name"]).collect();
    }
    let last_is_users = turns.last().is_some_and(|turn| turn["role"] == "user");
    require(last_is_users, turns.len(), "the last turn must be the user's")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Api;

    fn assert_refuses(api: Api, key: &str, valid: Value, broken: &[(Value, &str)]) {
        assert_eq!(api.validate(&json!({key: valid})), Ok(()));
        for (items, rule) in broken {
            let reason = api.validate(&json!({key: items})).unwrap_err();
            assert!(reason.contains(rule), "{items}: {reason}");
        }
    }

    #[test]
    fn chat_refuses() {
        let user = json!({"role": "user", "content": "hi"});
        let calls = json!({"role": "assistant", "tool_calls": [{"id": "a"}, {"id": "b"}]});
        let tool = |id, content| json!({"role": "tool", "tool_call_id": id, "content": content});
        let (a, b) = (tool("a", json!("")), tool("b", json!("")));
        let broken = [
            (json!([user, calls, a, user, b]), "followed by results"),
            (json!([user, calls, a]), "followed by results"),
            (json!([user, a]), "answers no call"),
            (
                json!([user, calls, a, tool("b", json!([{"type": "input_text"}]))]),
                "invalid content",
            ),
            (json!([{"role": "human", "content": "hi"}]), "unknown role"),
        ];
        assert_refuses(Api::Chat, "messages", json!([user, calls, a, b, user]), &broken);
    }

    #[test]
    fn responses_refuses() {
        let call = json!({"type": "function_call", "call_id": "a"});
        let output = |it| json!({"type": "function_call_output", "call_id": "a", "output": it});
        let broken = [
            (json!([call]), "has no output"),
            (json!([output(json!("x"))]), "answers no call"),
            (json!([call, output(json!([{"type": "text", "text": "x"}]))]), "invalid content"),
            (json!([call, output(json!({"rows": 3}))]), "invalid content"),
        ];
        assert_refuses(Api::Responses, "input", json!([call, output(json!("x"))]), &broken);
    }

    #[test]
    fn anthropic_refuses() {
        let call = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]});
        let result = json!({"type": "tool_result", "tool_use_id": "a"});
        let text = |text| json!({"type": "text", "text": text});
        let user = |blocks| json!({"role": "user", "content": blocks});
        let broken = [
            (json!([call, user(json!([text("hi"), result]))]), "first in the next message"),
            (json!([call]), "has no tool_result"),
            (json!([user(json!([result]))]), "answers no call"),
            (json!([call, user(json!([result, text(" ")]))]), "blank"),
        ];
        let valid = json!([call, user(json!([result, text("hi")]))]);
        assert_refuses(Api::Anthropic, "messages", valid, &broken);
    }

    #[test]
    fn an_image_stands_only_where_its_api_takes_one() {
        let url = "data:image/png;base64,iVBORw==";
        let say = |role, part: &Value| json!({"role": role, "content": [part]});
        let image = |url| json!({"type": "image_url", "image_url": {"url": url}});
        let calls = json!({"role": "assistant", "tool_calls": [{"id": "a"}]});
        let result = json!({"role": "tool", "tool_call_id": "a", "content": [image(url)]});
        let broken = [
            (json!([calls, result]), "invalid content"),
            (json!([say("system", &image(url))]), "invalid content"),
            (json!([say("user", &json!({"type": "image_url", "image_url": url}))]), "invalid"),
            (json!([say("user", &image("data:image/jpeg;base64,iVBORw=="))]), "no image/jpeg"),
        ];
        assert_refuses(Api::Chat, "messages", json!([say("user", &image(url))]), &broken);

        let image = json!({"type": "input_image", "image_url": url});
        let broken = [(json!([say("developer", &image)]), "takes no image")];
        assert_refuses(Api::Responses, "input", json!([say("user", &image)]), &broken);

        let source = json!({"type": "base64", "media_type": "image/png", "data": "iVBORw=="});
        let step = |failed| {
            let content = json!([{"type": "image", "source": source}]);
            let result = json!({"type": "tool_result", "tool_use_id": "a", "is_error": failed, "content": content});
            json!([say("assistant", &json!({"type": "tool_use", "id": "a"})), say("user", &result)])
        };
        assert_refuses(Api::Anthropic, "messages", step(false), &[(step(true), "invalid")]);

        let turn = |kind, data| json!([{"role": "user", "parts": [{"inlineData": {"mimeType": kind, "data": data}}]}]);
        let broken = [(turn("image/gif", "R0lGOA=="), "no image/gif")];
        assert_refuses(Api::Gemini, "contents", turn("image/png", "iVBORw=="), &broken);
    }

    #[test]
    fn gemini_refuses() {
        let call = json!({"functionCall": {"name": "f"}});
        let calls = json!({"role": "model", "parts": [call, call]});
        let result = |it| json!({"functionResponse": {"name": "f", "response": it}});
        let (ok, user) = (result(json!({})), |parts| json!({"role": "user", "parts": parts}));
        let broken = [
            (json!([calls, user(json!([ok])), user(json!([ok]))]), "one part for each call"),
            (json!([calls, user(json!([ok, ok, {"text": "hi"}]))]), "one part for each call"),
            (json!([calls, user(json!([ok, result(json!("x"))]))]), "must be an object"),
            (json!([user(json!([{"type": "text", "text": "hi"}]))]), "invalid parts"),
            (json!([calls]), "the last turn"),
        ];
        assert_refuses(Api::Gemini, "contents", json!([calls, user(json!([ok, ok]))]), &broken);
    }
}
