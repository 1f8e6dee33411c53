//! `status --undeliverable`

use drift_guard_core::{Mailbox, Message, Seq};
use serde::Serialize;

use crate::{Result, output, text};

#[derive(Serialize)]
struct Listing<'a> {
    messages: Vec<Undeliverable<'a>>,
}

#[derive(Serialize)]
struct Undeliverable<'a> {
    agent: &'a str,
    seq: Seq,
    reason: String,
    #[serde(flatten)]
    message: Message,
}

pub fn list(mailboxes: &[Mailbox], json: bool) -> Result {
    let (mut messages, mut has_any) = (Vec::new(), false);
    for mailbox in mailboxes {
        let (agent, total) = (mailbox.name(), mailbox.status()?.counters.undeliverable);
        let kept = mailbox.undeliverable()?;
        if total > kept.len() as u64 {
            let kept = kept.len();
            output::note(format_args!("{agent:?} has kept only the latest {kept} of {total}"));
        }
        has_any |= total > 0 || !kept.is_empty();
        messages.extend(kept.into_iter().map(|it| Undeliverable {
            agent,
            seq: it.seq,
            reason: it.reason,
            message: it.message,
        }));
    }
    if json {
        return output::print_json(&Listing { messages });
    }
    if !has_any {
        output::note("no mail is undeliverable");
    }
    output::print(messages.iter().map(paragraph).collect::<Vec<_>>().join("\n"))
}

/// Not a table's row, since the reason and the text are both long, and both shown whole.
fn paragraph(Undeliverable { agent, seq, reason, message }: &Undeliverable<'_>) -> String {
    let lines = [
        format!("message {seq} to {agent}, from {} ({})", message.sender(), message.kind()),
        format!("  reason: {reason}"),
        format!("  text:   {}", message.text()),
    ];
    lines.map(|line| text::inert(&line) + "\n").concat()
}
