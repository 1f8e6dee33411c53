use drift_guard_adapters::wire::Format::Gemini;
use drift_guard_adapters::{Boundary, Skip};
use serde_json::json;

use super::*;

fn text(text: &str) -> Value {
    json!({"text": text})
}

fn turn(role: &str, parts: Value) -> Value {
    json!({"role": role, "parts": parts})
}

fn call() -> Value {
    json!({"function_call": {"name": "f", "args": {}}})
}

fn response(output: &str) -> Value {
    json!({"function_response": {"name": "f", "response": {"output": output}}})
}

#[test]
fn mail_joins_each_short_form() {
    let (go, mail, longer) = (text("go"), text(PENDING_USER), format!("go\n{PENDING_USER}"));
    let (file, answer) =
        (json!({"file_data": {"file_uri": "u"}}), turn("model", json!([text("ok")])));
    let one_part = turn("user", go.clone());
    for (old, new) in [
        (json!("go"), json!(longer)),
        (go.clone(), json!([go, mail])),
        (json!(["go", file]), json!(["go", file, mail])),
        (json!([null, "go"]), json!([null, "go", mail])),
        (json!([answer, ["parts", "go"]]), json!([answer, ["parts", "go", mail]])),
        (json!([["go"]]), json!([["go", mail]])),
        (turn("user", json!([go])), turn("user", json!([go, mail]))),
        (one_part.clone(), json!([one_part, turn("user", json!([mail]))])),
        (json!([answer, "go"]), json!([answer, longer])),
        (json!([answer, file]), json!([answer, file, [mail]])),
        (
            json!(["go", call(), response("1")]),
            json!(["go", call(), response(&format!("1\n{APPENDIX}"))]),
        ),
    ] {
        assert_eq!(with_mail(Gemini, &json!({"contents": old})), json!({"contents": new}));
    }
}

#[test]
fn after_loose_parts_a_new_turn_is_a_list_of_parts() {
    let request = json!({"contents": [call(), response("1")]});
    let image = json!({"inlineData": {"mimeType": "image/png", "data": png()}});
    assert_eq!(with_picture(Gemini, &request)["contents"][2], json!([text(LABEL), image]));

    let half_answered = json!({"contents": [call(), call(), response("1")]});
    assert_eq!(Gemini.boundary(&half_answered).unwrap(), Boundary::Skip(Skip::MidBatch));
}

#[test]
fn mail_is_taken_out_and_put_back() {
    let (go, later) = (turn("user", json!([text("go")])), turn("model", json!([text("LATER")])));
    for contents in [
        json!("go"),
        text("go"),
        json!(["go"]),
        json!([["go"]]),
        go.clone(),
        turn("user", text("go")),
    ] {
        goes_through_the_life_cycle(Gemini, &json!({"contents": contents}), &json!([go, later]));
    }
    let answer = turn("model", json!([text("ok")]));
    for list in [vec![go.clone(), call(), response("1")], vec![go, answer, text("more")]] {
        let next = [list.clone(), vec![later.clone()]].concat();
        goes_through_the_life_cycle(Gemini, &json!({"contents": list}), &json!(next));
    }
}
