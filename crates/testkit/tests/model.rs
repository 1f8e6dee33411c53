//! The model's faults, rules and log, as a client meets them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Mutex, mpsc};

use drift_guard_testkit::{Api, ApiError, Fault, Model, Moment, Order, Outcome, Reply, Turn};
use serde_json::{Value, json};

const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini];

fn prompt(api: Api, stream: bool) -> Value {
    let user = json!([{"role": "user", "content": "say \"hi\""}]);
    match api {
        Api::Chat | Api::Anthropic => json!({"messages": user, "stream": stream}),
        Api::Responses => json!({"input": user, "stream": stream}),
        Api::Gemini => json!({"contents": [{"role": "user", "parts": [{"text": "say \"hi\""}]}]}),
    }
}

fn send(model: &Model, api: Api, stream: bool, body: &Value) -> ureq::http::Response<ureq::Body> {
    let verb = if stream { ":streamGenerate" } else { ":generate" };
    let request = ureq::post(model.url() + &api.path().replace(":generate", verb));
    let request = request.config().http_status_as_error(false).proxy(None).build();
    request.send(body.to_string()).unwrap()
}

/// The status, as much of the body as came, and whether that was all of it.
fn post(model: &Model, api: Api, stream: bool, body: &Value) -> (u16, String, bool) {
    let (mut response, mut bytes) = (send(model, api, stream, body), Vec::new());
    let whole = response.body_mut().as_reader().read_to_end(&mut bytes).is_ok();
    (response.status().as_u16(), String::from_utf8(bytes).unwrap(), whole)
}

fn outcomes(model: &Model) -> Vec<Outcome> {
    model.read_log(|log| log.iter().map(|it| it.outcome).collect())
}

#[test]
fn each_fault_reaches_the_client_and_the_log() {
    use Moment::{AfterOutput, BeforeOutput};
    use Outcome::{Began, Dropped, Failed, Finished};
    let error = || ApiError::new(500, "it broke");
    // The fault, the status, and the outcome when it is streamed and when it is not.
    let table = [
        (None, 200, Finished, Finished),
        (Some(Fault::Status(error())), 500, Failed, Failed),
        (Some(Fault::Inside200(error(), BeforeOutput)), 200, Failed, Failed),
        (Some(Fault::Inside200(error(), AfterOutput)), 200, Began, Failed),
        (Some(Fault::Cut(BeforeOutput)), 200, Dropped, Dropped),
        (Some(Fault::Cut(AfterOutput)), 200, Began, Began),
    ];
    for (fault, status, streamed, plain) in table {
        let is_cut = matches!(fault, Some(Fault::Cut(_)));
        let is_error = fault.is_some() && !is_cut;
        let model = Model::serve(move |_| Reply {
            fault: fault.clone(),
            ..Turn::answer("the answer").into()
        });
        for api in APIS {
            for (stream, outcome) in [(true, streamed), (false, plain)] {
                let (got, text, whole) = post(&model, api, stream, &prompt(api, stream));
                let case = format!("{api:?}, stream {stream}: {text}");
                assert_eq!((got, whole), (status, !is_cut), "{case}");
                assert_eq!(outcomes(&model).pop(), Some(outcome), "{case}");
                assert_eq!(text.contains("it broke"), is_error, "{case}");
                if stream || !is_cut {
                    let has_output = matches!(outcome, Began | Finished);
                    assert_eq!(text.contains("the answer"), has_output, "{case}");
                }
            }
        }
    }
}

#[test]
fn a_full_context_is_said_in_the_words_of_each_api() {
    let model = Model::serve(|_| ApiError::full_context().into());
    let code = "context_length_exceeded";
    let words = [code, code, "prompt is too long", "exceeds the maximum number of tokens"];
    for (api, words) in APIS.into_iter().zip(words) {
        let (status, text, _) = post(&model, api, false, &prompt(api, false));
        assert!(status == 400 && text.contains(words), "{text}");
    }
}

#[test]
fn a_held_reply_has_sent_its_first_output_and_not_its_end() {
    for api in APIS {
        let (release, held) = mpsc::channel::<()>();
        let held = Mutex::new(Some(held));
        let model = Model::serve(move |_| {
            let held = held.lock().unwrap().take().unwrap();
            let after_output = Box::new(move || held.recv().unwrap());
            Reply { after_output: Some(after_output), ..Turn::answer("the answer").into() }
        });
        let mut reader = send(&model, api, true, &prompt(api, true)).into_body().into_reader();
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while !seen.ends_with(b"the answer") {
            reader.read_exact(&mut byte).unwrap();
            seen.extend(byte);
        }
        assert_eq!(outcomes(&model), [Outcome::Began]);
        release.send(()).unwrap();
        reader.read_to_end(&mut seen).unwrap();
        assert_eq!(outcomes(&model), [Outcome::Finished]);
    }
}

#[test]
fn a_client_that_has_hung_up_is_not_answered() {
    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let model = Model::serve(move |_| {
        held.lock().unwrap().recv().unwrap();
        Turn::answer("too late").into()
    });
    let address = model.url().replace("http://", "").replace("/v1", "");
    let (mut client, body) = (TcpStream::connect(address).unwrap(), prompt(Api::Chat, false));
    let length = body.to_string().len();
    write!(client, "POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}")
        .unwrap();
    client.shutdown(std::net::Shutdown::Write).unwrap();
    release.send(()).unwrap();
    assert_eq!(client.read_to_end(&mut Vec::new()).unwrap(), 0);
    assert_eq!(outcomes(&model), [Outcome::Dropped]);
}

#[test]
fn a_refused_text_and_a_side_request_are_not_answers() {
    let model = Model::serve(|it| Reply { side: it.number == 0, ..Turn::answer("ok").into() });
    for _ in 0..2 {
        assert_eq!(post(&model, Api::Chat, false, &prompt(Api::Chat, false)).0, 200);
    }
    model.refuse("\"hi\"");
    for api in APIS {
        assert_eq!(post(&model, api, false, &prompt(api, false)).0, 400);
    }
    assert_eq!(outcomes(&model)[2..], [Outcome::Refused; 4]);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn each_order_refuses_more_than_the_last() {
    let say = |role| json!({"role": role, "content": "hi"});
    let call = json!({"type": "function_call", "call_id": "a"});
    let result = json!({"type": "function_call_output", "call_id": "a", "output": "x"});
    let table = [
        (
            json!([say("system"), say("user"), call, result, say("assistant"), say("user")]),
            [200; 3],
        ),
        (json!([say("user"), say("user")]), [200, 200, 400]),
        (json!([say("user"), call, result, say("user")]), [200, 200, 400]),
        (json!([say("user"), call, result, say("system")]), [200, 200, 400]),
        (json!([say("user"), call, say("developer"), result]), [200, 400, 400]),
    ];
    let model = Model::serve(|_| Turn::answer("ok").into());
    for (input, expected) in table {
        let statuses = [Order::Any, Order::ResultsFirst, Order::Strict].map(|order| {
            model.set_order(order);
            post(&model, Api::Responses, false, &json!({"input": input})).0
        });
        assert_eq!(statuses, expected, "{input}");
    }
}
