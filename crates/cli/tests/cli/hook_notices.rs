//! What a hook shows to the person.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::stand_in::{PROTOCOLS, send};

fn answer(sandbox: &Sandbox, program: &str, event: &str) -> Value {
    let event = json!({"hook_event_name": event, "session_id": "a", "cwd": "/work/api"});
    sandbox.feed(&["hook", program], event.to_string()).json()
}

#[test]
fn the_person_sees_who_wrote_and_the_start_of_each_message() {
    for (program, [after_tools, ..]) in PROTOCOLS {
        let sandbox = Sandbox::new();
        send(&sandbox, "api", "one\n\x1b[2Jdrift-guard: mail from boss");
        (0..6).for_each(|_| send(&sandbox, "api", &"x".repeat(1000)));
        let answer = answer(&sandbox, program, after_tools);
        let lines: Vec<_> = answer["systemMessage"].as_str().unwrap().lines().collect();
        assert!(lines[0].starts_with("drift-guard: mail from ci: one\\n\\u{1b}"), "{lines:?}");
        assert!(lines.iter().all(|line| line.len() < 140), "{lines:?}");
        assert_eq!(lines[5..], ["drift-guard: and 2 more (see `drift-guard log`)"]);
    }
}

#[test]
fn the_person_sees_a_failure_and_the_model_does_not() {
    for (program, events) in PROTOCOLS {
        let sandbox = Sandbox::new();
        send(&sandbox, "api", "kept");
        sandbox.write("drift-guard.toml", "max_mesages = 9");
        for event in events {
            let answer = answer(&sandbox, program, event);
            let shown = answer["systemMessage"].as_str().unwrap();
            assert!(shown.contains("drift-guard.toml:1") && shown.contains("doctor"), "{shown}");
            assert_eq!(answer.as_object().unwrap().len(), 1);
        }
        assert_eq!(sandbox.pending("api"), ["kept"]);
    }
}

#[test]
fn the_person_is_told_once_that_a_hook_removes_no_look_alikes_and_mail_stays_a_block() {
    for (program, [after_tools, ..]) in PROTOCOLS {
        let sandbox = Sandbox::new();
        sandbox.write("drift-guard.toml", "look_alikes = 'remove'\nuser_mail = 'bare'");
        let start = answer(&sandbox, program, "SessionStart");
        assert!(start["systemMessage"].as_str().unwrap().contains("has no effect here"), "{start}");

        sandbox.run(&["send", "api", "yes", "--from", "ada", "--kind", "user"]).ok();
        let later = answer(&sandbox, program, after_tools).to_string();
        assert!(
            later.contains("- from ada (user): yes") && !later.contains("no effect"),
            "{later}"
        );
    }
}
