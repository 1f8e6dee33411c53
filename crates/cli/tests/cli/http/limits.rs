//! Each limit is refused with JSON, and costs other clients nothing.

use serde_json::{Value, json};

use super::serve::{SEND, start};
use super::server::token;
use crate::sandbox::eventually;

fn head(token: &str, more: &str) -> String {
    format!("{SEND} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n{more}\r\n\r\n")
}

#[track_caller]
fn assert_error(answer: &str, status: u16, code: &str) {
    let body: Value = serde_json::from_str(answer.rsplit_once("\r\n\r\n").unwrap().1).unwrap();
    assert!(
        answer.starts_with(&format!("HTTP/1.1 {status}")) && body["error"]["code"] == code,
        "{answer}"
    );
}

#[test]
fn a_large_body_is_refused_before_it_has_come() {
    let (_sandbox, server, ci) = start(&["--max-body", "1KiB"], "");
    assert_error(
        &server.open(&head(&ci, "content-length: 1000000000")).rest(),
        413,
        "body_too_large",
    );
    let endless =
        head(&ci, "transfer-encoding: chunked") + &format!("401\r\n{}\r\n", "x".repeat(1025));
    assert_error(&server.open(&endless).rest(), 413, "body_too_large");
    server.call(&ci, SEND, json!({"text": "x".repeat(300_000)})).is_error(413, "body_too_large");
    server.call(&ci, SEND, json!({"text": "x".repeat(1000)})).json(200);
}

#[test]
fn a_slow_client_is_told_so_and_dropped() {
    let (_sandbox, server, ci) = start(&["--client-timeout", "1s"], "");
    let [idle, headers, body] =
        ["", "GET /healthz HTT", &(head(&ci, "content-length: 9") + "{")].map(|it| server.open(it));
    assert_eq!(idle.rest(), "");
    assert_error(&headers.rest(), 408, "too_slow");
    assert_error(&body.rest(), 408, "too_slow");
}

#[test]
fn a_connection_too_many_is_refused_until_one_ends() {
    let (_sandbox, server, ci) = start(&["--max-connections", "2"], "");
    let mut streams = [(); 2].map(|()| server.get_slowly(&ci, "/v1/events", ""));
    streams.iter_mut().for_each(|it| drop(it.until("id: ")));
    server.request("GET /healthz", &[], "").is_error(429, "too_many_connections");
    drop(streams);
    eventually("there is room", || server.request("GET /healthz", &[], "").status == 200);
}

#[test]
fn each_token_has_its_own_rate() {
    let (sandbox, server, ci) = start(&["--rate", "1"], "");
    let other = token(&sandbox, "other");
    let answers = std::iter::repeat_with(|| server.call(&ci, SEND, json!({"text": "hi"})));
    let refused = answers.take(50).find(|it| it.status != 200).unwrap();
    assert!(
        refused.is_error(429, "rate_limited").contains("1 requests")
            && refused.headers["retry-after"] == "1"
    );
    server.call(&other, SEND, json!({"text": "hi"})).json(200);
}

#[test]
fn one_token_cannot_hold_all_the_requests_or_the_memory() {
    let (sandbox, server, ci) =
        start(&["--rate", "10000", "--max-body", "1KiB", "--client-timeout", "2m"], "");
    let other = token(&sandbox, "other");
    let send = |token| server.call(token, SEND, json!({"text": "x".repeat(100), "key": "k"}));
    let mut uploads = Vec::new();
    // An upload that meets one of these sends is itself refused.
    eventually("its memory is used", || {
        uploads.push(server.open(&(head(&ci, "content-length: 1024") + &"x".repeat(1000))));
        send(&ci).status == 429
    });
    send(&other).json(200);
    drop(uploads);
    eventually("that is free again", || send(&ci).status == 200);

    let mut streams = Vec::from_iter((0..128).map(|_| server.get_slowly(&other, "/v1/events", "")));
    streams.iter_mut().for_each(|it| drop(it.until("id: ")));
    send(&other).is_error(429, "too_many_requests");
    send(&ci).json(200);
}
