use drift_guard_adapters::wire::Format::GeminiInteractions as Interactions;
use serde_json::json;

use super::*;

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn step(kind: &str, words: &str) -> Value {
    json!({"type": kind, "content": [text(words)]})
}

fn result(result: Value) -> Value {
    json!({"type": "function_result", "name": "f", "call_id": "c", "result": result})
}

fn following(id: &str, input: Value) -> Value {
    json!({"previous_interaction_id": id, "input": input})
}

#[test]
fn mail_joins_each_form_of_input() {
    let (one, longer) = (result(json!("1")), result(json!(format!("1\n{APPENDIX}"))));
    let (prompt, both) = (format!("go\n{PENDING_USER}"), json!([text("go"), text(PENDING_USER)]));
    let found = result(json!([{"type": "function", "name": "g"}]));
    for (old, new) in [
        (json!([one]), json!([longer])),
        (one, longer),
        (json!([result(json!([text("1")]))]), json!([result(json!([text("1"), text(APPENDIX)]))])),
        (
            json!([result(json!({}))]),
            json!([result(json!({"drift_guard": format!("\n{APPENDIX}")}))]),
        ),
        (json!([found]), json!([found, step("user_input", PENDING_USER)])),
        (json!("go"), json!(prompt)),
        (text("go"), both.clone()),
        (json!([text("go")]), both.clone()),
        (json!([step("user_input", "go")]), json!([{"type": "user_input", "content": both}])),
        (json!([say("user", "go")]), json!([say("user", &prompt)])),
    ] {
        assert_eq!(with_mail(Interactions, &following("i", old)), following("i", new));
    }
}

#[test]
fn an_image_is_a_step_of_its_own_after_the_results() {
    let request = with_picture(Interactions, &following("i", json!([result(json!("1"))])));
    let image = json!({"type": "image", "mime_type": "image/png", "data": png()});
    assert_eq!(request["input"][1], json!({"type": "user_input", "content": [text(LABEL), image]}));
}

#[test]
fn mail_is_taken_out_and_put_back() {
    let (go, answer) = (step("user_input", "go"), step("model_output", "LATER"));
    let call = json!({"type": "function_call", "id": "c", "name": "f", "arguments": {}});
    for it in [json!("1"), json!([text("1")]), json!({"rows": 3})].map(result) {
        let (now, later) = (json!([go, call, it]), json!([go, call, it, answer]));
        goes_through_the_life_cycle(Interactions, &now, &later);
    }
    for input in [json!("go"), text("go"), json!([text("go")]), json!([go])] {
        goes_through_the_life_cycle(Interactions, &json!({"input": input}), &json!([go, answer]));
    }
}

#[test]
fn what_the_server_keeps_is_not_put_back() {
    let mut delivery = Delivery::new(with_hi(Policy::default())).conversation("c");
    let has_mail = ["first", "first", "second"].map(|id| {
        let mut request = following(id, json!([result(json!("running"))]));
        delivery.before_with_put_back(&Interactions, &mut request).unwrap();
        delivery.answered();
        request.to_string().contains("pm: hi")
    });
    assert_eq!(has_mail, [true, true, false]);
}
