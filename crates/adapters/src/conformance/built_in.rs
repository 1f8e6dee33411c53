//! Samples of the built-in adapters' transcripts.

use serde_json::{Value, json};

use super::samples::{NEWEST, Samples};
use crate::Boundary::{self, AfterTools, End, Prompt};
use crate::custom_loop::PlainText;
use crate::hermes::Hermes;
use crate::langgraph::LangChain;
use crate::wire::Format;
use crate::{BoundaryHook, Skip};

impl Samples {
    /// The samples of each adapter that works on a transcript.
    pub fn built_in() -> Vec<(&'static dyn BoundaryHook, Self)> {
        all()
    }
}

const MID_BATCH: Boundary = Boundary::Skip(Skip::MidBatch);

fn all() -> Vec<(&'static dyn BoundaryHook, Samples)> {
    vec![
        (&PlainText, Samples::new().at(AfterTools, json!(NEWEST)).malformed(json!(["text"]))),
        (&Format::OpenAiChat, chat()),
        (&Format::OpenAiResponses, responses()),
        (&Format::Anthropic, anthropic()),
        (&Format::Gemini, gemini()),
        (&Format::AiSdk, ai_sdk()),
        (&Format::BedrockConverse, converse()),
        (&Format::GeminiInteractions, interactions()),
        (&Hermes, chat()),
        (&LangChain, langchain()),
        #[cfg(feature = "rig")]
        (&crate::rig::Rig, rig()),
    ]
}

/// A whole request, with settings on both sides of its list.
fn request(key: &str, items: Value) -> Value {
    json!({"model": "m", "x_unknown": {"z": 1, "a": 0.5}, key: items, "seed": u64::MAX})
}

fn chat() -> Samples {
    let request = |items| request("messages", items);
    let say = |role, content: Value| json!({"role": role, "content": content});
    let (system, user) = (say("system", json!("Be brief.")), say("user", json!("go")));
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let calls = json!({"role": "assistant", "content": null, "tool_calls": [call("a"), call("b")]});
    let tool = |id, content: Value| json!({"role": "tool", "tool_call_id": id, "content": content});
    let (a, b) = (tool("a", json!("1")), tool("b", json!("2")));
    let parts = json!([{"type": "text", "text": NEWEST}]);
    let image =
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}});
    Samples::new()
        .at(
            AfterTools,
            request(json!([system, user, calls, a, b, calls, b, tool("a", json!(NEWEST))])),
        )
        .at(AfterTools, request(json!([user, calls, a, tool("b", parts.clone())])))
        .at(Prompt, request(json!([user, calls, a, b, say("user", json!(NEWEST))])))
        .at(Prompt, request(json!([system, say("user", json!([parts[0], image]))])))
        .at(End, request(json!([user, calls, a, b, say("assistant", json!(NEWEST))])))
        .at(MID_BATCH, request(json!([user, calls])))
        .at(MID_BATCH, json!([user, calls, a, b, calls, a]))
        .at(MID_BATCH, json!([user, calls, a, a]))
        .malformed(json!([user, calls, a, tool("b", json!({"rows": 3}))]))
        .malformed(json!([say("robot", json!("hi"))]))
        .malformed(json!({"messages": "hi"}))
}

fn responses() -> Samples {
    let request = |items| request("input", items);
    let say = |role, content: Value| json!({"role": role, "content": content});
    let user = say("user", json!("go"));
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let call = |id| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"});
    let output =
        |id, it: Value| json!({"type": "function_call_output", "call_id": id, "output": it});
    let (a, b, one) = (call("a"), call("b"), output("a", json!("1")));
    let parts =
        json!([{"type": "input_text", "text": NEWEST}, {"type": "input_image", "file_id": "f"}]);
    let answer = say("assistant", json!([{"type": "output_text", "text": NEWEST}]));
    let new_items_only =
        json!({"previous_response_id": "resp_1", "input": [output("a", json!(NEWEST))]});
    Samples::new()
        .at(AfterTools, request(json!([user, reasoning, a, b, one, output("b", json!(NEWEST))])))
        .at(AfterTools, request(json!([user, a, one, b, output("b", parts.clone())])))
        .at(AfterTools, new_items_only)
        .at(Prompt, request(json!(NEWEST)))
        .at(Prompt, request(json!([user, a, one, say("user", parts)])))
        .at(End, request(json!([user, a, one, reasoning, answer])))
        .at(MID_BATCH, json!([user, a, reasoning, b, output("b", json!("2"))]))
        .at(MID_BATCH, json!([user, a, one, b]))
        .at(MID_BATCH, json!([{"type": "function_call_output", "caller": {"type": "program"}}]))
        .malformed(json!([a, output("a", json!({"rows": 3}))]))
        .malformed(json!([{"role": "tool", "content": "1"}]))
}

fn anthropic() -> Samples {
    let request = |items| request("messages", items);
    let say = |role, content: Value| json!({"role": role, "content": content});
    let user = say("user", json!("go"));
    let call = |id| json!({"type": "tool_use", "id": id, "name": "f", "input": {}});
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "c2ln"});
    let calls = say("assistant", json!([thinking, call("a"), call(NEWEST)]));
    let one = json!({"type": "tool_result", "tool_use_id": "a", "content": "1"});
    let ending_with = |fields: Value| {
        let mut last = json!({"type": "tool_result", "tool_use_id": NEWEST});
        fields.as_object().into_iter().flatten().for_each(|(key, it)| last[key] = it.clone());
        request(json!([user, calls, say("user", json!([one, last]))]))
    };
    let source = json!({"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="});
    let server_call =
        json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    Samples::new()
        .at(AfterTools, ending_with(json!({"content": NEWEST})))
        .at(AfterTools, ending_with(json!({"content": "no such file", "is_error": true})))
        .at(AfterTools, ending_with(json!({"content": [{"type": "image", "source": source}]})))
        .at(AfterTools, ending_with(json!({})))
        .at(Prompt, request(json!([say("user", json!(NEWEST))])))
        .at(Prompt, request(json!([say("user", json!([{"type": "text", "text": NEWEST}]))])))
        .at(End, request(json!([user, say("assistant", json!(NEWEST))])))
        .at(MID_BATCH, json!([user, calls, say("user", json!([one]))]))
        .at(
            MID_BATCH,
            json!([say("assistant", json!([server_call, call("a")])), say("user", json!([one]))]),
        )
        .malformed(json!([say("user", json!(7))]))
        .malformed(json!([say("user", json!([{"toolResult": {}}]))]))
}

fn gemini() -> Samples {
    let request = |items| request("contents", items);
    let say = |role, parts: Value| json!({"role": role, "parts": parts});
    let user = say("user", json!([{"text": "go"}]));
    let call = json!({"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "c2ln"});
    let calls = say("model", json!([call, call]));
    let result = |response: Value| json!({"functionResponse": {"name": "f", "response": response}});
    let one = result(json!({"output": "1"}));
    let ending_with = |last| request(json!([user, calls, say("user", json!([one, result(last)]))]));
    Samples::new()
        .at(AfterTools, ending_with(json!({"output": NEWEST})))
        .at(AfterTools, ending_with(json!({"error": NEWEST})))
        .at(AfterTools, ending_with(json!({"output": {"rows": [1, NEWEST]}})))
        .at(Prompt, request(json!([say("user", json!([{"text": NEWEST}]))])))
        .at(End, request(json!([user, say("model", json!([{"text": NEWEST}]))])))
        .at(MID_BATCH, json!([user, calls, say("user", json!([one]))]))
        .malformed(ending_with(json!("not an object")))
        .malformed(json!([{"role": "user", "content": "hi"}]))
}

fn ai_sdk() -> Samples {
    let request = |items| request("messages", items);
    let say = |role, content: Value| json!({"role": role, "content": content});
    let user = say("user", json!("go"));
    let call = |id| json!({"type": "tool-call", "toolCallId": id, "toolName": "f", "input": {}});
    let calls =
        say("assistant", json!([{"type": "reasoning", "text": "hm"}, call("a"), call(NEWEST)]));
    let result = |id, output: Value| json!({"type": "tool-result", "toolCallId": id, "toolName": "f", "output": output});
    let one = result("a", json!({"type": "text", "value": "1"}));
    let ending_with =
        |output| request(json!([user, calls, say("tool", json!([one, result(NEWEST, output)]))]));
    let giving = |kind, value: Value| ending_with(json!({"type": kind, "value": value}));
    let text = json!([{"type": "text", "text": NEWEST}]);
    let asks = json!({"type": "tool-approval-request", "approvalId": "p", "toolCallId": "a"});
    let approves = json!({"type": "tool-approval-response", "approvalId": "p", "approved": true});
    let mut search = call("s");
    search["providerExecuted"] = true.into();
    Samples::new()
        .at(AfterTools, giving("text", json!(NEWEST)))
        .at(AfterTools, giving("error-text", json!(NEWEST)))
        .at(AfterTools, giving("json", json!({"rows": [1, NEWEST]})))
        .at(AfterTools, giving("json", json!([1, NEWEST])))
        .at(AfterTools, giving("error-json", json!(NEWEST)))
        .at(AfterTools, giving("content", text.clone()))
        .at(AfterTools, ending_with(json!({"type": "execution-denied", "reason": NEWEST})))
        .at(Prompt, ending_with(json!({"type": "execution-denied"})))
        .at(Prompt, giving("json", json!(3)))
        .at(Prompt, request(json!([say("system", json!("Be brief.")), say("user", json!(NEWEST))])))
        .at(Prompt, json!({"prompt": [say("user", text.clone())]}))
        .at(Prompt, json!({"prompt": NEWEST}))
        .at(End, request(json!([user, say("assistant", text)])))
        .at(MID_BATCH, json!([user, calls, say("tool", json!([one]))]))
        .at(
            MID_BATCH,
            json!([say("assistant", json!([call("a"), asks])), say("tool", json!([approves]))]),
        )
        .at(
            MID_BATCH,
            json!([say("assistant", json!([search, call("a")])), say("tool", json!([one]))]),
        )
        .malformed(ending_with(json!("no type")))
        .malformed(json!([say("tool", json!("1"))]))
}

fn converse() -> Samples {
    let request = |items| request("messages", items);
    let say = |role, content: Value| json!({"role": role, "content": content});
    let (user, text) = (say("user", json!([{"text": "go"}])), json!({"text": NEWEST}));
    let call = |id| json!({"toolUse": {"toolUseId": id, "name": "f", "input": {}}});
    let reasoning =
        json!({"reasoningContent": {"reasoningText": {"text": "hm", "signature": "c2ln"}}});
    let calls = say("assistant", json!([reasoning, call("a"), call(NEWEST)]));
    let result = |id, status, content: Value| json!({"toolResult": {"toolUseId": id, "status": status, "content": content}});
    let (one, mark) = (
        result("a", "success", json!([{"text": "1"}])),
        json!({"cachePoint": {"type": "default"}}),
    );
    let ending_with = |status, content| {
        request(json!([
            user,
            calls,
            say("user", json!([one, result(NEWEST, status, content), mark]))
        ]))
    };
    let mut search = call("s");
    search["toolUse"]["type"] = "server_tool_use".into();
    Samples::new()
        .at(AfterTools, ending_with("success", json!([text])))
        .at(AfterTools, ending_with("error", json!([text])))
        .at(AfterTools, ending_with("success", json!([{"json": {"rows": [1, NEWEST]}}])))
        .at(AfterTools, ending_with("success", json!([])))
        .at(Prompt, ending_with("success", json!([{"searchResult": {"title": NEWEST}}])))
        .at(Prompt, request(json!([say("user", json!([text, mark]))])))
        .at(Prompt, json!([say("user", json!([{"guardContent": {"text": text}}]))]))
        .at(End, request(json!([user, say("assistant", json!([reasoning, text]))])))
        .at(MID_BATCH, json!([user, calls, say("user", json!([one]))]))
        .at(
            MID_BATCH,
            json!([say("assistant", json!([search, call("a")])), say("user", json!([one]))]),
        )
        .malformed(ending_with("success", json!("not a list")))
        .malformed(json!([say("user", json!("a bare string"))]))
        .malformed(json!([say("user", json!([{"type": "text", "text": "hi"}]))]))
}

fn interactions() -> Samples {
    let request = |items| request("input", items);
    let text = json!({"type": "text", "text": NEWEST});
    let say = |kind, part: &Value| json!({"type": kind, "content": [part]});
    let user = say("user_input", &json!({"type": "text", "text": "go"}));
    let thought = json!({"type": "thought", "signature": "c2ln"});
    let call = |id| json!({"type": "function_call", "id": id, "name": "f", "arguments": {}});
    let result = |id, it: Value| json!({"type": "function_result", "call_id": id, "result": it});
    let (a, b, one) = (call("a"), call("b"), result("a", json!("1")));
    let ending_with = |it| request(json!([user, thought, a, b, one, result("b", it)]));
    let search = json!({"type": "google_search_call", "id": "s"});
    let found = json!({"type": "google_search_result", "call_id": "s", "result": []});
    Samples::new()
        .at(AfterTools, ending_with(json!(NEWEST)))
        .at(AfterTools, ending_with(json!([text])))
        .at(AfterTools, ending_with(json!({"rows": [1, NEWEST]})))
        .at(
            AfterTools,
            json!({"previous_interaction_id": "i", "input": [result("a", json!(NEWEST))]}),
        )
        .at(Prompt, request(json!(NEWEST)))
        .at(Prompt, request(json!([text])))
        .at(Prompt, request(json!([user, a, one, say("user_input", &text)])))
        .at(End, request(json!([user, search, found, say("model_output", &text)])))
        .at(MID_BATCH, json!([user, a, b, one]))
        .malformed(json!([user, text]))
        .malformed(json!([{"type": "function_call_output", "output": "1"}]))
}

fn langchain() -> Samples {
    let say = |kind, content: Value| json!({"type": kind, "id": kind, "content": content});
    let human = say("human", json!("go"));
    let call = |id| json!({"id": id, "name": "f", "args": {}, "type": "tool_call"});
    let calls = json!({"type": "ai", "content": "", "tool_calls": [call("a"), call("b")]});
    let tool = |id, status, content: Value| json!({"type": "tool", "id": id, "tool_call_id": id, "status": status, "content": content});
    let a = tool("a", "success", json!("1"));
    let parts =
        json!([NEWEST, {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}]);
    Samples::new()
        .at(AfterTools, json!({"messages": [human, calls, a, tool("b", "error", json!(NEWEST))]}))
        .at(AfterTools, json!([human, calls, a, tool("b", "success", parts)]))
        .at(Prompt, json!([say("system", json!("Be brief.")), say("human", json!(NEWEST))]))
        .at(End, json!([human, say("ai", json!(NEWEST))]))
        .at(MID_BATCH, json!([human, calls, a]))
        .malformed(json!([{"type": "tool", "data": {}}]))
}

#[cfg(feature = "rig")]
fn rig() -> Samples {
    use rig_agent::core::message::Message;

    let say = |role, content: Value| json!({"role": role, "content": content});
    let text = |text| json!({"type": "text", "text": text});
    let user = json!(Message::user("go"));
    let function = json!({"name": "f", "arguments": {}});
    let call = |id| json!({"type": "toolcall", "id": {"provider": id}, "function": function});
    let calls = say("assistant", json!([call("a"), call("b")]));
    let result = |id, part: Value| json!({"type": "toolresult", "call": {"provider": id}, "name": "f", "content": [part]});
    let one = result("a", text("1"));
    let mut failed = result("b", text(NEWEST));
    failed["is_error"] = true.into();
    let structured = result("b", json!({"type": "json", "value": {"rows": [NEWEST]}}));
    Samples::new()
        .at(AfterTools, json!([user, calls, say("user", json!([one, failed]))]))
        .at(AfterTools, json!([user, calls, say("user", json!([one, structured]))]))
        .at(Prompt, json!([Message::system("Be brief."), Message::user(NEWEST)]))
        .at(End, json!([user, Message::assistant(NEWEST)]))
        .at(MID_BATCH, json!([user, calls, say("user", json!([one]))]))
        .malformed(json!([say("user", json!("a bare string"))]))
        .malformed(json!([say("tool", json!([]))]))
        .validated_by(|list| {
            let messages = serde_json::from_value::<Vec<Message>>(list.clone());
            messages.map(drop).map_err(|error| error.to_string())
        })
}
