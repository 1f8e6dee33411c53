//! What the proxy's choices rest on, where no socket is needed to see it.

use std::time::Duration;

use drift_guard_adapters::Failure;
use drift_guard_adapters::proxy::{
    AnswerReader, Declared, MailIn, MainConversation, Outline, PassOver, Progress, Role,
};
use drift_guard_adapters::wire::Format;
use drift_guard_core::Timestamp;
use serde_json::{Value, json};

fn read(format: Format, body: &str, piece: usize) -> Progress {
    let mut reader = AnswerReader::new(format, 200);
    body.as_bytes().chunks(piece).for_each(|it| reader.feed(it));
    reader.finish(true);
    reader.progress().clone()
}

#[test]
fn an_answer_reads_the_same_in_any_pieces_and_line_endings() {
    let events = [
        ": keep-alive",
        r#"event: message_start|data: {"type": "message_start", "message": {"content": []}}"#,
        r#"data:{"type": "content_block_start",|data: "content_block": {"type": "text", "text": "é"}}"#,
        r#"data: {"type": "content_block_start", "content_block": {"type": "tool_use"}}"#,
    ];
    for (count, verdict, has_call) in
        [(2, Err(Failure::InDoubt), None), (3, Ok(()), Some(false)), (4, Ok(()), Some(true))]
    {
        for (ending, piece) in [("\n", 1), ("\r\n", 1), ("\n", 7), ("\r\n", 4096)] {
            let body = events[..count].join("||").replace('|', ending);
            assert_eq!(
                read(Format::Anthropic, &body, piece),
                Progress { verdict: Some(verdict.clone()), has_call }
            );
        }
    }
    let array = r#"[{"candidates": [{"content": {"parts": [{"text": "a"}]}}]},
        {"candidates": [{"content": {"parts": [{"functionCall": {"name": "ls"}}]}}]}]"#;
    assert_eq!(
        read(Format::Gemini, array, 5),
        Progress { verdict: Some(Ok(())), has_call: Some(true) }
    );
}

#[test]
fn a_filter_that_stops_an_answer_before_its_first_word_is_a_refusal() {
    for (format, answer) in [
        (
            Format::OpenAiChat,
            json!({"choices": [{"message": {"role": "assistant", "content": null}, "finish_reason": "content_filter"}]}),
        ),
        (Format::OpenAiChat, json!({"error": {"code": 400, "message": "flagged"}})),
        (
            Format::OpenAiResponses,
            json!({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}),
        ),
        (
            Format::OpenAiResponses,
            json!({"status": "incomplete", "output": [], "incomplete_details": {"reason": "content_filter"}}),
        ),
        (Format::Anthropic, json!({"content": [], "stop_reason": "refusal"})),
        (Format::Gemini, json!({"promptFeedback": {"blockReason": "SAFETY"}})),
    ] {
        let verdict = read(format, &answer.to_string(), 100).verdict;
        assert!(matches!(verdict, Some(Err(Failure::Refused(_)))), "{answer}: {verdict:?}");
    }
    let empty = json!({"content": [], "stop_reason": "end_turn"}).to_string();
    assert_eq!(read(Format::Anthropic, &empty, 100).verdict, Some(Ok(())));
}

fn request(system: &str, tool: &str, after_result: &[&str]) -> Value {
    let mut results = vec![json!({"type": "tool_result", "tool_use_id": "1", "content": "ok"})];
    results.extend(after_result.iter().map(|text| json!({"type": "text", "text": text})));
    json!({"system": system, "tools": [{"name": tool}], "messages": [
        {"role": "user", "content": "the task"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": tool, "input": {}}]},
        {"role": "user", "content": results},
    ]})
}

fn meet(main: &mut MainConversation, request: &Value, minutes: u64) -> Role {
    let now = Timestamp::from_millis(Duration::from_mins(minutes + 1).as_millis() as u64);
    main.meet(
        &Declared::of(|_| None),
        &Outline::of(Format::Anthropic, request.into()).unwrap(),
        MailIn::Results,
        now,
    )
}

#[test]
fn a_prompt_that_is_joined_to_results_is_a_prompt_and_a_reminder_is_not() {
    let mut main = MainConversation::default();
    assert_eq!(meet(&mut main, &request("agent", "ls", &["Summarise this."]), 0), Role::Prompt);
    assert_eq!(
        meet(&mut main, &request("agent", "ls", &["<system-reminder>a</system-reminder>"]), 0),
        Role::Main
    );
}

#[test]
fn a_subagent_with_its_parents_prompt_is_not_its_parent_until_the_run_is_an_hour_old() {
    let (mut main, mut first) = (MainConversation::default(), request("agent", "ls", &[]));
    first["messages"].as_array_mut().unwrap().truncate(1);
    meet(&mut main, &first, 0);
    main.set_running(true);
    let other = request("subagent", "grep", &[]);
    assert_eq!(meet(&mut main, &other, 59), Role::Side(PassOver::OtherTools));
    assert_eq!(meet(&mut main, &other, 61), Role::Main);
}

#[test]
fn a_subagent_that_makes_its_parents_call_does_not_continue_its_parents_conversation() {
    let mut main = MainConversation::default();
    let mut other = request("agent", "ls", &[]);
    meet(&mut main, &other, 0);
    other["tools"][0]["name"] = "grep".into();
    for pointer in ["/messages/0/content", "/messages/1/content/0/input"] {
        let mut subagent = other.clone();
        *subagent.pointer_mut(pointer).unwrap() = "its own".into();
        assert_eq!(meet(&mut main, &subagent, 1), Role::Side(PassOver::OtherTools), "{pointer}");
    }
    assert_eq!(meet(&mut main, &other, 1), Role::Main);
}
