use std::time::Duration;

use drift_guard_core::{Kind, Message};
use serde_json::json;

use crate::sandbox::{Ran, Sandbox};

fn send(sandbox: &Sandbox, lines: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    sandbox.write("m", lines);
    sandbox.run(&[&["send", "a", "--jsonl", "m"], flags].concat())
}

fn texts(texts: &[&str]) -> String {
    texts.iter().map(|text| format!("{}\n", json!({"text": text}))).collect()
}

#[test]
fn flags_fill_in_what_a_line_omits() {
    let sandbox = Sandbox::new();
    let lines = r#"{"text": "1", "id": null}
{"text": "2", "sender": "pm", "kind": "user", "id": 123456789012345678901234, "key": "k", "urgent": false, "ttl": 90}"#;
    let tally = send(&sandbox, lines, &["--from", "ci", "--urgent"]).ok();
    assert_eq!(tally, "2 queued, 0 duplicate, 0 refused\n");
    let second = Message::new("pm", "2")
        .with_kind(Kind::User)
        .with_id("123456789012345678901234")
        .with_key("k")
        .with_ttl(Duration::from_secs(90));
    assert_eq!(
        sandbox.mailbox("a").drain().unwrap(),
        [Message::new("ci", "1").with_urgent(true), second]
    );
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let sandbox = Sandbox::new();
    send(
        &sandbox,
        "\u{feff}{\"Text\": \"1\", \"From\": \"pm\"}\r\n \r\n\u{feff}{\"text\": \"2\"}",
        &[],
    )
    .ok();
    assert_eq!(
        sandbox.mailbox("a").drain().unwrap(),
        [Message::new("pm", "1"), Message::new("you", "2")]
    );
}

#[test]
fn a_carriage_return_alone_can_end_the_lines() {
    let sandbox = Sandbox::new();
    send(&sandbox, texts(&["1", "2"]).replace('\n', "\r"), &[]).ok();
    assert_eq!(sandbox.pending("a"), ["1", "2"]);
}

#[test]
fn every_bad_line_is_named_and_nothing_is_sent() {
    let sandbox = Sandbox::new();
    let lines = r#"{"text": "fine"}
{"text": "cut

{"txet": "x"}
{"sender": "pm"}
{"text": "x", "text": "y"}
{"text": "x", "urgent": "maybe"}
{"text": "x", "kind": "usr"}
{"text": " "}
["x"]"#;
    let ran = send(&sandbox, lines, &[]);
    let expected = r#"error: m:2: EOF while parsing a string at column 13 (write one JSON object a line)
error: m:4: field "txet" is unknown; did you mean "text"?
error: m:5: it has no text
error: m:6: text is given twice
error: m:7: invalid urgent: it must be true or false
error: m:8: invalid kind: "usr" is unknown; did you mean "user"?
error: m:9: invalid text: it is empty
error: m:10: invalid type: sequence, expected an object at column 1 (write one JSON object a line)
error: 8 bad lines; nothing was sent
"#;
    ran.says(2, expected);
    send(&sandbox, "[\n{\"text\": \"x\"}\n]", &[]).says(2, "m is a JSON array");
    send(&sandbox, "x\n".repeat(100_000), &[]).says(2, "gave up after 20 bad lines");
    assert_eq!(sandbox.status("a").counters.queued, 0);
}

#[test]
fn sizes_are_checked_against_the_stored_policy_first() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "first", "--boundary-bytes", "500"]).ok();
    let ran = send(&sandbox, texts(&["fine", &"x".repeat(600), "fine"]), &[]);
    assert!(ran.stderr.contains("refused: m:2: the message needs"), "{ran:?}");
    ran.says(3, "1 line too large; nothing was sent");
    assert_eq!(sandbox.pending("a"), ["first"]);
}

#[test]
fn the_refused_lines_are_named_exactly() {
    let sandbox = Sandbox::new();
    let lines = texts(&["1", &"x".repeat(60), "3", &"y".repeat(60)]);
    let ran = send(&sandbox, &lines, &["--max-bytes", "64", "--overflow", "reject"]);
    let named: Vec<_> =
        ran.stderr.lines().filter_map(|line| line.strip_prefix("refused: m:")?.get(..1)).collect();
    assert_eq!(named, ["2", "4"]);
    assert_eq!(ran.says(3, "refused: 2 of 4 messages"), "2 queued, 0 duplicate, 2 refused\n");
    assert_eq!(sandbox.pending("a"), ["1", "3"]);

    let json = send(&sandbox, texts(&["5", &"x".repeat(60)]), &["--json"]).says(3, "m:2");
    let expected = r#"{"line":1,"outcome":"queued","seq":3}
{"line":2,"outcome":"refused","reason":"full","setting":"max_bytes"}
"#;
    assert_eq!(json, expected);
}

#[test]
fn a_blocked_file_waits_once_not_once_a_line() {
    let flags = ["--max-messages", "1", "--overflow", "block", "--block-timeout", "10ms"];
    let ran = send(&Sandbox::new(), texts(&["1", "2", "3"]), &flags);
    assert!(ran.stderr.contains("m:2: the mailbox stayed full for the whole wait"), "{ran:?}");
    ran.says(3, "m:3: the mailbox is full");
}

#[test]
fn a_file_that_evicts_says_so() {
    let flags = ["--max-messages", "1", "--overflow", "drop-oldest"];
    send(&Sandbox::new(), texts(&["1", "2", "3"]), &flags).says(0, "evicted 2 to make room");
}

#[test]
fn a_wait_names_each_line_that_was_not_delivered() {
    let lines = "{\"text\": \"40%\", \"key\": \"k\"}\n{\"text\": \"41%\", \"key\": \"k\"}";
    let ran = send(&Sandbox::new(), lines, &["--wait", "--timeout", "0"]);
    ran.says(1, "message 1 (line 1) was not delivered: superseded\nerror: message 2 (line 2) is still pending");
}

#[test]
fn utf_16_is_split_only_at_its_own_line_ends() {
    // Both letters have the byte of a line feed.
    let lines = format!("\u{feff}{}", texts(&["\u{10a}\u{a05}\u{100}", "2"]));
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let sandbox = Sandbox::new();
        send(&sandbox, Vec::from_iter(lines.encode_utf16().flat_map(bytes_of)), &[]).ok();
        assert_eq!(sandbox.pending("a"), ["\u{10a}\u{a05}\u{100}", "2"]);
    }
}

#[test]
fn input_without_end_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "--jsonl", "/dev/zero"]).says(2, "over the limit of 128 MiB");
    let flood = format!(
        "yes '{}' | drift-guard send a --jsonl - --attachment-bytes 1MiB",
        json!({"text": "x".repeat(8000)})
    );
    sandbox.shell(&flood).says(2, "send it in parts");
    assert!(sandbox.pending("a").is_empty());
}
