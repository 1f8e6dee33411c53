//! Questions and hop counts, between agents that have only hooks and a shell.

use serde_json::json;

use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::{Agent, PROTOCOLS, between, send};

const LOOP: &str = "looks like a loop";

/// The hop count of a message that `api` sends now.
fn hops(sandbox: &Sandbox) -> u32 {
    sandbox.run(&["send", "probe", "hi", "--from", "api"]).ok();
    sandbox.mailbox("probe").peek(usize::MAX).unwrap().last().unwrap().hops
}

#[test]
fn the_command_in_a_question_gets_the_answer_to_its_asker() {
    for ((program, [after_tools, ..]), name) in PROTOCOLS.into_iter().zip(["api", "my api", "-x"]) {
        let sandbox = Sandbox::new();
        let hook = format!("drift-guard hook {program} --store m.db --agent=\"{name}\"");
        let mut agent = Agent::start(&sandbox, &hook, "a");
        let asker = sandbox.start(&["ask", "--store", "m.db", "--", name, "how many?"]);
        let mut block = String::new();
        eventually("the question comes", || {
            block = agent.block(after_tools, json!({}));
            !block.is_empty()
        });
        let command = between(&block, "run: ", "]").replace("YOUR ANSWER", "-1");
        sandbox.shell(&format!("cd / && {command}")).ok();
        assert_eq!(asker.finish().ok(), "-1\n");
    }
}

#[test]
fn hops_start_again_with_the_users_prompt_and_with_no_other() {
    for (program, [after_tools, prompt, stop]) in PROTOCOLS {
        let sandbox = Sandbox::new();
        let hook = format!("drift-guard hook {program} --leftover wake");
        let mut agent = Agent::start(&sandbox, &hook, "a");
        send(&sandbox, "api", "one");
        let wake = agent.block(stop, json!({}));
        agent.event(prompt, json!({"prompt": wake.lines().next().unwrap()}));
        assert_eq!(hops(&sandbox), 2, "{program}");
        agent.event(stop, json!({}));
        agent.event(prompt, json!({"prompt": "<task-notification>it has ended"}));
        agent.event(prompt, json!({"prompt": "look around", "agent_id": "a1"}));
        assert_eq!(hops(&sandbox), 2, "{program}");
        agent.event(prompt, json!({"prompt": "go on", "turn_id": "1"}));
        assert_eq!(hops(&sandbox), 1, "{program}");

        // A prompt that is typed while mail is in flight.
        send(&sandbox, "api", "two");
        agent.event(after_tools, json!({"turn_id": "1"}));
        assert_eq!(hops(&sandbox), 2, "{program}");
        agent.event(prompt, json!({"prompt": "and be quick", "turn_id": "1"}));
        assert_eq!(hops(&sandbox), 1, "{program}");
    }
}

#[test]
fn a_prompt_that_interrupts_an_answered_wake_starts_hops_and_wakes_again() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::start(&sandbox, "drift-guard hook claude-code --leftover wake", "a");
    let event = json!({"transcript_path": sandbox.path("transcript")});
    send(&sandbox, "api", "one");
    let wake = agent.block("Stop", event.clone());
    let mail = json!({"type": "attachment", "uuid": "mail", "attachment": {"content": [wake]}});
    let answer = json!({"type": "assistant", "uuid": "answer", "parentUuid": "mail"});
    sandbox.write("transcript", format!("{mail}\n{answer}\n"));
    assert_eq!(agent.event("UserPromptSubmit", event), "");
    assert_eq!((sandbox.status("api").counters.wakes, hops(&sandbox)), (1, 1));
}

#[test]
fn agents_that_acknowledge_each_other_are_told_after_max_hops() {
    for names in [&["api", "web"][..], &["api", "web", "db"]] {
        let sandbox = Sandbox::new();
        let hook = |name| format!("drift-guard hook claude-code --agent {name}");
        let mut agents =
            Vec::from_iter(names.iter().map(|it| Agent::start(&sandbox, &hook(it), "a")));
        let told = (0..13).map(|turn| {
            let (from, to) = (turn % names.len(), (turn + 1) % names.len());
            let sent = sandbox.run(&["send", names[to], "thanks", "--from", names[from]]);
            let entries = agents[to].after_tools();
            assert!(entries.contains("thanks"));
            (sent.stderr.contains(LOOP), entries.contains(LOOP))
        });
        assert_eq!(Vec::from_iter(told), [&[(false, false); 12][..], &[(true, true)]].concat());
    }
}
