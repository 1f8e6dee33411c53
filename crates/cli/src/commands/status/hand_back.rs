//! `status --clear` and `status --remove`

use std::collections::BTreeSet;

use drift_guard_core::{Attachment, Entry, HandBack, Mailbox, Message};
use drift_guard_host::Mailboxes;
use drift_guard_host::wording::text::count;

use crate::{Error, Result, output};

/// How often `--remove` starts over for mail that arrived while it was printing.
const MAX_ROUNDS: usize = 100;

pub fn clear(mailbox: &Mailbox) -> Result {
    let loan = mailbox.hand_back()?;
    let messages = loan.messages();
    print_then_commit(&messages, loan)?;
    note_total(messages.len());
    Ok(())
}

pub fn remove(mailboxes: &Mailboxes, name: &str) -> Result {
    let warning = mailboxes.loss_to_reader(name);
    let mut printed = Printed::default();
    let is_gone = match remove_sound(&mailboxes.get(name)?, &mut printed) {
        // With a new handle, since the first would try its failed commit again at each call.
        Err(Error::Damaged(_)) => remove_damaged(&mailboxes.get(name)?, &mut printed)?,
        is_gone => is_gone?,
    };
    note_total(printed.total);
    if is_gone {
        warning.inspect(|warning| output::note(warning));
        return Ok(());
    }
    Err(Error::Failed(
        "mail keeps arriving, so the mailbox is still there (stop its senders)".into(),
    ))
}

#[derive(Default)]
struct Printed {
    total: usize,
    /// What is in the output and in the store too, because its commit met damage.
    uncommitted: Vec<Message>,
}

fn remove_sound(mailbox: &Mailbox, printed: &mut Printed) -> Result<bool> {
    mailbox.check()?;
    for _ in 0..MAX_ROUNDS {
        let pending = mailbox.peek(usize::MAX)?;
        let loan = mailbox.hand_back_to_remove()?;
        printed.uncommitted = pending_first(loan.messages(), &pending);
        printed.total += printed.uncommitted.len();
        print_then_commit(&printed.uncommitted, loan)?;
        printed.uncommitted.clear();
        // A mailbox that was removed reads as a new one.
        if mailbox.status()?.counters.queued == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

fn remove_damaged(mailbox: &Mailbox, printed: &mut Printed) -> Result<bool> {
    let mut seen = BTreeSet::new();
    for _ in 0..MAX_ROUNDS {
        let salvage = mailbox.salvage()?;
        let mut messages = Vec::new();
        for entry in salvage.entries.iter().filter(|entry| seen.insert(entry.seq)) {
            match printed.uncommitted.iter().position(|it| is_same(it, &entry.message)) {
                Some(index) => drop(printed.uncommitted.remove(index)),
                None => messages.push(with_files(mailbox, entry)),
            }
        }
        print(&messages)
            .map_err(|error| error.reword(|cause| format!("{cause}; nothing was removed")))?;
        printed.total += messages.len();
        let erased = mailbox.erase_damaged(&salvage).map_err(|cause| {
            Error::Failed(format!(
                "{cause}; the mail is in the output, and may be in the store too"
            ))
        })?;
        if erased {
            output::note(match salvage.unreadable {
                0 => "the mailbox was damaged, but all its mail could be read".to_owned(),
                lost => format!(
                    "the mailbox was damaged: {} of mail could not be read",
                    count(lost, "record")
                ),
            });
            return Ok(true);
        }
    }
    Ok(false)
}

/// In that order, so that a failed write or a kill leaves the mail in the store.
fn print_then_commit(messages: &[Message], loan: HandBack) -> Result {
    print(messages)
        .map_err(|error| error.reword(|cause| format!("{cause}; the mail is still pending")))?;
    loan.commit().map_err(|error| {
        Error::from(error).reword(|cause| {
            format!("{cause}; the mail is in the output, and is pending again when its lease ends")
        })
    })
}

fn print(messages: &[Message]) -> Result {
    output::print(messages.iter().map(output::json_line).collect::<Result<String>>()?)
}

/// The output's order: what was pending, then what was in flight. Both lists are oldest first.
fn pending_first(messages: Vec<Message>, pending: &[Entry]) -> Vec<Message> {
    let mut pending = pending.iter().map(|entry| &entry.message).peekable();
    let (first, rest): (Vec<_>, Vec<_>) = messages
        .into_iter()
        .partition(|message| pending.next_if(|it| is_same(it, message)).is_some());
    first.into_iter().chain(rest).collect()
}

/// A listing's message lacks the content of its attachments, so `==` would not do.
fn is_same(a: &Message, b: &Message) -> bool {
    (a.sender(), a.kind(), a.text(), a.id(), a.key())
        == (b.sender(), b.kind(), b.text(), b.id(), b.key())
        && a.attachments()
            .iter()
            .map(Attachment::name)
            .eq(b.attachments().iter().map(Attachment::name))
}

/// A salvaged message, with its attachments' content if that can still be read.
fn with_files(mailbox: &Mailbox, entry: &Entry) -> Message {
    let mut message = entry.message.clone();
    if message.attachments().iter().any(|file| file.content().is_none()) {
        match mailbox.attachments(entry.seq) {
            Ok(files) if !files.is_empty() => message.restore_attachments(files),
            _ => output::note(format_args!("the attachments of message {} are lost", entry.seq)),
        }
    }
    message
}

fn note_total(total: usize) {
    output::note(format_args!("handed back {}", count(total, "message")));
}
