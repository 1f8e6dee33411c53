use drift_guard_adapters::wire::Format::*;
use serde_json::json;

use super::*;

fn saying(part: Value) -> Value {
    json!([{"role": "user", "content": [part]}])
}

#[test]
fn each_request_is_told_from_those_that_look_like_it() {
    let (go, result) = (json!([say("user", "go")]), json!({"type": "function_result"}));
    let instructed = json!([say("system", "Be brief."), say("user", "go")]);
    let chat_tools = json!([{"type": "function", "function": {}}]);
    for (format, request) in [
        (AiSdk, json!([{"role": "tool", "content": [{"type": "tool-result"}]}])),
        (AiSdk, json!({"messages": [{"role": "assistant", "content": [{"type": "tool-call"}]}]})),
        (AiSdk, json!({"prompt": go})),
        (AiSdk, saying(json!({"type": "file", "mediaType": "image/png"}))),
        (BedrockConverse, json!({"messages": saying(json!({"text": "go"}))})),
        (BedrockConverse, saying(json!({"toolResult": {}}))),
        (GeminiInteractions, json!({"previous_interaction_id": "i", "input": "go"})),
        (GeminiInteractions, json!({"model": "gemini-3", "input": "go"})),
        (GeminiInteractions, json!({"input": {"type": "text", "text": "go"}})),
        (GeminiInteractions, json!({"input": [result]})),
        (GeminiInteractions, json!([{"type": "function_call"}, result])),
        (OpenAiResponses, json!({"input": "go", "prompt": {"id": "p"}})),
        (OpenAiResponses, json!({"model": "gemini-3", "input": go})),
        (OpenAiResponses, json!([{"type": "agent_message", "content": []}])),
        (Anthropic, json!({"model": "claude-5", "max_tokens": 9, "messages": go})),
        (Anthropic, json!({"system": "Be brief.", "max_tokens": 9, "messages": go})),
        (Anthropic, json!({"tools": [{"input_schema": {}}], "messages": go})),
        (Anthropic, saying(json!({"type": "image", "source": {}}))),
        (OpenAiChat, json!({"model": "claude-5", "max_tokens": 9, "messages": instructed})),
        (
            OpenAiChat,
            json!({"model": "claude-5", "max_tokens": 9, "messages": go, "tools": chat_tools}),
        ),
        (OpenAiChat, json!({"model": "claude-5", "messages": go})),
        (OpenAiChat, saying(json!({"image_url": {"url": "u"}}))),
        // Mistral's reasoning, and Cohere's results.
        (
            OpenAiChat,
            json!([{"role": "assistant", "content": [{"type": "thinking", "thinking": []}]}]),
        ),
        (OpenAiChat, json!([{"role": "tool", "content": [{"type": "document", "document": {}}]}])),
    ] {
        assert_eq!(Format::detect(&request).unwrap(), format, "{request}");
    }
}

#[test]
fn a_plain_completion_and_a_mix_are_refused() {
    let mix = json!([{"role": "tool"}, saying(json!({"toolResult": {}}))[0]]);
    for (request, error) in [
        (json!({"prompt": "Once upon"}), "expected a list of messages"),
        (mix, "at /1: this is bedrock-converse, but /0 is openai-chat"),
    ] {
        let found = Format::detect(&request).unwrap_err().to_string();
        assert!(found.contains(error), "{found}");
    }
}
