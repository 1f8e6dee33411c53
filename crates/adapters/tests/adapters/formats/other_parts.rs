//! Messages that have `parts`, and are not in the format that they are given as.

use serde_json::json;

use super::*;

/// The error, once it is sure that the mail still waits.
fn refusal(format: Option<Format>, request: &Value) -> String {
    let mailbox = holding(Site::Auto, &[peer("hi")]);
    let injected = inject(&mailbox, &request.to_string(), format, TakeOptions::new());
    let error = injected.map(|(text, _)| text).expect_err(&format!("{format:?}")).to_string();
    assert_eq!(mailbox.pending().unwrap(), 1);
    error
}

#[test]
fn ui_messages_are_refused_in_every_format_with_the_cure() {
    let parts = json!([{"type": "text", "text": "go"}]);
    let tool = json!([{"type": "step-start"}, {"type": "tool-ls", "state": "output-available"}]);
    for message in [
        json!({"id": "1", "role": "user", "parts": parts}),
        json!({"role": "user", "parts": parts}),
        json!({"id": "1", "role": "user", "content": "go", "parts": parts}),
        json!({"id": "1", "role": "user", "parts": []}),
        json!({"id": "1", "role": "assistant", "parts": tool}),
    ] {
        let list = json!([message]);
        let mut cases = vec![(None, json!({"contents": list})), (None, json!({"input": list}))];
        cases.push((None, json!({"prompt": list})));
        for format in Format::ALL.iter().copied().map(Some).chain([None]) {
            cases.extend([(format, list.clone()), (format, json!({"messages": list}))]);
        }
        for (format, request) in cases {
            let error = refusal(format, &request);
            assert!(error.contains("/0: this is a UI message"), "{format:?} {request}: {error}");
            assert!(error.contains("convertToModelMessages"), "{error}");
        }
    }
}

#[test]
fn other_libraries_parts_are_not_taken_for_geminis() {
    // Pydantic AI's, A2A's and OpenTelemetry's.
    for message in [
        json!({"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "go"}]}),
        json!({"role": "user", "parts": [{"kind": "text", "text": "go"}]}),
        json!({"role": "user", "parts": [{"type": "text", "content": "go"}]}),
    ] {
        for request in [json!([message]), json!({"messages": [message]})] {
            let error = refusal(None, &request);
            assert!(error.contains("which no part of Gemini has"), "{error}");
        }
    }
}

#[test]
fn geminis_turns_are_refused_in_the_other_formats() {
    let turns = json!([{"role": "user", "parts": [{"text": "go"}]}]);
    for &format in Format::ALL.iter().filter(|it| **it != Format::Gemini) {
        let error = refusal(Some(format), &turns);
        assert!(error.contains(r#"it has "parts" where this format has "content""#), "{error}");
    }
}
