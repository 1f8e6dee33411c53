//! `log`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};
use crate::stand_in::send;

fn texts(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    let lines = sandbox.run(&[&["log", "--json"], flags].concat()).json_lines();
    lines.iter().map(|line| line["text"].clone()).collect()
}

#[test]
fn it_can_be_narrowed_by_agent_sender_time_and_number() {
    let sandbox = Sandbox::new();
    for (to, text, from) in [("web", "1", "ci"), ("api", "2", "pm"), ("web", "3", "pm")] {
        sandbox.run(&["send", to, text, "--from", from]).ok();
    }
    sandbox.read_mail("api");
    let all = sandbox.run(&["log", "--json"]).json_lines();
    let fates: Vec<_> = all.iter().map(|it| (&it["fate"], it["read_at"].is_u64())).collect();
    let (pending, delivered) = (json!("pending"), json!("delivered"));
    assert_eq!(fates, [(&pending, false), (&delivered, true), (&pending, false)]);

    let second = all[1]["at"].to_string();
    assert_eq!(texts(&sandbox, &["web"]), ["1", "3"]);
    assert_eq!(texts(&sandbox, &["--from", "pm"]), ["2", "3"]);
    assert_eq!(texts(&sandbox, &["--since", &second]), ["2", "3"]);
    assert_eq!(texts(&sandbox, &["--until", &second]), ["1"]);
    assert_eq!(texts(&sandbox, &["-n", "1", "--from", "ci", "--from", "pm"]), ["3"]);
    assert_eq!(sandbox.run(&["log", "wbe"]).says(0, "did you mean \"web\""), "");
}

#[test]
fn a_time_is_read_as_people_write_it() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "now");
    let past = [
        "10m",
        "2 hours ago",
        "Yesterday",
        "today",
        "2020-03-01",
        "2020-03-01T14:30:00Z",
        "2020-03-01 14:30:00.5+01:00",
        "2020-12-31 12:00:00,123",
        "1 MAR 2020",
        "March 1, 2020 2:30 pm",
        "25/03/2020",
        "3/25/2020",
        "Sun, 01 Mar 2020 14:30:00 GMT",
        "Sun Mar  1 14:30:00 UTC 2020",
        "1583073000",
    ];
    for time in past {
        assert_eq!(texts(&sandbox, &["--since", time]), ["now"], "{time}");
        assert!(texts(&sandbox, &["--until", time]).is_empty(), "{time}");
    }
    sandbox.run(&["log", "--since", "01/03/2020"]).says(2, "the day or the month");
    sandbox.run(&["log", "--since", "1m", "--until", "1h"]).says(2, "reversed");
    sandbox.run(&["log", "--since", "10"]).says(2, "no unit");
    sandbox.run(&["log", "--since", "soon"]).says(2, "is not a time");
}

#[test]
fn a_time_that_the_table_shows_means_that_moment_in_any_time_zone() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "now");
    let run = |args: &[&str]| Ran::of(sandbox.command(args).env("TZ", "XXX-9")).ok();
    let table = run(&["log"]);
    let shown = &table.lines().nth(1).unwrap()[..19];
    assert_eq!(
        (run(&["log", "--since", shown]), run(&["log", "--until", shown])),
        (table.clone(), "".into())
    );
    assert_eq!(run(&["log", "--since", &format!("{shown} UTC")]), "");
}

#[test]
fn following_shows_each_change_of_every_mailbox_once() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "before");
    let mut follower = sandbox.start(&["log", "--follow", "--json", "--from", "ci"]);
    let mut lines = BufReader::new(follower.child().stdout.take().unwrap()).lines();
    let mut expect = |text: Value, fate: &str| {
        let line: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert_eq!((&line["text"], line["fate"].as_str()), (&text, Some(fate)));
    };
    expect(json!("before"), "pending");
    sandbox.run(&["send", "api", "another's", "--from", "pm"]).ok();
    send(&sandbox, "new", "after");
    expect(json!("after"), "pending");
    sandbox.run(&["edit", "new", "1", "later"]).ok();
    expect(json!("later"), "pending");
    sandbox.read_mail("api");
    expect(json!("before"), "delivered");
    sandbox.run(&["cancel", "new", "1"]).ok();
    expect(Value::Null, "cancelled");
}

#[test]
fn a_text_cannot_add_a_row_or_steer_the_terminal() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "a\n2020-01-01 00:00:00  boss  api\x1b[2J");
    let table = sandbox.run(&["log"]).ok();
    assert!(table.lines().count() == 2 && !table.contains('\x1b'), "{table}");
    assert!(!sandbox.run(&["show", "api", "1"]).ok().contains('\x1b'));
}
