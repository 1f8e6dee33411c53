//! A damaged mailbox is one row, stops nobody else, and can be removed.

use std::io::{BufRead, BufReader};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::mcp::Server;
use crate::sandbox::Sandbox;
use crate::stand_in::send;

pub const ROOT: &[u8] = b"n";

fn keys(sandbox: &Sandbox, mailbox: &str) -> Vec<Vec<u8>> {
    let file = Connection::open(sandbox.store()).unwrap();
    let mut query = file.prepare("SELECT key FROM records WHERE mailbox = ? ORDER BY key").unwrap();
    query.query_map([mailbox], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

pub fn flip_a_bit(sandbox: &Sandbox, mailbox: &str, key: &[u8]) {
    let file = Connection::open(sandbox.store()).unwrap();
    let select = "SELECT value FROM records WHERE mailbox = ? AND key = ?";
    let mut value: Vec<u8> = file.query_row(select, (mailbox, key), |row| row.get(0)).unwrap();
    value[0] ^= 1;
    let update = "UPDATE records SET value = ? WHERE mailbox = ? AND key = ?";
    file.execute(update, (value, mailbox, key)).unwrap();
}

/// `api`, with two messages, between two others. `choose` picks the key of the record to damage.
fn with_damage(choose: fn(&[u8]) -> bool) -> Sandbox {
    let sandbox = Sandbox::new();
    for (to, text) in [("a", "hi"), ("api", "one"), ("api", "two"), ("z", "hi")] {
        send(&sandbox, to, text);
    }
    let key = keys(&sandbox, "api").into_iter().rfind(|key| choose(key)).unwrap();
    flip_a_bit(&sandbox, "api", &key);
    sandbox
}

/// The root, and a message that is not the oldest.
fn each_damage() -> [Sandbox; 2] {
    [with_damage(|key| key == ROOT), with_damage(|key| key[0] == b'm')]
}

fn damaged_names(listing: &Value) -> Vec<(&str, bool)> {
    let rows = listing["agents"].as_array().unwrap().iter();
    rows.map(|row| (row["agent"].as_str().unwrap(), row.get("damaged").is_some())).collect()
}

fn texts(lines: &str) -> Vec<String> {
    let text = |line| serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().into();
    lines.lines().map(text).collect()
}

#[test]
fn it_is_one_row_in_every_listing() {
    let expected = [("a", false), ("api", true), ("z", false)];
    for sandbox in each_damage() {
        snapbox::assert_data_eq!(
            sandbox.run(&["status"]).says(0, "--remove"),
            "\
AGENT          PENDING  IN FLIGHT  DELIVERED  OLDEST  LAST READ
a                    1          0          0  [..]  never
api (damaged)        -          -          -       -  -
z                    1          0          0  [..]  never
"
        );
        assert_eq!(damaged_names(&sandbox.run(&["status", "--json"]).json()), expected);
        assert_eq!(damaged_names(&sandbox.run(&["status", "api", "--json"]).json()), [expected[1]]);

        let mut watcher = sandbox.start(&["watch", "--json"]);
        let line = BufReader::new(watcher.child().stdout.take().unwrap()).lines().next();
        assert_eq!(
            damaged_names(&serde_json::from_str(&line.unwrap().unwrap()).unwrap()),
            expected
        );

        let pending = sandbox.run(&["status", "--pending"]).says(0, r#""api" is left out"#);
        assert_eq!(pending.lines().count(), 3);
        sandbox.run(&["status", "api", "--pending"]).says(1, "is damaged");

        let listed = Server::start(&sandbox, &["--agent", "me"]).list_agents();
        assert_eq!(damaged_names(&listed)[1..], expected);
    }
}

#[test]
fn an_agent_that_wants_its_name_or_searches_past_it_gets_its_mail() {
    for sandbox in each_damage() {
        let hook = |event: &str, cwd: &str| {
            let event = json!({"hook_event_name": event, "session_id": "s", "cwd": cwd,
                "source": "resume"});
            sandbox.feed(&["hook", "claude-code"], event.to_string())
        };
        hook("SessionStart", "/work/api").says(0, r#""api" is damaged, so this agent is "api/2""#);
        send(&sandbox, "api/2", "hello");
        let answer = hook("PostToolBatch", "/work/elsewhere");
        assert!(answer.stdout.contains("hello") && answer.stderr.is_empty(), "{answer:?}");
    }
}

#[test]
fn removing_it_prints_what_can_be_read_and_counts_the_rest() {
    let [root, message] = each_damage();
    let mail = root.run(&["status", "api", "--remove"]).says(0, "all its mail could be read");
    assert_eq!(texts(&mail), ["one", "two"]);
    message.shell("drift-guard status api --remove 1< /dev/null").says(1, "nothing was removed");
    let mail = message.run(&["status", "api", "--remove"]).says(0, "1 record of mail could not");
    assert_eq!(texts(&mail), ["one"]);
}

#[test]
fn whichever_record_is_damaged_it_is_removed_and_no_mail_is_printed_twice() {
    let used = || {
        let sandbox = Sandbox::new();
        let script = "set -e; drift-guard send a old --id o --history 1 --lease 1h
            drift-guard status a --clear; drift-guard send a flying --id f";
        sandbox.shell(script).ok();
        let _receipt = sandbox.mailbox("a").take().unwrap().unwrap().detach();
        sandbox.run(&["send", "a", "pending", "--id", "p", "--key", "k", "--ttl", "1h"]).ok();
        sandbox
    };
    for index in 0..keys(&used(), "a").len() {
        let sandbox = used();
        let key = keys(&sandbox, "a").remove(index);
        flip_a_bit(&sandbox, "a", &key);
        let mut mail = texts(&sandbox.run(&["status", "a", "--remove"]).ok());
        mail.sort();
        let expected: &[&str] = match key[0] {
            b'b' => &["pending"],
            b'm' => &["flying"],
            _ => &["flying", "pending"],
        };
        assert_eq!(mail, expected, "{}", key.escape_ascii());
        assert_eq!(keys(&sandbox, "a"), [[0; 0]; 0], "{}", key.escape_ascii());
    }
}

#[test]
fn a_sender_is_told_and_so_is_whoever_prunes() {
    for sandbox in each_damage() {
        let advice = "`drift-guard status api --remove`";
        sandbox.run(&["send", "api", "three"]).says(1, advice);
        sandbox.run(&["ask", "api", "three?"]).says(1, advice);
        sandbox.run(&["send", "a", "hello", "--from", "api"]).ok();
        sandbox.run(&["reply", "a", "2", "three"]).says(1, advice);
        let lines = sandbox.run(&["broadcast", "three", "--to", "*"]).says(1, "for 1 of 3");
        assert!(lines.contains("api: failed") && lines.contains("z: queued"), "{lines}");
        let letter = json!({"to": "api", "text": "three"});
        Server::start(&sandbox, &["--agent", "me"]).refuses("send", letter, "is damaged");
        let pruned = sandbox.run(&["prune", "--idle", "1d", "--json"]).json();
        assert_eq!(pruned["damaged"], json!(["api"]));
    }
}
