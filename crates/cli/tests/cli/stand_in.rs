//! Stand-ins for the coding agents. The real ones are in tests/coding-agents.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use drift_guard_core::Message;
use serde_json::{Value, json};

use crate::sandbox::{Running, Sandbox};

/// Each agent, with its events for after tools, a prompt and a stop.
pub const PROTOCOLS: [(&str, [&str; 3]); 3] = [
    ("claude-code", ["PostToolBatch", "UserPromptSubmit", "Stop"]),
    ("codex", ["PostToolUse", "UserPromptSubmit", "Stop"]),
    ("gemini", ["AfterTool", "BeforeAgent", "AfterAgent"]),
];

/// A process of its own that runs the hook through `sh -c`, as an agent does.
pub struct Agent {
    pub process: Running,
    answers: BufReader<ChildStdout>,
    pub command: String,
    pub session: &'static str,
    pub cwd: &'static str,
}

impl Agent {
    pub fn start(sandbox: &Sandbox, command: &str, session: &'static str) -> Self {
        let mut process = Running::of(sandbox.program("sh").stdin(Stdio::piped()));
        let answers = BufReader::new(process.child().stdout.take().unwrap());
        Self { process, answers, command: command.into(), session, cwd: "/work/api" }
    }

    pub fn claude(sandbox: &Sandbox, session: &'static str) -> Self {
        let mut agent = Self::start(sandbox, "drift-guard hook claude-code", session);
        agent.event("SessionStart", json!({"source": "startup"}));
        agent
    }

    /// One that has started in that directory of the sandbox, which is made if need be.
    pub fn in_directory(sandbox: &Sandbox, directory: &str, session: &'static str) -> Self {
        let mut agent = Self::start(sandbox, "drift-guard hook claude-code", session);
        agent.cwd = sandbox.path(directory).to_str().unwrap().to_owned().leak();
        agent.shell(&format!("mkdir -p {directory} && cd {directory}"));
        agent.event("SessionStart", json!({"source": "startup"}));
        agent
    }

    /// The entries of the block that the hook answers with, if any.
    pub fn event(&mut self, name: &str, event: Value) -> String {
        self.block(name, event).split_once('\n').unwrap_or_default().1.to_owned()
    }

    /// The whole of that block.
    pub fn block(&mut self, name: &str, event: Value) -> String {
        let output = self.output(name, event);
        if output.is_empty() {
            return output;
        }
        let answer: Value = serde_json::from_str(&output).expect(&output);
        let block =
            answer.get("reason").unwrap_or(&answer["hookSpecificOutput"]["additionalContext"]);
        block.as_str().unwrap().to_owned()
    }

    /// Asserts that the hook says `note`, and gives no mail.
    #[track_caller]
    pub fn event_with_note(&mut self, name: &str, event: Value, note: &str) {
        let output = self.output(name, event);
        assert!(output.contains(note) && !output.contains("[drift-guard"), "{output}");
    }

    /// The hook's stdout and stderr.
    pub fn output(&mut self, name: &str, mut event: Value) -> String {
        event["hook_event_name"] = name.into();
        (event["session_id"], event["cwd"]) = (self.session.into(), self.cwd.into());
        self.shell(&format!("printf '%s' '{event}' | sh -c '{}; exit'", self.command))
    }

    /// Runs a command as its shell tool does, and returns stdout and stderr.
    pub fn shell(&mut self, command: &str) -> String {
        let stdin = self.process.child().stdin.as_mut().unwrap();
        writeln!(stdin, "{{ {command}; }} 2>&1; echo end").unwrap();
        let lines = (&mut self.answers).lines().map(Result::unwrap);
        lines.take_while(|line| line != "end").collect()
    }

    pub fn after_tools(&mut self) -> String {
        self.event("PostToolBatch", json!({}))
    }
}

pub fn send(sandbox: &Sandbox, to: &str, text: &str) {
    sandbox.mailbox(to).send(Message::new("ci", text)).unwrap();
}

pub fn live(sandbox: &Sandbox) -> Vec<String> {
    let status = sandbox.run(&["status", "--json"]).json();
    let live = status["agents"].as_array().unwrap().iter().filter(|agent| agent["live"] == true);
    live.map(|agent| agent["agent"].as_str().unwrap().to_owned()).collect()
}

/// What stands between the first `start` of `text` and the next `end`.
#[track_caller]
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).expect(text).0
}
