use drift_guard_adapters::wire::Format::*;
use drift_guard_adapters::{Boundary, Edit};
use serde_json::json;

use super::*;

fn saying(part: Value) -> Value {
    json!([{"role": "user", "content": [part]}])
}

#[test]
fn each_request_is_told_from_those_that_look_like_it() {
    let (go, result) = (json!([say("user", "go")]), json!({"type": "function_result"}));
    let instructed = json!([say("system", "Be brief."), say("user", "go")]);
    let text = saying(json!({"type": "text", "text": "go"}));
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
        (GeminiInteractions, json!({"model": "gemini-3", "input": text})),
        (GeminiInteractions, json!({"model": "models/gemini-3", "input": "go"})),
        (GeminiInteractions, json!({"input": [say("model", "so?"), say("user", "go")]})),
        (GeminiInteractions, json!([say("model", "so?"), say("user", "go")])),
        (GeminiInteractions, saying(json!({"type": "image", "uri": "u"}))),
        (OpenAiResponses, json!({"model": "gemini-3", "input": text, "instructions": "Be brief."})),
        (
            OpenAiResponses,
            json!({"model": "gemini-3", "input": saying(json!({"type": "input_text"}))}),
        ),
        (OpenAiResponses, json!([{"type": "message", "role": "user", "content": "go"}])),
        (AiSdk, saying(json!({"type": "image", "image": "https://a.example/b.png"}))),
        (AiSdk, saying(json!({"type": "text", "text": "go", "providerOptions": {}}))),
        (AiSdk, json!([{"role": "assistant", "content": [{"type": "reasoning", "text": "hm"}]}])),
        (Anthropic, saying(json!({"type": "container_upload"}))),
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

#[test]
fn the_mails_part_has_the_type_of_the_text_beside_it() {
    let call = json!({"type": "function_call", "call_id": "c"});
    for model in ["gemini-3-flash", "gemma-4", "gpt-5"] {
        for kind in ["text", "input_text"] {
            let parts = json!([{"type": kind, "text": "go"}]);
            let result = json!({"type": "function_call_output", "call_id": "c", "output": parts});
            for (input, added) in [
                (saying(parts[0].clone()), "/input/0/content/1/type"),
                (json!([call, result]), "/input/1/output/1/type"),
            ] {
                let request = json!({"model": model, "input": input});
                let sent = with_mail(Format::detect(&request).unwrap(), &request);
                assert_eq!(sent.pointer(added), Some(&json!(kind)), "{sent}");
            }
        }
    }
}

#[test]
fn a_wake_among_geminis_turns_is_a_turn_and_no_step() {
    let turns = json!([say("user", "go"), say("model", "done")]);
    let block = drift_guard_core::Block::new(Site::PendingUser, "hi");
    let edits = GeminiInteractions.place(&turns, Boundary::End, &[block]).unwrap();
    let [Edit::Insert { value, .. }] = &edits[..] else { panic!("{edits:?}") };
    assert_eq!(*value, saying(json!({"type": "text", "text": "hi"}))[0]);
}
