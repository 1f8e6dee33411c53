use drift_guard_adapters::wire::{Format, inject};
use drift_guard_adapters::{BoundaryHook, Edit, Result, json_text};
use drift_guard_core::{Mailbox, Policy, TakeOptions};
use serde_json::json;

use crate::support::*;

fn injected(mailbox: &Mailbox, request: &str) -> Result<String> {
    let (text, staged) = inject(mailbox, request, None, TakeOptions::new())?;
    staged.commit().map(|_| text)
}

#[test]
fn every_other_byte_survives() {
    let request = concat!(
        "\u{feff}{ \"z\": 1.0, \"a\": [1e3, -0, 123456789012345678901234567890, 0.10],\r\n",
        "\"messages\": [], \"\\ud800\": \"\\\\ud800 \\u00e9\\/ \\ud83d\\ude00\",\r\n",
        "  \"mess\\u0061ges\" : [ {\"role\": \"tool\", \"content\" : \"cut \\ud83d@1\" }@2\r\n ] }\r\n",
    );
    let clean = request.replace("@1", "").replace("@2", "");
    assert_eq!(injected(&Mailbox::default(), &clean).unwrap(), clean);

    let mailbox = with_hi(Policy::default());
    mailbox.send(user("\"ok\"")).unwrap();
    let expected = request
        .replace("@1", r"\n[drift-guard site=tool_result_appendix]\n- from pm: hi")
        .replace(
            "@2",
            r#",{"role":"user","content":"[drift-guard site=pending_user]\n- from ada (user): \"ok\""}"#,
        );
    assert_eq!(injected(&mailbox, &clean).unwrap(), expected);
}

#[test]
fn each_kind_of_edit_splices() {
    let insert = |index| Edit::Insert { pointer: "/a".into(), index, value: json!(0) };
    let set = |pointer: &str| Edit::Set { pointer: pointer.into(), value: json!(0) };
    for (text, edit, expected) in [
        (r#"{"a": [ ]}"#, insert(0), r#"{"a": [0 ]}"#),
        (r#"{"a": [1.0]}"#, insert(0), r#"{"a": [0,1.0]}"#),
        (r#"{"a": [1 , 2]}"#, insert(1), r#"{"a": [1,0 , 2]}"#),
        (r#"{"a": { }}"#, set("/a/b~1c"), r#"{"a": {"b/c":0 }}"#),
        (r#"{"a": 1e3 }"#, set("/b"), r#"{"a": 1e3,"b":0 }"#),
        (r#"{"a": null }"#, set("/a"), r#"{"a": 0 }"#),
        (" [1]\n", set(""), " 0\n"),
    ] {
        assert_eq!(json_text::splice(text, &[edit]).unwrap(), expected);
    }
    assert!(json_text::splice(r#"{"a": [1]}"#, &[insert(2)]).is_err());
    assert!(json_text::splice("", &[set("/a")]).is_err());
}

#[test]
fn formats_are_detected_in_requests_and_bare_lists() {
    let result = json!({"type": "tool_result", "tool_use_id": "a"});
    for (format, key, item) in [
        (Format::OpenAiChat, "messages", say("tool", "1")),
        (Format::OpenAiResponses, "input", json!({"type": "function_call_output", "output": "1"})),
        (
            Format::OpenAiResponses,
            "input",
            json!({"role": "user", "content": [{"type": "input_text"}]}),
        ),
        (Format::Anthropic, "messages", json!({"role": "user", "content": [result]})),
        (Format::Gemini, "contents", json!({"parts": [{"text": "hi"}]})),
    ] {
        assert_eq!(Format::detect(&json!([item])).unwrap(), format);
        assert_eq!(Format::detect(&json!({key: [item]})).unwrap(), format);
        assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
    }
}

#[test]
fn a_request_that_fits_several_formats_comes_out_the_same_under_each() {
    for site in drift_guard_core::Site::ALL {
        let placed =
            [Format::OpenAiChat, Format::Anthropic, Format::OpenAiResponses].map(|format| {
                let mut list = json!([say("user", "a"), say("assistant", "b"), say("user", "c")]);
                format.deliver(&with_hi(Policy::default().with_site(*site)), &mut list).unwrap();
                list
            });
        assert!(placed.iter().all(|list| *list == placed[0]), "{placed:?}");
    }
}

#[test]
fn bad_input_names_its_place_and_leaves_the_mail() {
    let deep = "[".repeat(100_000);
    for (request, error) in [
        ("", "EOF while parsing a value at line 1"),
        ("{\n\"messages\": [,]}", "line 2 column 14"),
        (&deep, "recursion limit"),
        ("7", "at the top level: expected a list of messages"),
        (r#"{"messages": {}}"#, "at /messages: expected a list"),
        (r#"{"messages": [], "input": []}"#, "name the format"),
        (r#"[{"role": "tool"}, {"parts": []}]"#, "at /1: this is gemini, but /0 is openai-chat"),
        (
            r#"{"messages": [{"role": "Robot"}]}"#,
            "at /messages/0: OpenAI Chat has no role \"Robot\"",
        ),
        (
            r#"[{"role": "user", "content": [{"toolResult": {}}]}]"#,
            "of a toolResult must be a list",
        ),
        (
            r#"[{"role": "user", "content": [{"type": "text"}, {}]}]"#,
            "part 1 of \"content\" has no",
        ),
    ] {
        let mailbox = with_hi(Policy::default());
        let found = injected(&mailbox, request).unwrap_err().to_string();
        assert!(found.contains(error), "{found}");
        assert_eq!(counts(&mailbox), (1, 0, 0));
    }
}

#[test]
fn a_store_that_is_down_is_an_error() {
    let store = Shared::new();
    store.set_down(true);
    let error = injected(&store.open(Policy::default()), r#"{"input": "hi"}"#).unwrap_err();
    assert_eq!(error.to_string(), "no connection");
}
