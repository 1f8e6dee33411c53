use drift_guard_adapters::wire::Format::AiSdk;
use drift_guard_adapters::{Boundary, Skip};
use serde_json::json;

use super::*;

fn call(id: &str) -> Value {
    json!({"type": "tool-call", "toolCallId": id, "toolName": "f", "input": {}})
}

fn result(id: &str, output: &Value) -> Value {
    json!({"type": "tool-result", "toolCallId": id, "toolName": "f", "output": output})
}

fn message(role: &str, parts: &[Value]) -> Value {
    json!({"role": role, "content": parts})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn output(kind: &str, value: Value) -> Value {
    json!({"type": kind, "value": value})
}

fn after(output: &Value) -> Vec<Value> {
    vec![
        say("user", "go"),
        message("assistant", &[call("a")]),
        message("tool", &[result("a", output)]),
    ]
}

/// Each kind of output that can hold mail, without it and with it.
fn outputs() -> Vec<(Value, Value)> {
    let (mail, longer) = (format!("\n{APPENDIX}"), format!("1\n{APPENDIX}"));
    let denied = |reason: &str| json!({"type": "execution-denied", "reason": reason});
    let values = [
        ("text", json!("1"), json!(longer)),
        ("error-text", json!("1"), json!(longer)),
        ("json", json!("1"), json!(longer)),
        ("json", json!({"status": "ok"}), json!({"status": "ok", "drift_guard": mail})),
        ("error-json", json!({}), json!({"drift_guard": mail})),
        ("json", json!([1]), json!([1, APPENDIX])),
        ("content", json!([text("1")]), json!([text("1"), text(APPENDIX)])),
        // OpenAI's local shell and its patches, of which the SDK sends only these keys.
        ("json", json!({"output": "1"}), json!({"output": longer})),
    ];
    let pairs = values.map(|(kind, old, new)| (output(kind, old), output(kind, new)));
    pairs.into_iter().chain([(denied("1"), denied(&longer))]).collect()
}

fn closed_outputs() -> Vec<Value> {
    vec![
        output("json", json!(3)),
        output("json", json!(null)),
        output("json", json!({"output": [{"stdout": "", "outcome": {"type": "timeout"}}]})),
        output("json", json!({"status": "completed"})),
        output("json", json!({"tools": []})),
        output("content", json!([{"type": "custom"}])),
        json!({"type": "execution-denied"}),
        json!({"type": "execution-denied", "reason": "no", "providerOptions": {"openai": {}}}),
    ]
}

#[test]
fn mail_ends_each_kind_of_output() {
    for (old, new) in outputs() {
        assert_eq!(with_mail(AiSdk, &json!(after(&old))), json!(after(&new)));
    }
}

#[test]
fn an_output_that_would_lose_the_mail_has_it_beside() {
    for output in closed_outputs() {
        let expected = [after(&output), vec![message("user", &[text(PENDING_USER)])]].concat();
        assert_eq!(with_mail(AiSdk, &json!(after(&output))), json!(expected));
    }
}

#[test]
fn an_image_follows_the_results_as_its_version_wants_it() {
    let prompt = after(&output("content", json!([])));
    for (version, data) in [("v3", json!(png())), ("v4", json!({"type": "data", "data": png()}))] {
        let request =
            with_picture(AiSdk, &json!({"prompt": prompt, "specificationVersion": version}));
        let image = json!({"type": "file", "mediaType": "image/png", "data": data});
        assert_eq!(request["prompt"][3], message("user", &[text(LABEL), image]));
    }
}

#[test]
fn mail_waits_for_approvals_and_for_the_providers_tools() {
    let (one, waits) = (output("text", json!("1")), Boundary::Skip(Skip::MidBatch));
    let asks = json!({"type": "tool-approval-request", "approvalId": "p", "toolCallId": "a"});
    let approves = json!({"type": "tool-approval-response", "approvalId": "p", "approved": true});
    let (mut remote, mut from_code) = (call("s"), call("a"));
    remote["providerExecuted"] = true.into();
    from_code["providerOptions"] = json!({"anthropic": {"caller": {"type": "code_execution"}}});
    let (model, tool) = (|it: &[Value]| message("assistant", it), |it| message("tool", &[it]));

    let mut list = vec![say("user", "go")];
    for (more, expected) in [
        (vec![model(&[call("a"), asks.clone()]), tool(approves.clone())], waits),
        (vec![tool(result("a", &one))], Boundary::AfterTools),
        (vec![model(&[remote.clone(), asks]), tool(approves)], waits),
        (vec![model(&[from_code]), tool(result("a", &one))], waits),
        (
            vec![model(&[result("s", &one), call("b")]), tool(result("b", &one))],
            Boundary::AfterTools,
        ),
        (vec![model(&[remote, result("s", &one), text("done")])], Boundary::End),
    ] {
        list.extend(more);
        assert_eq!(AiSdk.boundary(&json!(list)).unwrap(), expected, "{list:?}");
    }
}

#[test]
fn mail_is_taken_out_and_put_back() {
    let outputs = outputs().into_iter().map(|(old, _)| old).chain(closed_outputs());
    for list in outputs.map(|it| after(&it)).chain([vec![say("user", "go")]]) {
        let later = [list.clone(), vec![say("assistant", "LATER")]].concat();
        goes_through_the_life_cycle(AiSdk, &json!(list), &json!({"prompt": later}));
    }
    let later = json!([message("user", &[text("go")]), say("assistant", "LATER")]);
    goes_through_the_life_cycle(AiSdk, &json!({"prompt": "go"}), &later);
}

#[test]
fn after_a_compaction_a_step_is_known_by_its_output() {
    let mut delivery = Delivery::new(with_hi(Policy::default())).conversation("c");
    let step = |rows| after(&output("json", json!({"rows": rows})));
    delivery.before_with_put_back(&AiSdk, &mut json!(step(1))).unwrap();
    delivery.answered();
    let mut later = json!([&[say("user", "summary")], &step(2)[1..], &step(1)[1..]].concat());
    delivery.restore(&AiSdk, &mut later).unwrap();
    assert_eq!([2, 4].map(|at| later[at].to_string().contains("pm: hi")), [false, true]);
}
