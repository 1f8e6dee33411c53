//! Hermes Agent's `steer` on a mailbox: its marker for the user, and a plain block for peers.

use drift_guard_adapters::hermes::{Hermes, radio_message, steer};
use drift_guard_adapters::{Delivery, Result};
use drift_guard_core::Mailbox;
use serde_json::json;

fn main() -> Result<()> {
    let mailbox = Mailbox::default();

    // While a tool runs, the user steers, and another agent's event is heard twice.
    steer(&mailbox, "use the staging db")?;
    let event = json!({"sender": "agent-2", "text": "status check - are you done?", "ts": 1700});
    mailbox.send(radio_message(&event)?)?;
    mailbox.send(radio_message(&event)?)?;

    let mut messages = json!([
        {"role": "user", "content": "Count the orders."},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "query"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "3 rows"},
    ]);
    let mut delivery = Delivery::new(mailbox);
    println!("{}", delivery.before(&Hermes, &mut messages)?);
    delivery.answered(); // once the model has
    println!("{}", messages[2]["content"].as_str().unwrap_or_default());
    Ok(())
}
