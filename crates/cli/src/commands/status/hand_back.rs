//! `status --clear` and `status --remove`

use drift_guard_core::{Mailbox, Message};
use drift_guard_host::Mailboxes;

use crate::text::count;
use crate::{Result, output};

pub fn clear(mailboxes: &Mailboxes, agent: &str) -> Result {
    let mailbox = mailboxes.get(agent)?;
    hand_back(&mailbox, || mailbox.drain())
}

pub fn remove(mailboxes: &Mailboxes, agent: &str) -> Result {
    let registry = mailboxes.registry()?;
    hand_back(&mailboxes.get(agent)?, || registry.end(agent))
}

/// Prints the mail before `take_out` runs, so that a failed write or a kill leaves it in the store.
fn hand_back(
    mailbox: &Mailbox,
    take_out: impl FnOnce() -> drift_guard_core::Result<Vec<Message>>,
) -> Result {
    let printed: Vec<Message> =
        mailbox.peek(usize::MAX)?.into_iter().map(|entry| entry.message).collect();
    output::print(lines(&printed)?)
        .map_err(|error| error.reword(|cause| format!("{cause}; the mail is still pending")))?;

    let taken = take_out()?;
    let total = taken.len();
    let rest = lines(&not_among(taken, printed))?;
    output::print(&rest).map_err(|error| {
        output::eprint_lines(&rest);
        error.reword(|cause| format!("{cause}; the rest of the mail is above"))
    })?;
    output::note(format_args!("handed back {}", count(total, "message")));
    Ok(())
}

/// What was in flight, or arrived while the rest was being printed.
fn not_among(mut taken: Vec<Message>, printed: Vec<Message>) -> Vec<Message> {
    // Both are oldest first, so a match is nearly always at the front.
    let mut printed = std::collections::VecDeque::from(printed);
    taken.retain(|message| {
        printed.iter().position(|twin| twin == message).and_then(|at| printed.remove(at)).is_none()
    });
    taken
}

fn lines(messages: &[Message]) -> Result<String> {
    messages.iter().map(output::json_line).collect()
}
