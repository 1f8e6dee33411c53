//! The routes of `serve`.

use std::thread;

use serde_json::{Value, json};

use super::server::{Server, Wire, token};
use crate::damage::{ROOT, flip_a_bit};
use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::send;

pub const SEND: &str = "POST /v1/agents/coder/messages";
const NONE: Value = Value::Null;

pub fn start(flags: &[&str], grants: &str) -> (Sandbox, Server, String) {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[&["serve"], flags].concat());
    let token = token(&sandbox, &format!("ci {grants}"));
    (sandbox, server, token)
}

/// The next event's id and data.
pub fn next_event(stream: &mut Wire) -> (String, Value) {
    let read = stream.until("data: ");
    let field = |name| read.lines().rev().find_map(|it| it.strip_prefix(name)).unwrap_or_default();
    (field("id: ").into(), serde_json::from_str(field("data: ")).unwrap())
}

#[test]
fn a_message_is_sent_looked_at_edited_and_cancelled() {
    let (sandbox, server, ci) = start(&[], "");
    let route = "/v1/agents/pay%2Fshop/messages";
    let post = |body| server.call(&ci, &format!("POST {route}"), body).json(200);
    let message = json!({"text": "red", "id": 17, "key": "build", "urgent": true, "ttl": "1h"});
    assert_eq!(post(message.clone()), json!({"outcome": "queued", "seq": 1}));
    assert_eq!(post(message), json!({"outcome": "duplicate", "seq": 1}));
    assert_eq!(
        server.call(&ci, &format!("PATCH {route}/1"), json!({"text": "green"})).json(200)["outcome"],
        "edited"
    );
    let shown = server.call(&ci, &format!("GET {route}/1"), NONE).json(200);
    let fields =
        ["sender", "text", "id", "key", "ttl", "fate"].map(|it| shown[it].as_str().unwrap());
    assert_eq!(fields, ["ci", "green", "17", "build", "1h", "pending"]);

    post(json!({"text": "oops"}));
    assert_eq!(
        server.call(&ci, &format!("DELETE {route}/2"), NONE).json(200)["outcome"],
        "cancelled"
    );
    assert!(sandbox.read_mail("pay/shop").ends_with(": green"));
    assert!(
        server
            .call(&ci, &format!("DELETE {route}/1"), NONE)
            .is_error(409, "too_late")
            .contains("delivered")
    );
    server.call(&ci, &format!("GET {route}/3"), NONE).is_error(404, "not_found");
}

#[test]
fn a_mistake_is_named_and_nothing_is_sent() {
    let (sandbox, server, ci) = start(&[], "");
    let auth = format!("Bearer {ci}");
    let deep = format!("{{\"attachments\": {}", "[".repeat(100_000));
    for (body, said) in [
        ("", "not a JSON object"),
        ("text=hi", "not a JSON object"),
        (r#"{"text": "hi"} x"#, "trailing characters"),
        (r#"{"txet": "hi"}"#, "unknown field `txet`"),
        (r#"{"text": " "}"#, "invalid text"),
        (r#"{"text": "hi", "ttl": "soon"}"#, "ttl"),
        (r#"{"text": "hi", "id": ""}"#, "invalid id"),
        (r#"{"text": "hi", "answers": {"agent": "a", "seq": 1}}"#, "unknown field"),
        (r#"{"attachments": [{"name": "a", "path": "drift-guard.toml"}]}"#, "attachments[0]"),
        (
            r#"{"attachments": [{"name": "a", "media_type": "text/plain", "size": 1}]}"#,
            "either text or base64",
        ),
        (&deep, "attachments[0]"),
    ] {
        let message =
            server.request(SEND, &[("authorization", &auth)], body).is_error(400, "invalid");
        assert!(message.contains(said), "{message}");
    }
    for line in [
        "GET /v1/agents/coder/messages/x",
        "GET /v1/agents?limit=0",
        "GET /v1/agents?limt=1",
        "GET /v1/events?from=x",
        "POST /v1/agents/a%00/messages",
    ] {
        server.call(&ci, line, json!({"text": "hi"})).is_error(400, "invalid");
    }
    server.call(&ci, "GET /v2", NONE).is_error(404, "not_found");
    server.call(&ci, "PUT /v1/agents", NONE).is_error(405, "method_not_allowed");
    assert!(sandbox.pending("coder").is_empty());
    server
        .request(
            SEND,
            &[("authorization", &auth.to_lowercase())],
            "\u{feff}{\r\n\"text\": \"hi\", \"kind\": \"Peer\"}\r\n",
        )
        .json(200);
}

#[test]
fn attachments_come_as_bytes_in_a_form_or_in_json() {
    let (sandbox, server, ci) = start(&[], "");
    let log = "\x1b[31mFAILED\x1b[0m\n".repeat(200_000);
    let part = |name, more, value| {
        format!("--cut\r\ncontent-disposition: form-data; name=\"{name}\"{more}\r\n\r\n{value}\r\n")
    };
    let post = |parts: &[String]| {
        let headers = [
            ("authorization", &*format!("Bearer {ci}")),
            ("content-type", "multipart/form-data; boundary=cut"),
        ];
        server.request(SEND, &headers, parts.concat() + "--cut--\r\n")
    };
    post(&[
        part("text", "", "it's \"red\""),
        part("urgent", "", "True"),
        part("attach", "; filename=\"t.log\"", &log),
    ])
    .json(200);
    assert!(
        post(&[part("attach", "", "test.log")]).is_error(400, "invalid").contains("attach=@FILE")
    );
    assert!(
        post(&[part("text", "", "a"), part("text", "", "b")])
            .is_error(400, "invalid")
            .contains("twice")
    );
    server
        .call(&ci, SEND, json!({"attachments": [{"name": "../x", "base64": "aG\r\nk=\n"}]}))
        .json(200);
    assert!(
        server
            .call(&ci, SEND, json!({"text": log}))
            .is_error(413, "message_too_large")
            .contains("attachment")
    );

    post(&[part("attach", "; filename=\"t\"", &log.repeat(6))]).is_error(413, "message_too_large");
    let get = |rest| server.call(&ci, &format!("GET /v1/agents/coder/messages/{rest}"), NONE);
    assert!(get("1/attachments/1").text == log && get("2/attachments/1").text == "hi");
    get("1/attachments/2").is_error(404, "not_found");
    assert_eq!(get("1").json(200)["urgent"], true);
    assert!(sandbox.read_mail("coder").contains("it's \"red\""));
}

#[test]
fn an_agent_with_only_http_reads_a_question_and_answers_it() {
    let (sandbox, server, ci) = start(&[], "");
    let coder = token(&sandbox, "coder --take coder");
    let inject = |body| server.call(&coder, "POST /v1/agents/coder/inject", body);
    let question = json!({"text": "frozen?", "id": "q"});
    assert_eq!(
        server.call(&ci, "POST /v1/agents/coder/ask?timeout=0", question.clone()).json(202),
        json!({"outcome": "timed_out", "seq": 1})
    );
    thread::scope(|scope| {
        let asked =
            scope.spawn(|| server.call(&ci, "POST /v1/agents/coder/ask?timeout=2m", question));
        let skipped = inject(json!([{"role": "assistant", "content": "done"}]));
        assert!(
            skipped.headers["x-drift-guard-placed"] == "0"
                && skipped.headers.contains_key("x-drift-guard-skipped")
        );
        inject(json!({"prompt": "go"})).is_error(400, "invalid");
        let request = json!([{"role": "user", "content": "go"}]);
        assert!(
            inject(request.clone()).json(200)[0]["content"]
                .as_str()
                .unwrap()
                .contains("- from ci: frozen?")
        );
        assert_eq!(
            (inject(request.clone()).json(200), sandbox.status("coder").counters.delivered),
            (request, 1)
        );

        send(&sandbox, "ci", "other mail");
        assert_eq!(
            server
                .call(&coder, "POST /v1/agents/coder/messages/1/answer", json!({"text": "yes"}))
                .json(200)["agent"],
            "ci"
        );
        assert_eq!(asked.join().unwrap().json(200)["answer"]["text"], "yes");
    });
    assert_eq!(
        server.call(&ci, "GET /v1/agents/coder/messages/1/answer", NONE).json(200)["answer"]["sender"],
        "coder"
    );
    assert_eq!(sandbox.pending("ci"), ["other mail"]);

    server.call(&ci, SEND, json!({"text": "well?", "question": true})).json(200);
    sandbox.run(&["cancel", "coder", "2"]).ok();
    server.call(&ci, "GET /v1/agents/coder/messages/2/answer", NONE).is_error(410, "unread");
}

#[test]
fn mail_whose_injection_the_client_did_not_stay_for_is_pending_again() {
    let (sandbox, server, ci) = start(&[], "--take coder");
    send(&sandbox, "coder", "hello");
    let body = json!([{"role": "user", "content": "x".repeat(24 << 20)}]).to_string();
    let head = format!(
        "POST /v1/agents/coder/inject HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {ci}"
    );
    server
        .open(&format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
        .until("x-drift-guard-placed: 1");
    eventually("it is pending", || sandbox.pending("coder") == ["hello"]);
}

#[test]
fn status_is_paged_and_has_only_what_the_token_may_read() {
    let (sandbox, server, ci) = start(&[], "--read 'box-000?' --take '*9'");
    let names: Vec<_> = sandbox
        .fill(230)
        .into_iter()
        .filter(|it| it.starts_with("box-000") || it.ends_with('9'))
        .collect();
    let (mut listed, mut after) = (Vec::new(), Some(String::new()));
    while let Some(last) = after {
        let page =
            server.call(&ci, &format!("GET /v1/agents?limit=7&after={last}"), NONE).json(200);
        listed.extend(
            page["agents"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["agent"].as_str().unwrap().to_owned()),
        );
        after = page["next_after"].as_str().map(String::from);
    }
    assert_eq!(listed, names);
    assert_eq!(server.call(&ci, "GET /v1/agents/box-0001", NONE).json(200)["pending"], 1);
    server.call(&ci, "GET /v1/agents/box-0011", NONE).is_error(403, "forbidden");
    server.call(&ci, "GET /v1/agents/box-9", NONE).is_error(404, "not_found");
}

#[test]
fn events_are_those_that_the_token_may_see_and_resume_after_a_kill() {
    let (sandbox, server, ci) = start(&[], "--read web");
    let mut stream = server.get_slowly(&ci, "/v1/events", "");
    stream.until("id: ");
    sandbox.run(&["send", "coder", "secret", "--from", "boss"]).ok();
    server.call(&ci, SEND, json!({"text": "mine"})).json(200);
    let (id, event) = next_event(&mut stream);
    assert_eq!(
        (&event["seq"], &event["fate"], &event["position"]),
        (&json!(2), &json!("pending"), &json!(id))
    );
    drop(server);

    sandbox.read_mail("coder");
    sandbox.run(&["send", "web", "hi", "--from", "boss"]).ok();
    let server = Server::start(&sandbox, &["serve"]);
    let mut stream =
        server.get_slowly(&ci, "/v1/events?from=start", &format!("last-event-id: {id}\r\n"));
    let seen = [(); 3]
        .map(|()| next_event(&mut stream).1)
        .map(|it| format!("{} {}", it["agent"], it["fate"]));
    assert_eq!(seen, [r#""coder" "in_flight""#, r#""coder" "delivered""#, r#""web" "pending""#]);
    assert_eq!(
        next_event(&mut server.get_slowly(&ci, "/v1/events?from=start&agent=web", "")).1["sender"],
        "boss"
    );
}

#[test]
fn a_full_a_closed_and_a_damaged_mailbox_each_have_their_own_status() {
    let (sandbox, server, ci) = start(&[], "--read '*'");
    for name in ["full", "closed", "damaged"] {
        sandbox.run(&["send", name, "hi", "--max-messages", "1", "--overflow", "reject"]).ok();
    }
    sandbox.mailbox("closed").close().unwrap();
    flip_a_bit(&sandbox, "damaged", ROOT);
    for (name, status) in [("full", 409), ("closed", 410), ("damaged", 500)] {
        let answer =
            server.call(&ci, &format!("POST /v1/agents/{name}/messages"), json!({"text": "hi"}));
        assert!(!answer.is_error(status, &format!("mailbox_{name}")).contains("mail.db"));
    }
    assert!(server.log().contains("mail.db"));
    server.call(&ci, SEND, json!({"text": "hi"})).json(200);
    sandbox.read_mail("coder");

    let metrics = server.call(&ci, "GET /metrics", NONE).text;
    for line in [
        r#"drift_guard_http_requests_total{method="POST",route="/v1/agents/{name}/messages",status="409"} 1"#,
        r#"drift_guard_messages_total{fate="pending"} 4"#,
        r#"drift_guard_messages_total{fate="delivered"} 1"#,
        "drift_guard_store_up 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }
}

#[test]
fn a_stop_finishes_what_is_under_way_and_ends_the_waits() {
    let (sandbox, mut server, ci) = start(&["--client-timeout", "2m"], "");
    server.call(&ci, SEND, json!({"text": "well?", "question": true})).json(200);
    let answer = server.get_slowly(&ci, "/v1/agents/coder/messages/1/answer?timeout=1h", "");
    let mut events = server.get_slowly(&ci, "/v1/events", "");
    let head = format!(
        "{SEND} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {ci}\r\nexpect: 100-continue"
    );
    let mut sending = server.open(&format!("{head}\r\ncontent-length: 14\r\n\r\n"));
    events.until("id: ");
    sending.until("100 Continue");
    server.terminate();
    sending.write(r#"{"text": "hi"}"#);
    assert!(sending.rest().contains("queued") && answer.rest().contains("timed_out"));
    assert!(events.rest().ends_with("0\r\n\r\n"));
    assert_eq!((server.process.finish().code, sandbox.pending("coder").len()), (Some(0), 2));
}

#[test]
fn every_message_that_was_answered_queued_survives_a_kill() {
    let (sandbox, mut server, ci) = start(&["--rate", "100000"], "");
    let mut wires = Vec::from_iter((0..100).map(|n| {
        let body = json!({"text": format!("word {n}")}).to_string();
        let head = format!(
            "{SEND} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {ci}\r\nconnection: close"
        );
        server.open(&format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
    }));
    let answered = Vec::from_iter(wires.drain(..20).map(Wire::rest));
    server.process.child().kill().unwrap();
    let pending = sandbox.pending("coder");
    for (n, answer) in answered.iter().enumerate() {
        assert!(answer.contains("queued") && pending.contains(&format!("word {n}")), "{answer}");
    }
}
