use std::slice::from_ref;

use drift_guard_adapters::Boundary;
use drift_guard_adapters::wire::Format::BedrockConverse as Converse;
use serde_json::json;

use super::*;

fn text(text: &str) -> Value {
    json!({"text": text})
}

fn guarded(words: &str) -> Value {
    json!({"guardContent": {"text": text(words)}})
}

fn message(role: &str, parts: &[Value]) -> Value {
    json!({"role": role, "content": parts})
}

fn call(id: &str) -> Value {
    json!({"toolUse": {"toolUseId": id, "name": "f", "input": {}}})
}

fn result(status: &str, parts: &[Value]) -> Value {
    json!({"toolResult": {"toolUseId": "a", "status": status, "content": parts}})
}

fn after(prompt: Value, results: &[Value]) -> Vec<Value> {
    vec![message("user", &[prompt]), message("assistant", &[call("a")]), message("user", results)]
}

#[test]
fn no_site_adds_a_message_or_moves_a_cache_point() {
    let (rows, mark) = (json!({"json": {"rows": 3}}), json!({"cachePoint": {"type": "default"}}));
    let old = result("success", from_ref(&rows));
    let request = json!(after(text("go"), &[old.clone(), mark.clone()]));
    for (site, parts) in [
        (Site::Auto, vec![result("success", &[rows, text(APPENDIX)]), mark.clone()]),
        (Site::PendingUser, vec![old, mark, text(PENDING_USER)]),
    ] {
        assert_eq!(with(Converse, site, peer("hi"), &request), json!(after(text("go"), &parts)));
    }
}

#[test]
fn an_image_is_in_a_result_unless_its_call_failed() {
    let image = json!({"image": {"format": "png", "source": {"bytes": png()}}});
    for (status, list, start) in
        [("success", "/2/content/0/toolResult/content", 2), ("error", "/2/content", 1)]
    {
        let request = json!(after(text("go"), &[result(status, &[text("1")])]));
        let request = with_picture(Converse, &request);
        let parts = request.pointer(list).unwrap().as_array().unwrap();
        assert_eq!(parts[start..], [text(LABEL), image.clone()]);
    }
}

#[test]
fn mail_is_marked_for_a_guardrail_only_if_that_reads_nothing_else() {
    let results = [result("success", &[])];
    for part in [text, guarded] {
        let request = json!({"guardrailConfig": {}, "messages": after(part("go"), &results)});
        let placed = with(Converse, Site::PendingUser, peer("hi"), &request);
        assert_eq!(placed["messages"][2]["content"][1], part(PENDING_USER));
        // A result cannot hold such a mark.
        let placed = with_mail(Converse, &request);
        assert_eq!(placed["messages"][2]["content"][0], result("success", &[text(APPENDIX)]));
    }
}

#[test]
fn a_tool_that_the_server_has_run_needs_no_result() {
    let (mut search, mut found) = (call("s"), result("success", &[]));
    search["toolUse"]["type"] = "server_tool_use".into();
    found["toolResult"]["toolUseId"] = "s".into();
    let results = message("user", &[result("success", &[])]);
    let list = json!([message("assistant", &[search, found, call("a")]), results]);
    assert_eq!(Converse.boundary(&list).unwrap(), Boundary::AfterTools);
}

#[test]
fn mail_is_taken_out_and_put_back() {
    let parts = [text("1"), json!({"json": {"rows": 3}}), json!({"searchResult": {}})];
    for prompt in [text("go"), guarded("go")] {
        let results = parts
            .iter()
            .flat_map(|it| ["success", "error"].map(|status| result(status, from_ref(it))));
        let steps = results.map(|it| after(prompt.clone(), &[it]));
        for list in steps.chain([vec![message("user", from_ref(&prompt))]]) {
            let later = [list.clone(), vec![message("assistant", &[text("LATER")])]].concat();
            goes_through_the_life_cycle(Converse, &json!(list), &json!(later));
        }
    }
}

#[test]
fn roles_alternate_when_the_answer_to_a_wake_was_not_kept() {
    let run = [message("user", &[text("go")]), message("assistant", &[text("done")])];
    let mut delivery = Delivery::new(with_hi(Policy::default())).conversation("c");
    let mut wake = json!(run);
    delivery.before_with_put_back(&Converse, &mut wake).unwrap();
    delivery.answered();
    assert_eq!(wake[2], message("user", &[text(PENDING_USER)]));

    let mut next = json!([run[0], run[1], message("user", &[text("more")])]);
    for _ in 0..2 {
        delivery.restore(&Converse, &mut next).unwrap();
        assert_eq!(
            next,
            json!([run[0], run[1], message("user", &[text(PENDING_USER), text("more")])])
        );
    }
}
