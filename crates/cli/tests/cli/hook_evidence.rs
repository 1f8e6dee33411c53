//! What `hook` takes as evidence that the model has read its mail. The transcripts here have the
//! shape of the real agents', which the fault matrix tests.

use std::fs::OpenOptions;
use std::io::Write;

use drift_guard_core::{Fate, Seq};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::{Agent, PROTOCOLS, send};

const REPEAT: &str = "[this may be a repeat]";

/// An agent that keeps a transcript, and has one message waiting.
struct Session {
    agent: Agent,
    sandbox: Sandbox,
}

impl Session {
    fn start(command: &str) -> Self {
        let sandbox = Sandbox::new();
        let agent = Agent::start(&sandbox, &format!("drift-guard hook {command}"), "a");
        send(&sandbox, "api", "use Vec<T> & co ");
        Self { agent, sandbox }
    }

    fn event(&mut self, name: &str, mut event: Value) -> String {
        event["transcript_path"] = json!(self.sandbox.path("transcript"));
        self.agent.block(name, event)
    }

    fn log(&self, records: &[Value]) {
        let path = self.sandbox.path("transcript");
        let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
        records.iter().for_each(|record| writeln!(file, "{record}").unwrap());
    }

    fn fate(&self) -> Fate {
        self.sandbox.mailbox("api").fate(Seq(1)).unwrap().unwrap()
    }
}

fn claude_hook(id: &str, parent: &str, block: &str) -> Value {
    json!({"type": "attachment", "uuid": id, "parentUuid": parent, "attachment": {"content": [block]}})
}

fn claude_answer(id: &str, parent: &str, model: &str) -> Value {
    json!({"type": "assistant", "uuid": id, "parentUuid": parent, "message": {"id": id, "model": model}})
}

fn codex_item(number: u64, request_end: u64, item: Value) -> Value {
    let metadata = json!({"history_sequence": number, "sampled_through_sequence": request_end});
    json!({"type": "response_item", "payload": item, "metadata": metadata})
}

fn codex_call(number: u64, request_end: u64) -> Value {
    codex_item(number, request_end, json!({"type": "function_call"}))
}

#[test]
fn without_a_transcript_only_a_later_batch_or_the_stop_confirms() {
    for (program, [after_tools, prompt, stop]) in PROTOCOLS {
        let again = if program == "claude-code" { Fate::Delivered } else { Fate::InFlight };
        for (first, then, fate) in [
            (prompt, after_tools, Fate::Delivered),
            (prompt, stop, Fate::Delivered),
            (after_tools, stop, Fate::Delivered),
            // For the other two, it may be a parallel call's.
            (after_tools, after_tools, again),
            (after_tools, "SessionEnd", Fate::Pending),
        ] {
            let mut session = Session::start(program);
            assert!(session.event(first, json!({})).contains("Vec<T>"));
            assert_eq!(session.fate(), Fate::InFlight);
            assert_eq!(session.event(then, json!({})), "");
            assert_eq!(session.fate(), fate, "{program}: {first}, {then}");
        }
    }
}

#[test]
fn a_second_prompt_brings_the_mail_again_unless_it_joins_the_run() {
    for (program, [_, prompt, _]) in PROTOCOLS {
        let mut session = Session::start(program);
        assert!(!session.event(prompt, json!({"turn_id": "1"})).contains(REPEAT));
        assert_eq!(session.event(prompt, json!({"turn_id": "1", "prompt": "and also"})), "");
        let again = session.event(prompt, json!({"turn_id": "2"}));
        assert!(again.contains("Vec<T>") && again.contains(REPEAT), "{again}");
    }
}

#[test]
fn a_hook_that_is_installed_twice_neither_confirms_nor_repeats() {
    for (program, events) in PROTOCOLS {
        for name in events {
            let mut session = Session::start(&format!("{program} --leftover wake"));
            let event = json!({"timestamp": "noon", "stop_hook_active": true});
            assert!(session.event(name, event.clone()).contains("Vec<T>"));
            assert_eq!(session.event(name, event), "");
            assert_eq!(session.fate(), Fate::InFlight, "{program}: {name}");
        }
    }
}

#[test]
fn mail_stays_in_flight_past_its_lease_until_its_agent_is_gone() {
    for is_killed in [false, true] {
        let mut session = Session::start("codex --config lease.toml");
        session.sandbox.write("lease.toml", "lease = \"1ms\"");
        session.event("SessionStart", json!({}));
        session.event("PostToolUse", json!({}));
        let fate =
            |sandbox: &Sandbox| sandbox.run(&["status", "--json"]).json()["agents"][0].take();
        assert_eq!(fate(&session.sandbox)["in_flight"], 1);
        if is_killed {
            session.agent.process.child().kill().unwrap();
            eventually("it is pending", || fate(&session.sandbox)["pending"] == 1);
        } else {
            session.event("Stop", json!({}));
            assert_eq!(session.fate(), Fate::Delivered);
        }
    }
}

#[test]
fn the_mail_of_a_killed_hook_comes_with_the_next_event_but_not_while_that_hook_runs() {
    for (program, [after_tools, prompt, _]) in PROTOCOLS {
        for next in [after_tools, prompt] {
            let mut session = Session::start(program);
            let event = json!({"hook_event_name": prompt, "session_id": "a", "cwd": "/work/api"});
            session.sandbox.write("event", event.to_string());
            // A full pipe stops the hook after it has taken the mail.
            session
                .agent
                .shell("mkfifo full; exec 3<>full; dd if=/dev/zero of=full oflag=nonblock");
            session.agent.shell(&format!("drift-guard hook {program} <event >full & true"));
            eventually("it is taken", || session.fate() == Fate::InFlight);
            assert_eq!(session.event(next, json!({})), "");

            session.agent.shell("kill -9 $!; wait");
            let again = session.event(next, json!({}));
            assert!(again.contains("Vec<T>") && again.contains(REPEAT), "{program}: {again}");
        }
    }
}

#[test]
fn the_successor_of_a_killed_agent_asks_its_transcript() {
    for (model, comes_again) in [("opus", false), ("<synthetic>", true)] {
        let mut session = Session::start("claude-code");
        let block = session.event("PostToolBatch", json!({}));
        session.log(&[claude_hook("mail", "result", &block), claude_answer("x", "mail", model)]);
        session.agent = Agent::start(&session.sandbox, "drift-guard hook codex", "b");
        session.event("SessionStart", json!({}));
        assert_eq!(session.event("UserPromptSubmit", json!({})).contains(REPEAT), comes_again);
        assert_eq!(session.fate() == Fate::Delivered, !comes_again);
    }
}

#[test]
fn claude_codes_answer_must_descend_from_the_whole_block() {
    let compaction = |kept: &str| {
        let metadata = json!({"preservedMessages": {"uuids": [kept]}});
        json!({"uuid": "root", "subtype": "compact_boundary", "compactMetadata": metadata})
    };
    for (cut, between, parent, fate) in [
        (0, json!("half a line"), "mail", Fate::Delivered),
        (5, json!({}), "mail", Fate::Pending),
        (0, json!({}), "result", Fate::Pending),
        (0, compaction("mail"), "root", Fate::Delivered),
        (0, compaction("result"), "root", Fate::Pending),
    ] {
        let mut session = Session::start("claude-code");
        let block = session.event("PostToolBatch", json!({}));
        let mail = claude_hook("mail", "result", &block[..block.len() - cut]);
        session.log(&[mail, between, claude_answer("answer", parent, "opus")]);
        session.event("SessionEnd", json!({}));
        assert_eq!(session.fate(), fate);
    }
}

#[test]
fn the_same_words_earlier_in_the_transcript_prove_nothing() {
    let mut session = Session::start("claude-code");
    let block = session.event("PostToolBatch", json!({}));
    session.log(&[claude_hook("mail", "result", &block), claude_answer("x", "mail", "opus")]);
    send(&session.sandbox, "api", "use Vec<T> & co ");
    assert_eq!(session.event("PostToolBatch", json!({})), block);
    session.event("SessionEnd", json!({}));
    assert_eq!((session.fate(), session.sandbox.pending("api").len()), (Fate::Delivered, 1));
}

#[test]
fn a_call_that_codex_streamed_after_the_block_does_not_answer_it() {
    let mut session = Session::start("codex");
    let block = session.event("PostToolUse", json!({}));
    session.log(&[codex_item(5, 3, json!({"role": "developer", "content": block}))]);
    for (call, fate) in [(codex_call(6, 3), Fate::InFlight), (codex_call(9, 8), Fate::Delivered)] {
        session.log(&[call]);
        assert_eq!(session.event("PostToolUse", json!({})), "");
        assert_eq!(session.fate(), fate);
    }
}

#[test]
fn a_block_that_the_agent_never_took_holds_up_no_mail_for_long() {
    let mut session = Session::start("codex");
    session.event("PostToolUse", json!({}));
    let repeats = [10, 20, 30].map(|number| {
        session.log(&[codex_call(number, number - 1)]);
        session.event("PostToolUse", json!({})).contains(REPEAT)
    });
    assert_eq!(repeats, [false, false, true]);
}

#[test]
fn an_error_is_no_answer_although_gemini_stops_and_it_causes_no_wake() {
    let mut session = Session::start("gemini --leftover wake");
    let block = session.event("AfterTool", json!({})).replace('<', "&lt;").replace('>', "&gt;");
    session.log(&[
        json!({"type": "gemini", "model": "flash", "toolCalls": [{"result": block}]}),
        json!({"type": "user", "id": "results", "content": block}),
        json!({"type": "gemini", "content": "[The previous response was interrupted]"}),
    ]);
    assert_eq!(session.event("AfterAgent", json!({"prompt_response": "earlier words"})), "");
    assert_eq!(session.fate(), Fate::Pending);
}

#[test]
fn an_event_with_no_session_commits_on_output() {
    let session = Session::start("codex");
    let event = r#"{"hook_event_name": "PostToolUse", "cwd": "/work/api"}"#;
    assert!(session.sandbox.feed(&["hook", "codex"], event).ok().contains("Vec<T>"));
    assert_eq!(session.fate(), Fate::Delivered);
}
