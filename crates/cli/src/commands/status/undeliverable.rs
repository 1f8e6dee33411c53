//! `status --undeliverable`

use drift_guard_core::{Mailbox, Message, Seq};
use drift_guard_host::Mailboxes;
use drift_guard_host::wording::text;
use serde::Serialize;

use super::each_mailbox::each_mailbox;
use super::json_list::JsonList;
use crate::selection::Selection;
use crate::{Result, output};

#[derive(Serialize)]
struct Undeliverable<'a> {
    agent: &'a str,
    seq: Seq,
    reason: String,
    #[serde(flatten)]
    message: Message,
}

/// Returns the next page's `--after`.
pub fn list(mailboxes: &Mailboxes, selection: &Selection, json: bool) -> Result<Option<String>> {
    let read = |mailbox: &Mailbox| {
        Ok((mailbox.status()?.counters.undeliverable, mailbox.undeliverable()?))
    };
    let (mut list, mut paragraphs, mut has_any) = (JsonList::new("messages"), Vec::new(), false);
    let next_after = each_mailbox(mailboxes, selection, read, |agent, (total, kept)| {
        if total > kept.len() as u64 {
            let kept = kept.len();
            output::note(format_args!("{agent:?} has kept only the latest {kept} of {total}"));
        }
        has_any |= total > 0 || !kept.is_empty();
        for it in kept {
            let it = Undeliverable { agent, seq: it.seq, reason: it.reason, message: it.message };
            if json { list.push(&it)? } else { paragraphs.push(paragraph(&it)) }
        }
        Ok(())
    })?;
    if json {
        list.finish(next_after.as_deref())?;
    } else if has_any {
        output::print(paragraphs.join("\n"))?;
    } else {
        output::note("no mail is undeliverable");
    }
    Ok(next_after)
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
