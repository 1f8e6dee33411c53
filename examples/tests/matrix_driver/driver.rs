//! The Rust runtimes of the fault matrix, for tests/matrix/drivers/rust.py.
//!
//! Its one argument is a [`Case`] as JSON. Each line of input starts a run, with that prompt or, if
//! it is empty, only for mail. A line during a run cancels it. Each run ends with a line of output:
//! its error as a JSON string, or `null`.

mod custom_loop;
mod rig;

use std::error::Error;
use std::path::PathBuf;

use drift_guard_core::{Mailbox, Policy};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Case {
    runtime: String,
    fault: String,
    streamed: bool,
    url: String,
    store: String,
    mailbox: String,
    settings: std::collections::BTreeMap<String, String>,
    /// Where the conversation is saved.
    history: PathBuf,
}

impl Case {
    fn open_mailbox(&self) -> Result<Mailbox> {
        let mut policy = Policy::default();
        for (name, value) in &self.settings {
            policy.set(name, value)?;
        }
        let store = drift_guard_store::open(&self.store)?;
        Ok(Mailbox::builder().store(store).policy(policy).open(&self.mailbox)?)
    }

    fn load<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&std::fs::read(&self.history)?)?)
    }

    fn save(&self, history: &impl serde::Serialize) -> Result {
        // In one step, since a kill may come at any moment.
        let new = self.history.with_extension("new");
        std::fs::write(&new, serde_json::to_vec(history)?)?;
        Ok(std::fs::rename(new, &self.history)?)
    }
}

#[tokio::main(worker_threads = 1)]
async fn main() -> Result {
    // This workspace builds reqwest with no default for TLS.
    #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let case: Case = serde_json::from_str(&std::env::args().nth(1).ok_or("give a case")?)?;
    let mailbox = case.open_mailbox()?;

    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(|line| line.ok()).try_for_each(|line| sender.send(line))
    });
    while let Some(prompt) = lines.recv().await {
        let run = async {
            match case.runtime.as_str() {
                "custom_loop" => custom_loop::run(&case, &mailbox, &prompt).await,
                _ => rig::run(&case, &mailbox, &prompt).await,
            }
        };
        let result = tokio::select! {
            result = run => result,
            _ = lines.recv() => Err("cancelled".into()),
        };
        println!("{}", json!(result.err().map(|error| error.to_string())));
    }
    Ok(())
}
