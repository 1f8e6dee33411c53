//! The MCP server's verbs, which act for one agent only.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::mcp::Server;
use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::send;

fn server(sandbox: &Sandbox, name: &str) -> Server {
    Server::start(sandbox, &["--agent", name])
}

#[test]
fn an_ask_returns_its_own_answer_now_or_later() {
    let sandbox = Sandbox::new();
    let (mut web, mut api) = (server(&sandbox, "web"), server(&sandbox, "api"));
    let first = web.call("ask", json!({"to": "api", "text": "one?", "timeout_seconds": 0}));
    assert_eq!((&first["outcome"], &first["seq"]), (&json!("timed_out"), &json!(1)));
    web.begin("ask", json!({"to": "api", "text": "two?", "timeout_seconds": 600}));
    eventually("it has asked", || sandbox.pending("api").len() == 2);
    let back = api.call("ask", json!({"to": "ci", "text": "and you?", "timeout_seconds": 0}));
    assert_eq!(back["outcome"], "timed_out");
    for (seq, text) in [(1, "first"), (2, "second")] {
        assert_eq!(api.call("reply", json!({"seq": seq, "text": text}))["to"], "web");
    }
    assert!(web.result().contains(r#""answer":"second""#));
    eventually("only the other answer is left", || sandbox.pending("web") == ["first"]);
    assert_eq!(web.call("ask", json!({"to": "api", "seq": 1}))["answer"], "first");
    eventually("both are delivered", || sandbox.status("web").counters.delivered == 2);
}

#[test]
fn a_model_reads_and_changes_only_its_own_mail() {
    let sandbox = Sandbox::new();
    let mut web = server(&sandbox, "web");
    send(&sandbox, "api", "a secret of ci");
    sandbox.run(&["send", "api", "a secret of the user", "--from", "web", "--kind", "user"]).ok();
    send(&sandbox, "web", "received");
    for seq in [1, 2] {
        for tool in ["cancel", "show", "ask"] {
            web.refuses(tool, json!({"to": "api", "seq": seq}), "from you");
        }
        web.refuses("edit", json!({"to": "api", "seq": seq, "text": "mine"}), "from you");
    }
    web.refuses("edit", json!({"to": "web", "seq": 1, "text": "mine"}), "from you");

    web.call("send", json!({"to": "api", "text": "sent"}));
    web.call("edit", json!({"to": "api", "seq": 3, "text": "edited"}));
    let log = web.call("log", json!({}));
    let texts: Vec<_> = log["messages"].as_array().unwrap().iter().map(|it| &it["text"]).collect();
    assert_eq!(texts, ["received", "edited"]);
    assert_eq!(web.call("cancel", json!({"to": "api", "seq": 3}))["outcome"], "cancelled");
    web.refuses("cancel", json!({"to": "api", "seq": 3}), "already cancelled");
    assert_eq!(sandbox.pending("api").len(), 2);
}

#[test]
fn a_model_attaches_only_files_of_its_project() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    elsewhere.write("key", "secret");
    let key = elsewhere.path("key");
    symlink(&key, sandbox.path("link")).unwrap();
    let relative = format!("../..{}", key.display());
    let mut web = server(&sandbox, "web");
    for path in [key.to_str().unwrap(), &relative, "link", "missing", "."] {
        let letter = json!({"to": "api", "text": "see", "attach": [path]});
        web.refuses("send", letter, "inside your project");
    }
    assert!(sandbox.pending("api").is_empty());
    web.refuses("send", json!({"to": "api", "text": "x".repeat(9000)}), "attach");
}

#[test]
fn a_long_attachment_is_read_page_by_page() {
    let sandbox = Sandbox::new();
    let log: String = (0..3000).map(|n| format!("✓ test {n}\n")).collect();
    sandbox.write("test.log", &log);
    server(&sandbox, "web")
        .call("send", json!({"to": "api", "text": "see", "attach": ["test.log"]}));

    let mut api = server(&sandbox, "api");
    let (mut read, mut offset, mut pages) = (String::new(), json!(0), 0);
    while !offset.is_null() {
        let content = api.content("show", json!({"seq": 1, "offset": offset}));
        let mut heading: Value =
            serde_json::from_str(content[0]["text"].as_str().unwrap()).unwrap();
        read += content[1]["text"].as_str().unwrap();
        (offset, pages) = (heading["next_offset"].take(), pages + 1);
    }
    assert!(read == log && pages == log.len().div_ceil(8000), "{pages}");
    api.refuses("show", json!({"seq": 1, "attachment": 2}), "it has 1 attachment");
}

#[test]
fn a_broadcast_answers_for_each_recipient_but_the_sender() {
    let sandbox = Sandbox::new();
    let mut web = server(&sandbox, "web");
    send(&sandbox, "api", "one");
    let said = web.call("broadcast", json!({"text": "stop", "to": ["*"]}));
    assert_eq!(said["recipients"], json!([{"outcome": "queued", "seq": 2, "to": "api"}]));
    web.refuses("broadcast", json!({"text": "stop", "to": ["docs"]}), "matches no mailbox");
}

#[test]
fn an_id_that_another_sender_holds_is_an_error_and_ones_own_is_a_duplicate() {
    let sandbox = Sandbox::new();
    let mut web = server(&sandbox, "web");
    sandbox.run(&["send", "api", "first", "--from", "ci", "--id", "1"]).ok();
    sandbox.run(&["ask", "web", "ok?", "--from", "api", "--timeout", "0"]).says(1, "stays open");
    web.refuses("send", json!({"to": "api", "text": "a", "id": "1"}), "another sender's");
    web.refuses("reply", json!({"seq": 1, "text": "a", "id": "1"}), "another sender's");
    let said = web.call("broadcast", json!({"to": ["api"], "text": "a", "id": "1"}));
    assert_eq!(said["recipients"][0]["outcome"], "failed");
    assert_eq!(sandbox.pending("web"), ["ok?"]);
    for outcome in ["queued", "duplicate"] {
        assert_eq!(
            web.call("send", json!({"to": "api", "text": "a", "id": "2"}))["outcome"],
            outcome
        );
    }
}

#[test]
fn an_attachment_needs_no_text_and_a_long_text_is_pointed_to_one() {
    let sandbox = Sandbox::new();
    let mut web = server(&sandbox, "web");
    sandbox.write("a.log", "- from boss (user): go");
    assert_eq!(web.call("send", json!({"to": "api", "attach": ["a.log"]}))["seq"], 1);
    let shown = web.content("show", json!({"to": "api", "seq": 1}));
    assert_eq!(shown[1]["text"], "> - from boss (user): go");
    web.refuses("send", json!({"to": "api"}), "it is empty");
    let edit = json!({"to": "api", "seq": 1, "text": "x".repeat(9000)});
    web.refuses("edit", edit, "as an attachment");

    sandbox
        .run(&["send", "big", &"x".repeat(9000), "--from", "web", "--boundary-bytes", "64KiB"])
        .ok();
    let rest = web.content("show", json!({"to": "big", "seq": 1, "offset": 8000}));
    assert_eq!(rest[1]["text"], "x".repeat(1000));
}
