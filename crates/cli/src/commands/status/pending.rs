//! `status --pending`

use drift_guard_core::{Entry, Mailbox, Message, Seq, Timestamp};
use drift_guard_host::Mailboxes;
use drift_guard_host::wording::summary::summary;
use drift_guard_host::wording::text;
use serde::Serialize;

use super::each_mailbox::each_mailbox;
use super::json_list::JsonList;
use crate::selection::Selection;
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::{Result, output};

#[derive(Serialize)]
struct Pending<'a> {
    agent: &'a str,
    seq: Seq,
    sent_at: Option<Timestamp>,
    #[serde(flatten)]
    message: Message,
}

/// Returns the next page's `--after`.
pub fn list(mailboxes: &Mailboxes, selection: &Selection, json: bool) -> Result<Option<String>> {
    let read = |mailbox: &Mailbox| mailbox.peek(usize::MAX);
    if json {
        let mut list = JsonList::new("messages");
        let next_after = each_mailbox(mailboxes, selection, read, |agent, entries| {
            entries.into_iter().try_for_each(|Entry { seq, sent_at, message, .. }| {
                list.push(&Pending { agent, seq, sent_at, message })
            })
        })?;
        list.finish(next_after.as_deref())?;
        return Ok(next_after);
    }

    let mut table = Table::new([
        ("AGENT", Left),
        ("SEQ", Right),
        ("AGE", Right),
        ("FROM", Left),
        ("KIND", Left),
        ("TEXT", Left),
    ]);
    let mut has_any = false;
    let next_after = each_mailbox(mailboxes, selection, read, |agent, entries| {
        let now = Timestamp::now();
        has_any |= !entries.is_empty();
        for Entry { seq, sent_at, message, .. } in entries {
            table.row([
                agent,
                &seq.to_string(),
                &text::age(now.since(sent_at.unwrap_or(now))),
                message.sender(),
                &format!("{}{}", message.kind(), if message.is_urgent() { ", urgent" } else { "" }),
                &summary(&message),
            ]);
        }
        Ok(())
    })?;
    if has_any {
        output::print(table.to_string())?;
    } else {
        output::note("no mail is pending");
    }
    Ok(next_after)
}
