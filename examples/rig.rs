//! A rig agent with a mailbox. Its model is a script on a loopback port, so it runs offline.

use drift_guard_adapters::rig::MailHook;
use drift_guard_core::{Kind, Mailbox, Message};
use drift_guard_testkit::{Model, Turn};
use rig_agent::AgentBuilder;
use rig_agent::tool::{Tool, ToolContext};
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // This workspace builds reqwest with no default for TLS.
    #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let server = Model::start(vec![Turn::call("query", json!({})), Turn::answer("Done.")]);
    let model = OpenAIConfig::new("no key").with_base_url(server.url()).client().chat("scripted");

    let mailbox = Mailbox::default();
    let agent = AgentBuilder::new(model)
        .tool(Query(mailbox.clone()))
        .add_hook(MailHook::new(mailbox))
        .build();
    let response = agent.prompt("Count the orders.").max_turns(5).await?;

    println!("{} after {} requests. The last:", response.output(), response.requests());
    println!("{:#}", server.requests()[1]["messages"]);
    Ok(())
}

/// Mail arrives while this tool runs. Any thread with a clone of the mailbox could send it.
struct Query(Mailbox);

impl Tool for Query {
    const NAME: &'static str = "query";
    type Args = Value;
    type Output = String;
    type Error = drift_guard_core::Error;

    fn description(&self) -> String {
        "Counts the orders.".into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {}})
    }

    async fn call(&self, _: &mut ToolContext, _: Value) -> Result<String, Self::Error> {
        self.0.send(Message::new("ci", "main is red"))?;
        self.0.send(Message::new("dana", "leave out test orders").with_kind(Kind::User))?;
        Ok("3 rows".into())
    }
}
