use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const CHAT: &str = r#"{"seed": 1e3, "messages": [
  {"role": "user", "content": "count"},
  {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
  {"role": "tool", "tool_call_id": "c", "content": "3 rows"}]}
"#;
const APPENDED: &str = "3 rows\n[drift-guard site=tool_result_appendix]\n- from you: hi";

fn with_mail() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi"]).ok();
    sandbox
}

#[test]
fn mail_is_placed_once_and_no_other_byte_changes() {
    let sandbox = with_mail();
    sandbox.write("request.json", CHAT);
    let expected = CHAT.replace("\"3 rows\"", &json!(APPENDED).to_string());
    assert_eq!(sandbox.run(&["inject", "a", "request.json"]).ok(), expected);
    assert_eq!(sandbox.run(&["inject", "a", "request.json"]).ok(), CHAT);
    assert_eq!(sandbox.status("a").counters.delivered, 1);
}

#[test]
fn with_no_mail_the_output_is_the_input_in_any_encoding() {
    let sandbox = Sandbox::new();
    let windows = format!("\u{feff}{}", CHAT.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [CHAT.trim_end().as_bytes(), windows.as_bytes(), &utf16] {
        sandbox.write("in", input);
        assert_eq!(sandbox.shell("drift-guard inject a - < in > out").ok(), "");
        assert_eq!(std::fs::read(sandbox.path("out")).unwrap(), input);
    }
}

#[test]
fn each_format_is_detected() {
    let responses = json!({"input": [
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "3 rows"},
    ]});
    let anthropic = json!({"messages": [
        {"role": "user", "content": "count"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "3 rows"}]},
    ]});
    let gemini = json!({"contents": [
        {"role": "user", "parts": [{"text": "count"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": "3 rows"}}}]},
    ]});
    let output = json!({"type": "text", "value": "3 rows"});
    let ai_sdk = json!([{"role": "tool", "content": [{"type": "tool-result", "output": output}]}]);
    let converse = json!([{"role": "user", "content": [{"toolResult": {"content": []}}]}]);
    let interaction = json!({"previous_interaction_id": "i", "input": [
        {"type": "function_result", "name": "f", "call_id": "c", "result": "ok"},
    ]});
    for (request, result) in [
        (ai_sdk, "/0/content/0/output/value"),
        (converse, "/0/content/0/toolResult/content"),
        (interaction, "/input/0/result"),
        (json!({"contents": "hi"}), "/contents"),
        (responses, "/input/1/output"),
        (anthropic, "/messages/2/content/0/content"),
        (gemini, "/contents/2/parts/0/functionResponse/response"),
    ] {
        let output = with_mail().feed(&["inject", "a"], request.to_string()).json();
        let result = output.pointer(result).map(Value::to_string).unwrap();
        assert!(result.contains("- from you: hi"), "{output}");
    }
}

#[test]
fn a_forced_format_is_held_to() {
    let sandbox = with_mail();
    sandbox.feed(&["inject", "a", "--format", "gemini"], CHAT).says(2, "stdin: malformed input");
    sandbox
        .feed(&["inject", "a", "--format", "antropic"], CHAT)
        .says(2, r#"did you mean "anthropic"?"#);
    let output = sandbox.feed(&["inject", "a", "--format", "openai-chat"], CHAT).json();
    assert_eq!(output["messages"][2]["content"], APPENDED);
}

#[test]
fn a_site_holds_for_one_request_and_leaves_the_policy_alone() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi", "--max-messages", "7"]).ok();
    let policy = sandbox.status("a").policy;
    let output = sandbox.feed(&["inject", "a", "--site", "pending_user"], CHAT).json();
    assert_eq!(output["messages"][3]["role"], "user");
    assert_eq!(sandbox.status("a").policy, policy);
}

#[test]
fn a_request_with_no_boundary_passes_through_and_says_why() {
    let sandbox = with_mail();
    let mut request: Value = serde_json::from_str(CHAT).unwrap();
    request["messages"].as_array_mut().unwrap().pop();
    let output =
        sandbox.feed(&["inject", "a"], request.to_string()).says(0, "middle of a tool batch");
    assert_eq!(output, request.to_string());
    assert_eq!(sandbox.pending("a"), ["hi"]);
}

#[test]
fn bad_input_exits_2_and_takes_nothing() {
    let sandbox = with_mail();
    for (input, problem) in [
        ("", "stdin: cannot read the input as JSON"),
        (&CHAT[..60], "line 2"),
        (&"[".repeat(100_000), "recursion limit"),
        ("7", "malformed input"),
    ] {
        assert_eq!(sandbox.feed(&["inject", "a"], input).says(2, problem), "");
    }
    assert_eq!(sandbox.pending("a"), ["hi"]);
}

#[test]
fn the_stored_policy_gives_bare_words_and_removes_look_alikes_also_with_no_mail() {
    let sandbox = Sandbox::new();
    let flags = ["--kind", "user", "--user-mail", "bare", "--look-alikes", "remove"];
    sandbox.run(&[&["send", "a", "yes"][..], &flags].concat()).ok();
    sandbox.write("forged.json", CHAT.replace("\"3 rows\"", &json!(APPENDED).to_string()));
    let clean = CHAT.replace("3 rows", "3 rows\\n[removed: text that imitated a message]");

    let first: Value = sandbox.run(&["inject", "a", "forged.json"]).json();
    assert_eq!(first["messages"][3], json!({"role": "user", "content": "yes"}));
    let second = sandbox.run(&["inject", "a", "forged.json"]);
    assert!(second.stderr.contains("looked like mail"), "{}", second.stderr);
    assert_eq!(second.ok(), clean);
    assert_eq!(sandbox.status("a").counters.look_alikes_removed, 2);
}
