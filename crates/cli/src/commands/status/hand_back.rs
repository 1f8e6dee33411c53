//! `status --clear` and `status --remove`

use drift_guard_core::{Entry, HandBack, Mailbox, Message};

use crate::text::count;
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

pub fn remove(mailbox: &Mailbox) -> Result {
    let mut total = 0;
    for _ in 0..MAX_ROUNDS {
        let pending = mailbox.peek(usize::MAX)?;
        let loan = mailbox.hand_back_to_remove()?;
        let messages = pending_first(loan.messages(), &pending);
        print_then_commit(&messages, loan)?;
        total += messages.len();
        // A mailbox that was removed reads as a new one.
        if mailbox.status()?.counters.queued == 0 {
            note_total(total);
            return Ok(());
        }
    }
    note_total(total);
    Err(Error::Failed(
        "mail keeps arriving, so the mailbox is still there (stop its senders)".into(),
    ))
}

/// In that order, so that a failed write or a kill leaves the mail in the store.
fn print_then_commit(messages: &[Message], loan: HandBack) -> Result {
    let lines = messages.iter().map(output::json_line).collect::<Result<String>>()?;
    output::print(lines)
        .map_err(|error| error.reword(|cause| format!("{cause}; the mail is still pending")))?;
    loan.commit().map_err(|cause| {
        Error::Failed(format!(
            "{cause}; the mail is in the output, and is pending again when its lease ends"
        ))
    })
}

/// The output's order: what was pending, then what was in flight. Both lists are oldest first.
fn pending_first(messages: Vec<Message>, pending: &[Entry]) -> Vec<Message> {
    let mut pending = pending.iter().map(|entry| &entry.message).peekable();
    let (first, rest): (Vec<_>, Vec<_>) =
        messages.into_iter().partition(|message| pending.next_if_eq(&message).is_some());
    first.into_iter().chain(rest).collect()
}

fn note_total(total: usize) {
    output::note(format_args!("handed back {}", count(total, "message")));
}
