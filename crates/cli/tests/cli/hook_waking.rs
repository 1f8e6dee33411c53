//! Waking an idle agent, under stand-ins. The real ones are in tests/coding-agents.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use drift_guard_core::{Asked, Kind, Message, Seq, Waker};
use serde_json::{Value, json};

use crate::mcp::Server;
use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::{Agent, send};

const WAKE: &str = "[drift-guard] You have mail.";

struct Scene {
    agent: Agent,
    sandbox: Sandbox,
}

impl Scene {
    /// An agent that has answered one prompt.
    fn new(program: &str, policy: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("drift-guard.toml", policy);
        sandbox.write("codex", "#!/bin/sh\necho \"$*\" >> queued");
        fs::set_permissions(sandbox.path("codex"), fs::Permissions::from_mode(0o755)).unwrap();
        let command = format!("PATH=$PWD:$PATH drift-guard hook {program} --wake");
        let mut scene = Self { agent: Agent::start(&sandbox, &command, "a"), sandbox };
        scene.turn("do the task");
        scene
    }

    fn prompt(&mut self, prompt: &str) -> String {
        let (before, event) = (self.waker(), json!({"prompt": prompt}));
        let output = self.agent.output("UserPromptSubmit", event);
        if self.agent.command.contains("claude-code") {
            let event = json!({"hook_event_name": "UserPromptSubmit", "session_id": "a", "cwd": "/work/api"});
            self.sandbox.write(
                "waker.sh",
                format!(
                    "echo '{event}' | {} --waker 2>> said; echo $? >> codes",
                    self.agent.command
                ),
            );
            self.agent.shell("sh waker.sh >/dev/null 2>&1 & :");
        }
        eventually("it has a new waker", || {
            self.waker().is_some_and(|it| Some(&it) != before.as_ref())
        });
        output
    }

    fn turn(&mut self, prompt: &str) -> String {
        let output = self.prompt(prompt);
        self.agent.output("Stop", json!({}));
        output
    }

    fn waker(&self) -> Option<Waker> {
        self.sandbox.status("api").presence?.waker
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.path(name)).unwrap_or_default()
    }

    fn state(&self) -> Value {
        self.sandbox.run(&["status", "--json", "api"]).json()["agents"][0]["state"].take()
    }

    /// Asks the rules, as the waker does: a wake that does not come cannot be waited for.
    fn has_mail_that_wakes(&self) -> bool {
        let waker = self.waker().unwrap();
        let now = Some(std::time::Duration::ZERO);
        self.sandbox.mailbox("api").wait_to_wake(&waker, now).unwrap().is_some()
            || self.waker().unwrap().has_fired
    }

    fn ask(&self, text: &str) -> String {
        self.sandbox.run(&["ask", "api", text, "--timeout", "0"]).stderr
    }

    fn await_wake(&self) {
        eventually("it is woken", || self.waker().is_some_and(|it| it.has_fired && has_ended(&it)));
    }
}

fn has_ended(waker: &Waker) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", waker.pid)).map_or(true, |it| it.contains(") Z "))
}

#[test]
fn a_burst_is_one_wake_whose_prompt_has_no_senders_words() {
    let mut scene = Scene::new("claude-code", "");
    assert_eq!(scene.state(), "idle");
    send(&scene.sandbox, "api", "by the way");
    assert!(!scene.has_mail_that_wakes());
    assert!(!scene.ask("one?").contains("is idle") && !scene.ask("two?").contains("is idle"));
    scene.await_wake();
    eventually("it has exited", || scene.file("codes") == "2\n");
    assert_eq!(scene.file("said").trim(), WAKE);

    let output = scene.prompt(&format!("<task-notification>{WAKE}"));
    assert!(["by the way", "one?", "two?"].iter().all(|it| output.contains(it)), "{output}");
    assert_eq!((scene.state(), scene.sandbox.status("api").counters.wakes), (json!("busy"), 1));
}

#[test]
fn which_mail_wakes_is_the_policy_files_choice() {
    let peer = || Message::new("ci", "hello");
    let direct =
        [peer().with_kind(Kind::User), peer().with_urgent(true), peer().with_question(true)];
    for (policy, plain) in [("", false), ("wake_idle = 'all'", true)] {
        let mut scene = Scene::new("codex", policy);
        scene.prompt("stay busy");
        let mailbox = scene.sandbox.mailbox("api");
        for (message, wakes) in direct.iter().cloned().map(|it| (it, true)).chain([(peer(), plain)])
        {
            mailbox.send(message).unwrap();
            assert_eq!(scene.has_mail_that_wakes(), wakes, "{policy}");
            mailbox.drain().unwrap();
        }
        scene.sandbox.mailbox("web").send(Message::new("api", "frozen?")).unwrap();
        scene.sandbox.mailbox("web").reply(Seq(1), Message::new("web", "yes")).unwrap();
        assert!(scene.has_mail_that_wakes());
        assert_eq!(mailbox.claim_idle_wake(&scene.waker().unwrap()).unwrap(), None);
        assert_eq!(scene.file("queued"), "");
    }
}

#[test]
fn without_the_flag_or_with_off_in_the_file_no_waker_starts() {
    for (flag, policy) in [("", ""), ("--wake", "wake_idle = 'off'")] {
        let sandbox = Sandbox::new();
        sandbox.write("drift-guard.toml", policy);
        let mut agent =
            Agent::start(&sandbox, &format!("drift-guard hook claude-code {flag}"), "a");
        agent.event("SessionStart", json!({}));
        agent.command += " --waker";
        assert_eq!(agent.output("SessionStart", json!({})), "");
        sandbox
            .run(&["ask", "api", "there?", "--timeout", "0"])
            .says(1, "idle until its next prompt: waking is off");
    }
}

#[test]
fn wakes_stop_at_max_wakes_until_the_user_speaks() {
    let mut scene = Scene::new("codex", "max_wakes = 2");
    for _ in 0..2 {
        scene.ask("again?");
        scene.await_wake();
        scene.turn(WAKE);
    }
    assert!(scene.ask("once more?").contains("woken 2 times in a row"));
    assert!(!scene.has_mail_that_wakes());
    assert_eq!(scene.file("queued"), format!("queue --thread a --message {WAKE}\n").repeat(2));

    // The user's mail begins one new row, also if no wake manages to deliver it.
    scene.sandbox.run(&["send", "api", "go on", "--kind", "user"]).ok();
    for _ in 0..2 {
        scene.await_wake();
        let (mailbox, held) =
            (scene.sandbox.mailbox("api"), scene.sandbox.mailbox("api").hand_back().unwrap());
        scene.turn(WAKE);
        drop(held);
        mailbox.flush().unwrap();
    }
    assert!(scene.sandbox.pending("api").len() == 2 && !scene.has_mail_that_wakes());
    scene.turn("a prompt");
    scene.ask("and now?");
    scene.await_wake();
}

#[test]
fn mail_past_max_hops_wakes_nobody() {
    let scene = Scene::new("codex", "max_hops = 1");
    send(&scene.sandbox, "web", "thanks");
    scene.sandbox.mailbox("web").take().unwrap().unwrap().commit().unwrap();
    scene.sandbox.run(&["send", "api", "thanks", "--urgent", "--from", "web"]).says(0, "loop");
    assert!(!scene.has_mail_that_wakes());
    let said = scene.sandbox.run(&["doctor", "api"]).stdout;
    assert!(said.contains("message 1 from \"web\" does not wake it: it is past max_hops (1)"));
    let asked = scene.sandbox.run(&["ask", "api", "so?", "--from", "web", "--timeout", "0"]);
    asked.says(1, "the question is past max_hops");
}

#[test]
fn answers_raise_the_hop_count_only_of_a_mailbox_that_an_agent_reads() {
    let sandbox = Sandbox::new();
    let (api, asker) = (sandbox.mailbox("api"), sandbox.mailbox("asker"));
    let round = || {
        let question = api.ask(Message::new("asker", "so?")).unwrap();
        api.take().unwrap().unwrap().commit().unwrap();
        api.reply(question.seq(), Message::new("api", "yes")).unwrap();
        let Asked::Answered(answer) = question.wait(None).unwrap() else { panic!("no answer") };
        answer.commit().unwrap().hops
    };
    assert_eq!([round(), round()], [2, 2]);
    let asked_back = asker.ask(Message::new("api", "and you?")).unwrap();
    asker.reply(asked_back.seq(), Message::new("asker", "fine")).unwrap();
    assert_eq!(round(), 2);

    assert!(asker.take().unwrap().is_none());
    assert_eq!([round(), round(), round()], [2, 4, 6]);
}

#[test]
#[cfg(target_os = "linux")]
fn at_max_wakes_only_a_persons_question_wakes() {
    let mut scene = Scene::new("codex", "max_wakes = 1");
    scene.ask("one?");
    scene.await_wake();
    scene.turn(WAKE);
    assert!(scene.ask("a script's?").contains("--kind user"));
    let question = json!({"to": "api", "text": "an agent's?"});
    let result = Server::start(&scene.sandbox, &["--agent", "x"]).call("ask", question);
    assert_eq!(result["outcome"], "not_woken");

    let typed = |scene: &Scene, flags: &[&str]| {
        let mut terminal = crate::pty::Terminal::new();
        let args = [&["ask", "api", "typed?", "--timeout", "0"], flags].concat();
        let _asking = terminal.start(scene.sandbox.command(&args));
        terminal.receives("stays open");
        terminal.written()
    };
    assert!(typed(&scene, &["--from", "ci"]).contains("in a row") && !scene.has_mail_that_wakes());
    assert!(!typed(&scene, &[]).contains("in a row"));
    scene.await_wake();
    scene.turn(WAKE);

    let asked = scene.sandbox.run(&["ask", "api", "mine?", "--kind", "user", "--timeout", "0"]);
    assert!(!asked.stderr.contains("in a row"), "{asked:?}");
    scene.await_wake();
}

#[test]
fn a_fault_in_the_policy_file_is_shown_and_waking_resumes_once_it_is_corrected() {
    for program in ["claude-code", "codex"] {
        let mut scene = Scene::new(program, "max_wakes = 1");
        scene.sandbox.write("sound.toml", "");
        scene.sandbox.write("drift-guard.toml", "max_mesages = 1");
        scene.sandbox.mailbox("api").ask(Message::new("ci", "there?")).unwrap();
        scene.await_wake();
        let shown = scene.prompt(WAKE);
        assert!(shown.contains(r#""decision":"block""#) && shown.contains("max_mesages"));
        eventually("it waits", || scene.waker().is_some_and(|it| it.error.is_some()));
        let ask = ["ask", "api", "--resume", "1", "--timeout", "0", "--config", "sound.toml"];
        scene.sandbox.run(&ask).says(1, "correct that file, and waking resumes");

        scene.sandbox.write("drift-guard.toml", "max_wakes = 1");
        scene.await_wake();
        assert!(scene.prompt(WAKE).contains("there?"));
    }
}

#[test]
fn an_ask_that_times_out_says_how_far_its_question_got() {
    let mut scene = Scene::new("codex", "");
    let resume = ["ask", "api", "--resume", "1", "--timeout", "0"];
    scene.ask("there?");
    scene.await_wake();
    scene.sandbox.run(&resume).says(1, "was sent a wake, but has not begun a turn");
    scene.prompt(WAKE);
    scene.sandbox.run(&resume).says(1, "was given the question, and is still busy");
    scene.agent.output("Stop", json!({}));
    scene.sandbox.run(&resume).says(1, "has read the question, but has not answered");

    scene.prompt("stay busy");
    let question = json!({"to": "api", "text": "now?", "timeout_seconds": 0});
    let result = Server::start(&scene.sandbox, &["--agent", "x"]).call("ask", question);
    assert!(result["why"].as_str().unwrap().contains("may be waiting for a permission"));
}

#[test]
fn removing_a_running_agents_mailbox_warns_and_doctor_has_the_cure() {
    let scene = Scene::new("codex", "");
    scene.sandbox.run(&["status", "api", "--remove"]).says(0, "until you give it a prompt");
    let said = scene.sandbox.run(&["doctor", "api"]).stdout;
    assert!(said.contains("if it is open, give it a prompt"), "{said}");
}

#[test]
fn a_wake_whose_mail_is_gone_costs_no_model_call() {
    let mut scene = Scene::new("codex", "");
    scene.ask("there?");
    scene.await_wake();
    scene.sandbox.run(&["cancel", "api", "1"]).ok();
    assert!(scene.prompt(WAKE).contains(r#""decision":"block""#));
    assert_eq!(scene.state(), "idle");
    assert_eq!(scene.prompt(&format!("what does {WAKE} mean?")), "");
}

#[test]
fn a_wake_that_fails_is_told_to_the_next_asker() {
    let scene = Scene::new("codex", "");
    scene.sandbox.write("codex", "#!/bin/sh\necho 'no such thread' >&2; exit 1");
    scene.ask("there?");
    scene.await_wake();
    assert!(scene.ask("hello?").contains("the last wake failed: `codex queue`: no such thread"));
}

#[test]
fn a_waker_ends_when_it_is_replaced_or_its_agent_leaves_or_is_killed() {
    for program in ["claude-code", "codex"] {
        let mut scene = Scene::new(program, "");
        let first = scene.waker().unwrap();
        scene.turn("more");
        let second = scene.waker().unwrap();
        scene.agent.output("SessionEnd", json!({}));
        eventually("both have ended", || has_ended(&first) && has_ended(&second));

        scene.turn("resumed");
        let third = scene.waker().unwrap();
        scene.agent.process.child().kill().unwrap();
        eventually("the third has ended", || has_ended(&third));
        assert_eq!(scene.sandbox.status("api").counters.wakes, 0);
    }
}

#[test]
fn status_and_list_agents_tell_busy_from_idle_but_a_watchs_pipe_is_as_it_was() {
    let mut scene = Scene::new("codex", "");
    let mut gemini = Agent::start(&scene.sandbox, "drift-guard hook gemini --agent web", "b");
    gemini.event("BeforeAgent", json!({}));
    let listed = Server::start(&scene.sandbox, &["--agent", "x"]).list_agents();
    let row = |n: usize| json!([listed["agents"][n]["state"], listed["agents"][n]["can_be_woken"]]);
    assert_eq!(
        [0, 1, 2].map(row),
        [json!(["idle", true]), json!(["busy", false]), json!([null, false])]
    );
    assert!(scene.sandbox.run(&["status"]).ok().contains("api    idle"));
    assert!(
        scene.sandbox.shell("drift-guard watch | head -1").stdout.starts_with("AGENT  PENDING")
    );

    gemini.event("AfterAgent", json!({}));
    scene
        .sandbox
        .run(&["ask", "web", "there?", "--timeout", "0"])
        .says(1, "gemini cannot be woken");
    scene.agent.process.child().kill().unwrap();
    eventually("it has no state", || scene.state().is_null());
}
