//! A loop of your own: one call before each model call, one after it, and one at the end.

use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{Delivery, Result};
use drift_guard_core::{Kind, Mailbox, Message};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let mailbox = Mailbox::default();
    let mut delivery = Delivery::new(mailbox.clone());
    let mut request = json!({"messages": [{"role": "user", "content": "Count the orders."}]});

    for number in 1.. {
        let outcome = delivery.before(&Format::OpenAiChat, &mut request)?;
        println!("request {number}: {outcome}");
        let reply = model(number);
        delivery.answered(); // or `failed`, as in agent.rs
        let messages = request["messages"].as_array_mut().expect("it is a list");
        messages.push(reply.clone());
        let Some(calls) = reply["tool_calls"].as_array() else { break };
        for call in calls {
            let result = query(&mailbox)?;
            messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
        }
    }
    println!("{}", delivery.end_run(&Format::OpenAiChat, &mut request)?);
    println!("{:#}", request["messages"]);
    Ok(())
}

/// Stands in for a model: one tool call, then an answer.
fn model(number: usize) -> Value {
    let call = json!({"id": "1", "function": {"name": "query", "arguments": "{}"}});
    match number {
        1 => json!({"role": "assistant", "tool_calls": [call]}),
        _ => json!({"role": "assistant", "content": "Done."}),
    }
}

/// Mail arrives while this tool runs. Any thread with a clone of the mailbox could send it.
fn query(mailbox: &Mailbox) -> Result<&'static str> {
    mailbox.send(Message::new("ci", "main is red"))?;
    mailbox.send(Message::new("dana", "leave out test orders").with_kind(Kind::User))?;
    Ok("3 rows")
}
