//! `ask` and `reply`.

use drift_guard_core::{Fate, Seq};
use serde_json::json;

use crate::sandbox::{Running, Sandbox, eventually};
use crate::stand_in::between;

/// Starts an `ask`, and returns once its question is message `seq`.
fn ask(sandbox: &Sandbox, from: &str, to: &str, seq: u64) -> Running {
    let asking = sandbox.start(&["ask", to, &format!("question {seq} of {from}"), "--from", from]);
    eventually("it has asked", || sandbox.status(to).counters.queued == seq);
    asking
}

#[test]
fn each_open_question_gets_its_own_answer_and_no_other_mail() {
    let sandbox = Sandbox::new();
    let askers = [("web", 1), ("web", 2), ("docs", 3)];
    let asking = askers.map(|(from, seq)| ask(&sandbox, from, "api", seq));
    sandbox.run(&["send", "web", "unrelated", "--from", "api"]).ok();
    for seq in ["3", "2", "1"] {
        sandbox.run(&["reply", "api", seq, &format!("answer {seq}")]).ok();
    }
    assert_eq!(asking.map(|it| it.finish().ok()), ["answer 1\n", "answer 2\n", "answer 3\n"]);
    assert_eq!(sandbox.pending("web"), ["unrelated"]);
    assert!(sandbox.pending("api").is_empty());
}

#[test]
fn an_answer_outlives_a_killed_asker() {
    let sandbox = Sandbox::new();
    let args = ["ask", "api", "frozen?", "--from", "web", "--id", "q"];
    let asking = sandbox.start(&args);
    eventually("it has asked", || sandbox.pending("api").len() == 1);
    drop(asking);
    sandbox.run(&["reply", "api", "1", "yes"]).ok();

    assert_eq!(sandbox.run(&args).ok(), "yes\n");
    let again = sandbox.run(&["ask", "api", "--resume", "1", "--json"]).json();
    assert_eq!((&again["outcome"], &again["answer"]["text"]), (&json!("answered"), &json!("yes")));
    assert_eq!(sandbox.status("api").counters.queued, 1);
    assert_eq!(sandbox.read_mail("web"), "");
}

#[test]
fn an_answer_that_cannot_be_printed_stays_as_mail() {
    let sandbox = Sandbox::new();
    sandbox.run(&["ask", "api", "frozen?", "--timeout", "0"]).says(1, "stays open");
    sandbox.run(&["reply", "api", "1", "yes"]).ok();
    sandbox.shell("drift-guard ask api --resume 1 >/dev/full").says(1, "stays in the mailbox");
    let mail = sandbox.read_mail("you");
    assert!(mail.ends_with("yes\n  [answers your message 1 to \"api\": \"frozen?\"]"), "{mail}");
}

#[test]
fn the_command_in_a_questions_entry_answers_it_whatever_the_agents_name() {
    let sandbox = Sandbox::new();
    for name in ["api", "-rf", "it's $(touch x)", "a b;c"] {
        sandbox.run(&["ask", "--timeout", "0", "--", name, "frozen?"]).says(1, "stays open");
        let request = r#"[{"role": "user", "content": "go"}]"#;
        let mail = sandbox.feed(&["inject", "--", name], request).json()[0]["content"].take();
        let command = mail.as_str().unwrap().split_once("or run: ").unwrap().1;
        sandbox.shell(&command.trim_end_matches(']').replace("YOUR ANSWER", "-1")).ok();
        assert_eq!(sandbox.run(&["ask", "--resume", "1", "--", name]).ok(), "-1\n");
    }
    assert!(!sandbox.path("x").exists());
}

#[test]
fn two_agents_that_ask_each_other_do_not_both_wait() {
    let sandbox = Sandbox::new();
    let asking = ask(&sandbox, "web", "api", 1);
    sandbox.run(&["ask", "web", "and you?", "--from", "api"]).says(1, "drift-guard reply api 1");
    asking.finish().says(1, "you have an unread question (read it with `drift-guard show web 1`");

    for (name, answer) in [("api", "a"), ("web", "w")] {
        sandbox.run(&["reply", name, "1", answer]).ok();
    }
    assert_eq!(sandbox.run(&["ask", "api", "--resume", "1"]).ok(), "a\n");
    assert_eq!(sandbox.run(&["ask", "web", "--resume", "1"]).ok(), "w\n");
}

#[test]
fn a_wait_ends_when_its_question_is_cancelled() {
    let sandbox = Sandbox::new();
    let asking = ask(&sandbox, "web", "api", 1);
    sandbox.run(&["cancel", "api", "1"]).ok();
    asking.finish().says(1, "ended unread: cancelled");
}

#[test]
fn mistakes_send_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "api", "hello", "--from", "web", "--id", "taken"]).ok();
    sandbox.run(&["reply", "api", "7", "yes"]).says(2, "7");
    sandbox.run(&["reply", "nobody", "1", "yes"]).says(2, "nobody");
    sandbox.run(&["reply", "api", "1", "--urgnet"]).says(2, "no such flag");
    sandbox.run(&["ask", "api", "--resume", "7"]).says(2, "7");
    sandbox.run(&["ask", "api", "me?", "--from", "api"]).says(2, "cannot ask itself");
    sandbox.run(&["ask", "api", "mine?", "--id", "taken"]).says(2, "another sender's");
    let log = sandbox.run(&["log", "--json"]).json_lines();
    assert_eq!(log.len(), 1);
    assert_eq!(sandbox.mailbox("api").fate(Seq(1)).unwrap(), Some(Fate::Pending));
}

#[test]
fn a_sender_and_its_reader_are_told_of_a_loop() {
    let sandbox = Sandbox::new();
    let request = r#"[{"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"}]"#;
    for hop in 1..=13 {
        let (from, to) = if hop % 2 == 0 { ("a", "b") } else { ("b", "a") };
        let sent = sandbox.run(&["send", to, "thanks", "--from", from]);
        let read = sandbox.feed(&["inject", to], request).ok();
        let told = [sent.stderr, read].map(|it| it.contains("looks like a loop"));
        assert_eq!(told, [hop > 12; 2], "hop {hop}");
    }
}

#[test]
fn advised_commands_act_on_the_store_that_was_given() {
    let sandbox = Sandbox::new();
    let store = format!("my {}.db", "mail".repeat(40));
    let run = |args: &[&str]| sandbox.run(&[&["--store", &store], args].concat());
    let elsewhere = |command: &str| sandbox.shell(&format!("cd / && {command}")).ok();
    let request = r#"[{"role": "user", "content": "go"}]"#;
    let inject = || {
        let mail = sandbox.feed(&["inject", "api", "--store", &store], request).json();
        mail[0]["content"].as_str().unwrap().to_owned()
    };
    sandbox.write("a.log", "a line\n".repeat(5000));
    let asked = run(&["ask", "api", "frozen?", "--attach", "a.log", "--timeout", "0"]);
    let mail = inject();
    let commands = mail.split("or run: ").skip(1).map(|rest| rest.split_once(']').unwrap().0);
    let [show, reply] = Vec::from_iter(commands)[..] else { panic!("{mail}") };
    assert!(elsewhere(show).contains("frozen?"));
    elsewhere(reply);
    assert_eq!(elsewhere(between(&asked.stderr, "`", "`")), "YOUR ANSWER\n");

    // The longest question leaves no room for the path: it still arrives, with no command.
    let is_queued = |length: &usize| {
        run(&["ask", "api", &"x".repeat(*length), "--timeout", "0"]).code == Some(1)
    };
    let longest = (7900..8100).rev().step_by(10).find(is_queued).unwrap();
    let mail = inject();
    assert!(mail.contains(&"x".repeat(longest)), "{mail}");
    assert!(mail.ends_with("use the reply tool with seq 2]"), "{mail}");
    assert!(!sandbox.store().exists());
}

#[test]
fn an_answer_from_another_sender_and_a_message_that_was_no_question_are_called_so() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "api", "hello"]).ok();
    let resume = ["ask", "api", "--resume", "1", "--timeout", "0"];
    sandbox.run(&resume).says(1, "message 1 can still be answered");
    sandbox.run(&["reply", "api", "1", "hi", "--from", "ops"]).ok();
    assert_eq!(sandbox.run(&resume).says(0, r#"from "ops", not from "api""#), "hi\n");
}
