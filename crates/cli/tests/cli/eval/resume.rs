//! Saved replies.

use super::wire::{Act, Server};
use super::{ONE_RUN, command, eval, saved};
use crate::sandbox::{Running, Sandbox, eventually};

const REPLIES: &str = "drift-guard-eval/replies.jsonl";

#[test]
fn a_killed_evaluation_resumes_without_asking_anything_twice() {
    let whole = Server::start(|_| Act::Solve);
    let expected = eval(&Sandbox::new(), &whole.url(), "--tasks 2").ok();

    let server = Server::start(|number| if number == 30 { Act::Hang } else { Act::Solve });
    let sandbox = Sandbox::new();
    let first = Running::of(&mut command(&sandbox, &server.url(), "--tasks 2"));
    eventually("the server hangs", || server.seen().len() == 31);
    eval(&sandbox, &server.url(), "--tasks 2").says(1, "another eval is using it");
    drop(first);
    assert_eq!(saved(&sandbox, "replies.jsonl").lines().count(), 30);

    assert_eq!(eval(&sandbox, &server.url(), "--tasks 2").says(0, "replies: 30"), expected);
    assert_eq!(server.seen().len(), whole.seen().len() + 1);
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_leaves_a_report_without_waiting_for_the_server() {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process};

    type Delay = fn() -> Act;
    let delays: [(Delay, Signal); 2] = [
        (|| Act::Hang, Signal::INT),
        (|| Act::Reply(429, Some("Retry-After: 600"), String::new()), Signal::TERM),
    ];
    for (delay, signal) in delays {
        let server = Server::start(move |number| if number == 7 { delay() } else { Act::Solve });
        let (sandbox, flags) = (Sandbox::new(), "--arm no-mail --tasks 3 --timeout 1h");
        let mut running = Running::of(&mut command(&sandbox, &server.url(), flags));
        eventually("the third run waits", || server.seen().len() == 8);
        kill_process(Pid::from_child(running.child()), signal).unwrap();
        eventually("it ends", || running.child().try_wait().unwrap().is_some());
        assert_eq!(running.child().wait().unwrap().signal(), Some(signal.as_raw()));
        let ran = running.finish();
        assert!(ran.stdout.contains("100 [34, 100]"), "{ran:#?}");
        assert!(ran.stderr.contains("interrupted; the same command resumes"), "{ran:#?}");
        let report: serde_json::Value = saved(&sandbox, "report.json").parse().unwrap();
        assert_eq!(
            (&report["stopped"], &report["rows"][0]["n"]),
            (&"interrupted".into(), &2.into())
        );

        eval(&sandbox, &server.url(), flags).ok();
        assert_eq!(server.seen().len(), 3 * 3 + 1);
    }
}

#[test]
fn a_reply_is_reused_for_the_same_request_alone() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    let requests = |url: &str, flags: &str| {
        let before = server.seen().len();
        eval(&sandbox, url, &format!("--arm no-mail {flags}")).ok();
        server.seen().len() - before
    };
    assert_eq!(requests(&server.url(), "--tasks 1"), 3);
    assert_eq!(requests(&(server.url() + "/"), "--tasks 1"), 0);
    assert_eq!(requests(&server.url(), "--tasks 2"), 3);
    assert_eq!(requests(&server.url(), "--tasks 1 --param temperature=1"), 3);
    assert_eq!(requests(&(server.url() + "/other"), "--tasks 1"), 3);
}

#[test]
fn a_file_that_was_cut_off_or_saved_by_an_editor_still_opens() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    let expected = eval(&sandbox, &server.url(), ONE_RUN).ok();
    let clean = saved(&sandbox, "replies.jsonl");
    let last_line = clean.trim_end().rfind('\n').unwrap();
    let edited = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n"));
    let cut = |end: usize| clean[..end].to_owned();
    for (contents, lost) in [(edited, 0), (cut(clean.len() - 9), 1), (cut(last_line), 1)] {
        sandbox.write(REPLIES, contents);
        let before = server.seen().len();
        for _ in 0..2 {
            assert_eq!(eval(&sandbox, &server.url(), ONE_RUN).ok(), expected);
        }
        assert_eq!(server.seen().len() - before, lost);
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused_and_left_as_it_is() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    eval(&sandbox, &server.url(), ONE_RUN).ok();
    let clean = saved(&sandbox, "replies.jsonl");
    for (contents, problem) in [
        (clean.replacen('\n', "\n{\"format\n", 1), "line 2 is not a saved reply"),
        (clean.replace("assistant", "robot"), "line 1 is not a saved reply"),
        (clean.replace("\"format\":1", "\"format\":2"), "line 1 has format 2; upgrade"),
    ] {
        sandbox.write(REPLIES, &contents);
        eval(&sandbox, &server.url(), ONE_RUN).says(1, problem);
        assert_eq!(saved(&sandbox, "replies.jsonl"), contents);
    }
}

#[test]
fn format_1_opens_and_keeps_its_lines() {
    let line = r#"{"format":1,"request":"00","reply":{"message":{"role":"assistant","content":"7"},"prompt_tokens":9,"completion_tokens":null,"cut_off":false}}"#;
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    std::fs::create_dir(sandbox.path("drift-guard-eval")).unwrap();
    sandbox.write(REPLIES, line);
    eval(&sandbox, &server.url(), ONE_RUN).says(0, "saved replies: 1;");
    assert_eq!(saved(&sandbox, "replies.jsonl").lines().next(), Some(line));
}
