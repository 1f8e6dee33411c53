use drift_guard_adapters::wire::Format::OpenAiResponses as Responses;
use drift_guard_adapters::{Boundary, Skip};
use serde_json::json;

use super::*;

const WAITS: Boundary = Boundary::Skip(Skip::MidBatch);

fn call(id: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"})
}

fn output(id: &str, text: &str) -> Value {
    json!({"type": "function_call_output", "call_id": id, "output": text})
}

fn inputs() -> [Value; 3] {
    let from_agent = |part| json!({"type": "agent_message", "author": "a", "content": [part]});
    [
        json!({"type": "compaction", "encrypted_content": "c2ln"}),
        from_agent(json!({"type": "input_text", "text": "ready"})),
        from_agent(json!({"type": "encrypted_content", "encrypted_content": "c2ln"})),
    ]
}

fn at(list: Value) -> Boundary {
    Responses.boundary(&list).unwrap()
}

#[test]
fn only_an_async_call_may_stay_open() {
    let mut slow = call("slow");
    slow["async"] = true.into();
    assert_eq!(at(json!([slow, call("a"), output("a", "1")])), Boundary::AfterTools);
    assert_eq!(at(json!([slow, say("user", "more")])), Boundary::Prompt);
    assert_eq!(at(json!([slow, call("a"), output("slow", "1")])), WAITS);
    slow["async"] = false.into();
    assert_eq!(at(json!([slow, call("a"), output("a", "1")])), WAITS);
}

#[test]
fn a_search_that_the_client_runs_needs_its_result() {
    let search = json!({"type": "tool_search_call", "execution": "client", "call_id": "s"});
    let found = json!({"type": "tool_search_output", "execution": "client", "call_id": "s"});
    assert_eq!(at(json!([search, call("a"), output("a", "1")])), WAITS);
    assert_eq!(at(json!([search, found])), Boundary::Prompt);
}

#[test]
fn a_trailing_setting_is_passed_over() {
    for kind in
        ["configuration_update", "current_time_reminder", "reasoning_deadline", "additional_tools"]
    {
        let role = (kind == "additional_tools").then_some("developer");
        let list = |text: &str| json!([call("a"), output("a", text), {"type": kind, "role": role}]);
        assert_eq!(with_mail(Responses, &list("1")), list(&format!("1\n{APPENDIX}")));
        assert_eq!(
            at(json!([say("assistant", "done"), {"type": kind, "role": role}])),
            Boundary::End
        );
    }
}

#[test]
fn mail_follows_a_compaction_or_another_agents_message() {
    for input in inputs() {
        let go = say("user", "go");
        let list = json!([go, input]);
        assert_eq!(with_mail(Responses, &list), json!([go, input, say("user", PENDING_USER)]));
        assert_eq!(at(json!([call("a"), input])), WAITS);
        goes_through_the_life_cycle(
            Responses,
            &list,
            &json!([go, input, say("assistant", "LATER")]),
        );
    }
}

#[test]
fn a_request_for_a_compaction_gets_no_mail() {
    let request = json!([say("user", "go"), {"type": "compaction_trigger"}]);
    let mut sent = request.clone();
    let outcome = Delivery::new(with_hi(Policy::default())).before(&Responses, &mut sent).unwrap();
    assert!(outcome.to_string().contains("asks for a compaction"), "{outcome}");
    assert_eq!(sent, request);
}
