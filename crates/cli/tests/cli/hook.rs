//! `hook`, under stand-ins for the agents. The real ones are in tests/coding-agents.

use std::fs::{self, File};

use drift_guard_core::store::{Conclusion, Intent, Ledger};
use serde_json::json;

use crate::sandbox::{Ran, Sandbox, eventually};
use crate::stand_in::{Agent, PROTOCOLS, live, send};

const AFTER_TOOLS: &str = r#"{"hook_event_name": "PostToolBatch", "cwd": "/work/api"}"#;

#[test]
fn mail_comes_after_tools_or_with_the_next_prompt_and_once() {
    for (program, [after_tools, prompt, stop]) in PROTOCOLS {
        let sandbox = Sandbox::new();
        let mut agent = Agent::start(&sandbox, &format!("drift-guard hook {program}"), "a");
        send(&sandbox, "api", "one");
        assert_eq!(agent.event("SessionStart", json!({})), "");
        assert_eq!(agent.event("Notification", json!({})), "");
        assert_eq!(agent.event(after_tools, json!({"agent_id": "sub"})), "");
        assert_eq!(agent.event(after_tools, json!({})), "- from ci: one");
        assert_eq!(agent.event(after_tools, json!({})), "");
        send(&sandbox, "api", "two");
        assert_eq!(agent.event(stop, json!({})), "");
        let held = "- from ci: two\n[sent before the latest prompt]";
        assert_eq!(agent.event(prompt, json!({})), held);
        assert_eq!(agent.event(stop, json!({})), "");
        assert_eq!(sandbox.status("api").counters.delivered, 2);
    }
}

#[test]
fn wakes_end_although_mail_keeps_coming_and_return_holds() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::start(&sandbox, "drift-guard hook codex --leftover wake", "a");
    let mut stop = |leftover| {
        agent.command = format!("drift-guard hook codex --leftover {leftover}");
        send(&sandbox, "api", "again");
        !agent.event("Stop", json!({})).is_empty()
    };
    assert_eq!(
        ["wake", "wake", "wake", "wake", "return"].map(&mut stop),
        [true, true, true, false, false]
    );
    assert_eq!(sandbox.pending("api").len(), 2);
}

#[test]
fn two_agents_in_one_directory_keep_their_own_names() {
    let sandbox = Sandbox::new();
    // The same session too, as after `claude --continue` in two terminals.
    let (mut first, mut second) = (Agent::claude(&sandbox, "a"), Agent::claude(&sandbox, "a"));
    assert_eq!(live(&sandbox), ["api", "api/2"]);
    send(&sandbox, "api", "for the first");
    assert_eq!(second.after_tools(), "");
    assert_eq!(first.after_tools(), "- from ci: for the first");

    first.event("Stop", json!({}));
    first.event("SessionEnd", json!({}));
    send(&sandbox, "api", "held");
    send(&sandbox, "api/2", "for the second");
    second.event("SessionEnd", json!({"reason": "clear"}));
    second.session = "cleared";
    second.event("SessionStart", json!({"source": "clear"}));
    second.cwd = "/work/elsewhere";
    let from_before = "- from ci: for the second\n[sent before this conversation began]";
    assert_eq!(second.after_tools(), from_before);
    assert_eq!(live(&sandbox), ["api/2"]);
    assert_eq!(Agent::claude(&sandbox, "c").after_tools(), "- from ci: held");
}

#[test]
fn agents_that_start_at_once_get_different_names() {
    let sandbox = Sandbox::new();
    let agents = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| Agent::claude(&sandbox, "a"))).map(|it| it.join().unwrap())
    });
    assert_eq!(live(&sandbox), ["api", "api/2", "api/3", "api/4"]);
    drop(agents);
}

#[test]
fn a_crashed_agent_frees_its_name_even_before_it_is_reaped() {
    let sandbox = Sandbox::new();
    let mut crashed = Agent::claude(&sandbox, "a");
    let table = sandbox.run(&["status"]).ok();
    assert!(table.contains("live: claude-code in ") && table.contains(":/work/api"), "{table}");
    send(&sandbox, "api", "held");
    crashed.process.child().kill().unwrap();
    eventually("it is gone", || live(&sandbox).is_empty());
    assert_eq!(Agent::claude(&sandbox, "b").after_tools(), "- from ci: held");
}

#[test]
fn sessions_side_by_side_in_one_process_differ_but_a_resumed_one_succeeds() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::start(&sandbox, "drift-guard hook gemini", "a");
    agent.event("SessionStart", json!({"source": "startup"}));
    send(&sandbox, "api", "hello");
    agent.session = "beside";
    agent.event("SessionStart", json!({"source": "startup"}));
    assert_eq!(agent.event("BeforeAgent", json!({})), "");
    agent.session = "resumed";
    assert_eq!(agent.event("BeforeAgent", json!({})), "- from ci: hello");
}

#[test]
fn the_name_is_the_flags_else_the_variables_else_the_projects() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("project")).unwrap();
    sandbox.write("project/drift-guard.toml", "max_wakes = 7");
    let hook = "CLAUDE_PROJECT_DIR=$HOME/project drift-guard hook claude-code";
    let mut agents = [
        hook.to_owned(),
        format!("DRIFT_GUARD_AGENT=variable {hook}"),
        format!("DRIFT_GUARD_AGENT=variable {hook} --agent flag"),
        format!("{hook} --agent flag"),
    ]
    .map(|command| Agent::start(&sandbox, &command, "a"));
    agents.iter_mut().for_each(|agent| assert_eq!(agent.after_tools(), ""));
    assert_eq!(live(&sandbox), ["flag", "flag/2", "project", "variable"]);
    assert_eq!(sandbox.status("project").policy.max_wakes, 7);
}

#[test]
fn geminis_mail_waits_for_its_last_subagent_or_else_for_the_next_prompt() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::start(&sandbox, "drift-guard hook gemini", "a");
    let mut tool = |event, name| agent.event(event, json!({"tool_name": name}));
    send(&sandbox, "api", "one");
    tool("BeforeTool", "invoke_agent");
    tool("BeforeTool", "invoke_agent");
    assert_eq!(tool("AfterTool", "read_file"), "");
    assert_eq!(tool("AfterTool", "invoke_agent"), "");
    assert_eq!(tool("AfterTool", "read_file"), "");
    assert_eq!(tool("AfterTool", "invoke_agent"), "- from ci: one");

    tool("BeforeTool", "invoke_agent");
    tool("BeforeAgent", "");
    send(&sandbox, "api", "two");
    assert_eq!(tool("AfterTool", "read_file"), "- from ci: two");
}

#[test]
fn an_event_may_be_huge_deep_or_badly_encoded() {
    let sandbox = Sandbox::new();
    let deep = "[".repeat(10_000) + &"]".repeat(10_000);
    for result in
        [format!("\"{}\"", "x".repeat(50 << 20)).as_bytes(), deep.as_bytes(), b"\"\\ud83d \xff\""]
    {
        send(&sandbox, "api", "hello");
        let event =
            [b"\xef\xbb\xbf{\"tool_calls\":\r\n", result, b",", &AFTER_TOOLS.as_bytes()[1..]];
        assert!(sandbox.feed(&["hook", "Claude-Code"], event.concat()).ok().contains("hello"));
    }
}

#[test]
fn a_failure_is_explained_and_harmless_and_keeps_the_mail() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "kept");
    sandbox.write("bad.toml", "leftover = 7 7");
    sandbox.write("bad.db", "this is not a database, and is long enough to show it");
    for (args, stdin, why) in [
        (&["claude-code"][..], "", "JSON"),
        (&["claude-code"], "{\"hook_event", "JSON"),
        (&["claude-code"], "[]", "JSON"),
        (&["claude-code"], "{}", "hook_event_name"),
        (&[], AFTER_TOOLS, "required"),
        (&["claude"], AFTER_TOOLS, "claude-code"),
        (&["claude-code", "--nonsense"], AFTER_TOOLS, "--nonsense"),
        (&["claude-code", "--agent", " "], AFTER_TOOLS, "name"),
        (&["claude-code", "--config", "bad.toml"], AFTER_TOOLS, "bad.toml"),
        (&["claude-code", "--store", "bad.db"], AFTER_TOOLS, "bad.db"),
    ] {
        assert_eq!(sandbox.feed(&[&["hook"], args].concat(), stdin).says(0, why), "");
    }

    sandbox.write("event", AFTER_TOOLS);
    let [event, unwritable] = [(); 2].map(|()| File::open(sandbox.path("event")).unwrap());
    Ran::of(sandbox.command(&["hook", "claude-code"]).stdin(event).stdout(unwritable))
        .says(0, "cannot write");
    assert_eq!(sandbox.pending("api"), ["kept"]);
}

#[test]
fn a_store_that_hangs_is_given_up_on() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "kept");
    let store = drift_guard_store::open(sandbox.store()).unwrap();
    let patient = format!("sqlite://{}?timeout=1h", sandbox.store().display());
    let mut while_locked = |_, _: &mut dyn Ledger| {
        let ran = sandbox.feed(&["hook", "claude-code", "--store", &patient], AFTER_TOOLS);
        assert_eq!(ran.says(0, "no answer from the store"), "");
        Ok(Conclusion::Unchanged)
    };
    store.transact("api", Intent::Write, &mut while_locked).unwrap();
    assert_eq!(sandbox.pending("api"), ["kept"]);
}

#[test]
fn wakes_end_if_the_hook_runs_twice_and_begin_again_with_a_prompt() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::start(&sandbox, "drift-guard hook codex --leftover wake", "a");
    for run in 1..=2 {
        agent.event("UserPromptSubmit", json!({"prompt": "go"}));
        for _ in 0..5 {
            send(&sandbox, "api", "again");
            agent.event("Stop", json!({}));
            agent.event("Stop", json!({}));
        }
        assert_eq!(sandbox.status("api").counters.wakes, 3 * run);
    }
}

#[test]
fn a_trial_by_hand_claims_no_name() {
    let sandbox = Sandbox::new();
    sandbox.feed(&["hook", "claude-code"], AFTER_TOOLS).ok();
    let _agent = Agent::claude(&sandbox, "a");
    assert_eq!(live(&sandbox), ["api"]);
}

#[test]
fn a_sender_is_warned_once_the_agent_has_gone_and_not_before() {
    let sandbox = Sandbox::new();
    let agent = Agent::claude(&sandbox, "one");
    assert_eq!(sandbox.run(&["send", "api", "hi"]).stderr, "");
    drop(agent);
    sandbox.run(&["send", "api", "hi"]).says(0, "\"api\" is not running; the mail waits");
}

#[test]
fn an_agent_keeps_its_name_when_the_mailbox_before_its_own_is_removed() {
    for hook in ["drift-guard hook claude-code", "drift-guard hook claude-code --agent api"] {
        let sandbox = Sandbox::new();
        let _first = Agent::claude(&sandbox, "a");
        let mut second = Agent::start(&sandbox, hook, "b");
        assert_eq!(second.after_tools(), "");
        sandbox.run(&["status", "api", "--remove"]).ok();
        send(&sandbox, "api/2", "still yours");
        assert_eq!(second.after_tools(), "- from ci: still yours");
    }
}
