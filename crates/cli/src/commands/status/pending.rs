//! `status --pending`

use drift_guard_core::{Mailbox, Message, Seq, Timestamp};
use serde::Serialize;

use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::{Result, output, text};

/// How much of a text the table shows. The JSON has all of it.
const TEXT_COLUMNS: usize = 100;

#[derive(Serialize)]
struct Listing<'a> {
    messages: Vec<Pending<'a>>,
}

#[derive(Serialize)]
struct Pending<'a> {
    agent: &'a str,
    seq: Seq,
    sent_at: Option<Timestamp>,
    #[serde(flatten)]
    message: Message,
}

pub fn list(mailboxes: &[Mailbox], json: bool) -> Result {
    let mut messages = Vec::new();
    for mailbox in mailboxes {
        messages.extend(mailbox.peek(usize::MAX)?.into_iter().map(|entry| Pending {
            agent: mailbox.name(),
            seq: entry.seq,
            sent_at: entry.sent_at,
            message: entry.message,
        }));
    }
    if json {
        return output::print_json(&Listing { messages });
    }
    if messages.is_empty() {
        output::note("no mail is pending");
        return Ok(());
    }

    let now = Timestamp::now();
    let mut table = Table::new([
        ("AGENT", Left),
        ("SEQ", Right),
        ("AGE", Right),
        ("FROM", Left),
        ("KIND", Left),
        ("TEXT", Left),
    ]);
    for Pending { agent, seq, sent_at, message } in messages {
        table.row([
            agent,
            &seq.to_string(),
            &text::age(now.since(sent_at.unwrap_or(now))),
            message.sender(),
            &format!("{}{}", message.kind(), if message.is_urgent() { ", urgent" } else { "" }),
            &text::clip(&text::inert(message.text()), TEXT_COLUMNS),
        ]);
    }
    output::print(table.to_string())
}
