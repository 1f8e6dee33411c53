//! What a token may do, and what it may not.

use serde_json::{Value, json};

use super::serve::{SEND, next_event, start};
use super::server::token;
use crate::sandbox::Sandbox;

const NONE: Value = Value::Null;

#[test]
fn every_route_but_two_needs_a_token() {
    let (_sandbox, server, ci) = start(&["--rate", "1000"], "");
    let document = server.request("GET /openapi.json", &[], "").json(200);
    let wrong = format!("{}{}", &ci[..ci.len() - 1], if ci.ends_with('0') { 1 } else { 0 });
    let mut open = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let target = path.replace("{name}", "coder").replace("{seq}", "1").replace("{number}", "1");
        for method in methods.as_object().unwrap().keys().filter(|it| *it != "parameters") {
            let line = format!("{} {target}", method.to_uppercase());
            if server.request(&line, &[], "").status == 200 {
                open.push(path.as_str());
                continue;
            }
            server.request(&line, &[], "").is_error(401, "unauthorized");
            server.call(&wrong, &line, NONE).is_error(401, "unauthorized");
            let from_a_page =
                [("authorization", &*format!("Bearer {ci}")), ("origin", "https://page.example")];
            server.request(&line, &from_a_page, "").is_error(403, "forbidden");
        }
    }
    assert_eq!(open, ["/healthz", "/openapi.json"]);
    let preflight = server.request(
        "OPTIONS /v1/agents",
        &[("origin", "null"), ("access-control-request-method", "GET")],
        "",
    );
    assert!(
        preflight.status == 403 && !preflight.headers.contains_key("access-control-allow-origin")
    );
}

#[test]
fn a_token_fixes_the_sender_the_kind_and_the_recipients() {
    let (sandbox, server, ci) = start(&[], "--to 'cod*'");
    let ann = token(&sandbox, "ann --kind user");
    for (token, claim) in [
        (&ci, json!({"sender": "ann"})),
        (&ci, json!({"kind": "user"})),
        (&ci, json!({"kind": "system"})),
        (&ann, json!({"kind": "system"})),
    ] {
        let mut message = claim;
        message["text"] = "hi".into();
        server.call(token, SEND, message).is_error(403, "forbidden");
    }
    for line in ["POST /v1/agents/web/messages", "POST /v1/agents/web/ask"] {
        server.call(&ci, line, json!({"text": "hi"})).is_error(403, "forbidden");
    }
    for (token, kind) in [(&ci, "peer"), (&ann, "peer"), (&ann, "user")] {
        server.call(token, SEND, json!({"text": "hi", "kind": kind})).json(200);
    }
    let sent = sandbox.mailbox("coder").drain().unwrap();
    assert_eq!(
        Vec::from_iter(sent.iter().map(|it| format!("{} {}", it.sender(), it.kind()))),
        ["ci peer", "ann peer", "ann user"]
    );
}

#[test]
fn ids_and_keys_of_different_senders_never_meet() {
    let (sandbox, server, ci) = start(&[], "");
    sandbox.run(&["send", "coder", "hi", "--id", "a:1", "--key", "k"]).ok();
    for (token, id) in [(ci, "a:1"), (token(&sandbox, "ci:a"), "1"), (token(&sandbox, "cd"), "a:1")]
    {
        assert_eq!(
            server.call(&token, SEND, json!({"text": "hi", "id": id, "key": "k"})).json(200)["outcome"],
            "queued"
        );
    }
    assert_eq!(sandbox.pending("coder").len(), 4);
}

#[test]
fn the_mail_of_others_is_hidden_or_only_readable() {
    let (sandbox, server, ci) = start(&[], "");
    let reader = token(&sandbox, "reader --read coder");
    let taker = token(&sandbox, "taker --take coder --to web");
    sandbox.write("file", "secret");
    sandbox.run(&["send", "coder", "secret", "--from", "boss", "--attach", "file"]).ok();
    sandbox.run(&["send", "coder", "secret", "--from", "ci", "--kind", "user"]).ok();
    sandbox.run(&["send", "ci", "secret", "--from", "boss"]).ok();
    let text = || json!({"text": "changed"});
    for message in ["coder/messages/1", "coder/messages/2", "ci/messages/1"] {
        for (method, rest) in [
            ("GET", ""),
            ("PATCH", ""),
            ("DELETE", ""),
            ("GET", "/answer"),
            ("GET", "/attachments/1"),
        ] {
            server
                .call(&ci, &format!("{method} /v1/agents/{message}{rest}"), text())
                .is_error(404, "not_found");
        }
    }
    let message = "/v1/agents/coder/messages/1";
    assert_eq!(server.call(&reader, &format!("GET {message}"), NONE).json(200)["text"], "secret");
    for (token, line) in [
        (&reader, format!("PATCH {message}")),
        (&reader, format!("DELETE {message}")),
        (&reader, format!("GET {message}/answer")),
        (&reader, format!("POST {message}/answer")),
        (&reader, "POST /v1/agents/coder/inject".into()),
        (&reader, "GET /metrics".into()),
        (&taker, format!("DELETE {message}")),
        (&taker, format!("POST {message}/answer")),
        (&taker, "POST /v1/agents/ci/inject".into()),
    ] {
        server.call(token, &line, text()).is_error(403, "forbidden");
    }
    assert_eq!(server.call(&ci, "GET /v1/agents", NONE).json(200), json!({"agents": []}));
    assert_eq!(sandbox.pending("coder"), ["secret"; 2]);
}

#[test]
fn a_revoked_token_stops_at_once_and_its_stream_ends() {
    let (sandbox, server, ci) = start(&[], "");
    let mut stream = server.get_slowly(&ci, "/v1/events", "");
    stream.until("id: ");
    sandbox.run(&["token", "revoke", "ci"]).ok();
    let again = token(&sandbox, "ci");
    server.call(&ci, SEND, json!({"text": "hi"})).is_error(401, "unauthorized");
    server.call(&again, SEND, json!({"text": "hi"})).json(200);
    assert_eq!(next_event(&mut stream).1["error"]["code"], "unauthorized");
}

#[test]
fn the_store_has_no_token_and_a_changed_grant_ends_it() {
    let (sandbox, server, ci) = start(&[], "--to web");
    let secret = ci.rsplit('_').next().unwrap();
    assert_eq!(sandbox.shell(&format!("grep -rl {secret} .")).code, Some(1));
    let widen =
        r#"UPDATE tokens SET record = CAST(replace(CAST(record AS TEXT), '"web"', '"*"') AS BLOB)"#;
    rusqlite::Connection::open(sandbox.store()).unwrap().execute(widen, []).unwrap();
    assert_eq!(sandbox.run(&["token", "list", "--json"]).json()["tokens"][0]["to"], json!(["*"]));
    server.call(&ci, SEND, json!({"text": "hi"})).is_error(401, "unauthorized");
}

#[test]
fn the_command_names_each_mistake() {
    let sandbox = Sandbox::new();
    sandbox.run(&["token", "list"]).says(0, "no tokens");
    token(&sandbox, "ci --read a --read 'b*'");
    assert!(sandbox.run(&["token", "list"]).ok().contains("a b*"));
    sandbox.run(&["token", "add", "ci"]).says(2, "has a token already");
    sandbox.run(&["token", "add", "a\":b"]).says(2, "no double quote");
    sandbox.run(&["token", "add", "cd", "--to", ""]).says(2, "a pattern is empty");
    sandbox.run(&["token", "revoke", "cii"]).says(2, "\"ci\"");
}
