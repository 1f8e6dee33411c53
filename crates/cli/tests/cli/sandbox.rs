//! A throwaway home, directory and store to run the command in.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use drift_guard_core::{Mailbox, Message, Status};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_drift-guard");

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// The default store's file.
    pub fn store(&self) -> PathBuf {
        self.path(".local/state/drift-guard/mail.db")
    }

    pub fn mailbox(&self, name: &str) -> Mailbox {
        Mailbox::builder().store(drift_guard_store::open(self.store()).unwrap()).open(name).unwrap()
    }

    pub fn status(&self, name: &str) -> Status {
        self.mailbox(name).status().unwrap()
    }

    /// The texts of the pending messages.
    pub fn pending(&self, name: &str) -> Vec<String> {
        let entries = self.mailbox(name).peek(usize::MAX).unwrap();
        entries.iter().map(|entry| entry.message.text().to_owned()).collect()
    }

    /// The text that `inject` adds to a prompt for this agent.
    pub fn read_mail(&self, name: &str) -> String {
        let request = self.feed(&["inject", name], r#"[{"role": "user", "content": "go"}]"#).json();
        let content = &request[0]["content"];
        content.as_str().or(content[0]["text"].as_str()).unwrap()["go".len()..].trim().to_owned()
    }

    /// Gives `count` mailboxes, from `box-0000` on, a message each.
    pub fn fill(&self, count: usize) -> Vec<String> {
        let builder = Mailbox::builder().store(drift_guard_store::open(self.store()).unwrap());
        let names: Vec<String> = (0..count).map(|n| format!("box-{n:04}")).collect();
        for name in &names {
            builder.open(name).unwrap().send(Message::new("ci", "hi")).unwrap();
        }
        names
    }

    /// Any program, with nothing of the real environment but `PATH`, which finds our binary first.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let ours = Path::new(BINARY).parent().unwrap().display();
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()))
            .env("HOME", self.0.path())
            .env("USER", "you")
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs it with `input` on stdin.
    pub fn feed(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(self.command(args).stdin(file_of(input)))
    }

    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(self.program("sh").args(["-c", script]))
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::of(&mut self.command(args))
    }
}

fn file_of(contents: impl AsRef<[u8]>) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file.rewind().unwrap();
    file
}

/// A process that has ended.
#[derive(Debug)]
#[must_use]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts the exit code and a part of stderr, and returns stdout.
    #[track_caller]
    pub fn says(self, code: i32, part: &str) -> String {
        assert!(
            self.code == Some(code) && self.stderr.contains(part),
            "wanted {code} and {part:?}: {self:#?}"
        );
        self.stdout
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// A process in the background, killed if its test fails.
pub struct Running(Option<Child>);

impl Running {
    pub fn of(command: &mut Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap().into()
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    /// For a process whose remaining output fits in its pipes.
    pub fn finish(mut self) -> Ran {
        eventually("the process ends", || self.child().try_wait().unwrap().is_some());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl From<Child> for Running {
    fn from(child: Child) -> Self {
        Self(Some(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
