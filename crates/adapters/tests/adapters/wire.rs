use drift_guard_adapters::wire::Format::{self, Anthropic, Gemini, OpenAiChat, OpenAiResponses};
use drift_guard_adapters::{Boundary, BoundaryHook, Skip};
use drift_guard_core::{Policy, Site};
use serde_json::{Value, json};

use crate::support::*;

const REMINDER: &str =
    "<system-reminder>\n[drift-guard site=system_reminder]\n- from pm: hi\n</system-reminder>";

fn placed(format: Format, site: Site, last: &Value) -> Value {
    let mut list = json!([last]);
    format.deliver(&with_hi(Policy::default().with_site(site)), &mut list).unwrap();
    list
}

fn gemini_result(response: Value) -> Value {
    json!({"role": "user", "parts": [{"functionResponse": {"name": "f", "response": response}}]})
}

fn anthropic_result(content: Value, beside: Option<&str>) -> Value {
    let mut parts = vec![json!({"type": "tool_result", "tool_use_id": "a", "content": content})];
    parts.extend(beside.map(|text| json!({"type": "text", "text": text})));
    json!({"role": "user", "content": parts})
}

#[test]
fn each_site_of_each_format() {
    let longer = format!("1\n{APPENDIX}");
    let output = |text: &str| json!({"type": "function_call_output", "output": text});
    let gemini = |text: &str| gemini_result(json!({"output": text}));
    let turn = |text| json!({"role": "user", "parts": [{"text": text}]});
    let anthropic = |text: &str, beside| anthropic_result(json!(text), beside);
    let beside = |last: Value, appended: Value, user: Value, reminder: Value| {
        (last.clone(), [json!([appended]), json!([last, user]), json!([last, reminder])])
    };
    let user = || say("user", PENDING_USER);
    for (format, (last, expected)) in [
        (
            OpenAiChat,
            beside(say("tool", "1"), say("tool", &longer), user(), say("system", REMINDER)),
        ),
        (OpenAiResponses, beside(output("1"), output(&longer), user(), say("developer", REMINDER))),
        (Gemini, beside(gemini("1"), gemini(&longer), turn(PENDING_USER), turn(REMINDER))),
        (
            Anthropic,
            (
                anthropic("1", None),
                [(&*longer, None), ("1", Some(PENDING_USER)), ("1", Some(REMINDER))]
                    .map(|(text, beside)| json!([anthropic(text, beside)])),
            ),
        ),
    ] {
        let sites = [Site::ToolResultAppendix, Site::PendingUser, Site::SystemReminder];
        assert_eq!(sites.map(|site| placed(format, site, &last)), expected, "{format}");
    }
}

#[test]
fn a_structured_gemini_result_gets_a_key_of_its_own() {
    let list = placed(Gemini, Site::Auto, &gemini_result(json!({"z": 1, "a": [2]})));
    let response = &list[0]["parts"][0]["functionResponse"]["response"];
    let expected = json!({"z": 1, "a": [2], "drift_guard": format!("\n{APPENDIX}")});
    assert_eq!(response.to_string(), expected.to_string());
}

#[test]
fn the_gemini_sdks_dump_is_read() {
    let result = json!({"id": null, "name": "f", "response": {"output": "1"}});
    let part = json!({"text": null, "function_call": null, "function_response": result});
    let list = placed(Gemini, Site::Auto, &json!({"role": "tool", "parts": [part]}));
    let output = &list[0]["parts"][0]["function_response"]["response"]["output"];
    assert_eq!(*output, format!("1\n{APPENDIX}"));
}

#[test]
fn a_result_that_cannot_hold_text_has_the_mail_beside_it() {
    let screenshot = json!({"type": "computer_call_output", "output": {"image_url": "u"}});
    let list = placed(OpenAiResponses, Site::Auto, &screenshot);
    assert_eq!(list, json!([screenshot, say("user", PENDING_USER)]));

    let references = |beside| anthropic_result(json!([{"type": "tool_reference"}]), beside);
    assert_eq!(placed(Anthropic, Site::Auto, &references(None))[0], references(Some(PENDING_USER)));

    let taken = gemini_result(json!({"drift_guard": 7}));
    let list = placed(Gemini, Site::Auto, &taken);
    assert_eq!((&list[0], &list[1]["parts"][0]["text"]), (&taken, &json!(PENDING_USER)));
}

#[test]
fn a_new_prompt_never_sends_mail_back_to_an_old_result() {
    let old = [step(Some("a"), "", "1"), vec![say("assistant", "done")]].concat();
    let mut list = json!([old.clone(), vec![say("user", "more")]].concat());
    OpenAiChat.deliver(&with_hi(Policy::default()), &mut list).unwrap();
    assert_eq!(list, json!([old, vec![say("user", &format!("more\n{PENDING_USER}"))]].concat()));
}

#[test]
fn calls_with_repeated_or_missing_ids_are_counted() {
    for id in [json!("same"), json!(""), json!(null)] {
        let calls = json!({"role": "assistant", "tool_calls": [{"id": id}, {"id": id}]});
        let result = json!({"role": "tool", "tool_call_id": id, "content": "1"});
        let at = |list| OpenAiChat.boundary(&list).unwrap();
        assert_eq!(at(json!([calls, result])), Boundary::Skip(Skip::MidBatch));
        assert_eq!(at(json!([calls, result, result])), Boundary::AfterTools);
    }
}

#[test]
fn nothing_placed_says_why() {
    for (mut list, why) in [
        (json!([step(Some("a"), "", "")[0]]), "ends in the middle of a tool batch"),
        (json!([say("system", "Be brief.")]), "has no prompt or tool result"),
        (json!([say("assistant", "done")]), "follows the model's last turn"),
    ] {
        let outcome = OpenAiChat.deliver(&with_hi(Policy::default()), &mut list).unwrap();
        assert!(outcome.to_string().starts_with("nothing placed: "));
        assert!(outcome.to_string().ends_with(why), "{outcome}");
    }
}

#[test]
fn only_the_tail_is_read() {
    let unreadable = json!(7);
    let mut list = json!([vec![unreadable, say("user", "go")], step(Some("a"), "", "1")].concat());
    assert!(OpenAiChat.deliver(&with_hi(Policy::default()), &mut list).unwrap().is_placed());
}

#[test]
fn mail_waits_for_as_long_as_an_anthropic_server_tool_runs() {
    let model = |parts: Value| json!({"role": "assistant", "content": parts});
    let call = |caller: Value| json!({"type": "tool_use", "id": "a", "caller": caller});
    let from_code = call(json!({"type": "code_execution_20250825", "tool_id": "s"}));
    let start = json!({"type": "server_tool_use", "id": "s"});
    let end = json!({"type": "code_execution_tool_result", "tool_use_id": "s"});
    let (result, waits) = (anthropic_result(json!("[1]"), None), Boundary::Skip(Skip::MidBatch));

    let mut list = Vec::new();
    for (more, expected) in [
        (vec![model(json!([start, from_code])), result.clone()], waits),
        (vec![model(json!([from_code])), result.clone()], waits),
        (vec![model(json!([end, call(json!({"type": "direct"}))])), result], Boundary::AfterTools),
        // A turn that was paused, and went on in a second message.
        (vec![model(json!([start]))], waits),
        (vec![model(json!([end]))], Boundary::End),
        (vec![say("user", "more")], Boundary::Prompt),
    ] {
        list.extend(more);
        assert_eq!(Anthropic.boundary(&json!(list)).unwrap(), expected, "{list:?}");
    }
}

#[test]
fn mail_never_turns_a_gemini_success_into_an_error() {
    let mail = format!("\n{APPENDIX}");
    for (response, expected) in [
        (
            json!({"output": [1], "error": ""}),
            json!({"output": [1], "error": "", "drift_guard": mail}),
        ),
        (json!({"error": "no"}), json!({"error": format!("no{mail}")})),
    ] {
        assert_eq!(
            placed(Gemini, Site::Auto, &gemini_result(response))[0],
            gemini_result(expected)
        );
    }
}

#[test]
fn the_ai_sdks_messages_are_not_taken_for_openai_chat() {
    let call = |id| json!({"type": "tool-call", "toolCallId": id});
    let mut half_answered = json!([
        {"role": "assistant", "content": [call("a"), call("b")]},
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "a"}]},
    ]);
    let mailbox = with_hi(Policy::default());
    let error = OpenAiChat.deliver(&mailbox, &mut half_answered).unwrap_err().to_string();
    assert!(error.contains("at /1: a tool-result part belongs to the AI SDK"), "{error}");
    assert_eq!(counts(&mailbox), (1, 0, 0));
}
