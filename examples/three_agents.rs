//! Three agent processes that mail each other through one SQLite file.
//!
//! A planner hands out a task. The coder asks for a review and goes on working; the finding reaches
//! it inside a tool result, with no extra turn. The models are scripted; the mail is real.
//!
//! Run it with `cargo run --example three_agents`.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::Duration;

use drift_guard_adapters::custom_loop::append_to;
use drift_guard_core::{Mailbox, MailboxBuilder, Message, TakeOptions, Waited};
use drift_guard_store::STORE_VARIABLE;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Tells a copy of this program which agent it is.
const ROLE_VARIABLE: &str = "THREE_AGENTS_ROLE";
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result {
    match std::env::var(ROLE_VARIABLE).as_deref() {
        Ok("planner") => planner(&Agent::new("planner")?),
        Ok("coder") => coder(&Agent::new("coder")?),
        Ok("reviewer") => reviewer(&Agent::new("reviewer")?),
        _ => start_all(),
    }
}

fn planner(me: &Agent) -> Result {
    me.send("coder", "add a median function")?;
    me.start_run()
}

fn coder(me: &Agent) -> Result {
    me.start_run()?;
    me.send("reviewer", "please review median.rs")?;

    // A slow tool. Here it lasts until the review is in, so that every run is the same.
    me.idle()?;
    let mut result = String::from("tests: 3 passed");
    append_to(&me.mailbox, &mut result)?;
    println!("tool result:\n{result}");

    let fixed = result.contains("empty list");
    me.send("planner", if fixed { "done, empty lists included" } else { "done" })
}

fn reviewer(me: &Agent) -> Result {
    me.start_run()?;
    me.send("coder", "it panics on an empty list")
}

struct Agent {
    mailboxes: MailboxBuilder,
    mailbox: Mailbox,
}

impl Agent {
    fn new(name: &str) -> Result<Self> {
        let store = drift_guard_store::open(drift_guard_store::default_location()?)?;
        let mailboxes = Mailbox::builder().store(store);
        Ok(Self { mailbox: mailboxes.open(name)?, mailboxes })
    }

    fn send(&self, to: &str, text: &str) -> Result {
        self.mailboxes.open(to)?.send(Message::new(self.mailbox.name(), text))?;
        println!("to {to}: {text}");
        Ok(())
    }

    fn idle(&self) -> Result {
        match self.mailbox.wait(Some(PATIENCE))? {
            Waited::Mail => Ok(()),
            _ => Err("no mail came".into()),
        }
    }

    /// Waits for mail, which becomes the prompt of a run.
    fn start_run(&self) -> Result {
        self.idle()?;
        let options = TakeOptions::new().without_tool_result();
        let batch = self.mailbox.take_with(&options)?.ok_or("another process took the mail")?;
        batch.blocks().iter().for_each(|block| println!("prompt:\n{}", block.text));
        batch.commit()?;
        Ok(())
    }
}

/// Runs the three at once, then prints what each did.
fn start_all() -> Result {
    let directory = tempfile::tempdir()?;
    let mut agents = Vec::new();
    for role in ["planner", "coder", "reviewer"] {
        let mut agent = Command::new(std::env::current_exe()?);
        agent.env(ROLE_VARIABLE, role).env(STORE_VARIABLE, directory.path().join("mail.db"));
        agents.push((role, agent.stdout(Stdio::piped()).spawn()?));
    }
    let mut story = String::new();
    for (role, agent) in agents {
        let output = agent.wait_with_output()?;
        story += &format!("== {role}\n{}\n", String::from_utf8(output.stdout)?);
        assert!(output.status.success(), "the {role} failed:\n{story}");
    }
    print!("{story}");
    Ok(())
}
