//! Giving an agent the mail that its subagent left unread.

use std::hash::{DefaultHasher, Hash, Hasher};

use drift_guard_core::{Attachment, Entry, Error, HandBack, Mailbox, Message, Refusal, Result};

/// Sends the mail that `lend` takes out of the subagent's mailbox to its parent, with a note, and only
/// then counts it as returned. If the parent refuses any, all of it stays pending.
pub fn forward(
    subagent: &Mailbox,
    parent: &Mailbox,
    lend: fn(&Mailbox) -> Result<HandBack>,
) -> Result<()> {
    let entries = subagent.peek(usize::MAX)?;
    let loan = lend(subagent)?;
    let sent = loan.messages().iter().enumerate().try_for_each(|(index, message)| {
        let id = id_of(subagent.name(), message, entries.get(index));
        send(parent, subagent.name(), message, id)
    });
    if sent.is_ok() {
        return loan.commit();
    }
    drop(loan);
    subagent.flush().and(sent)
}

/// Makes a second try a duplicate. The sender's own id and key could match other mail of the parent's.
fn id_of(address: &str, message: &Message, entry: Option<&Entry>) -> String {
    let mut hasher = DefaultHasher::new();
    let place = entry.map(|entry| (entry.seq, entry.sent_at));
    (address, message.sender(), message.text(), place).hash(&mut hasher);
    format!("forwarded-{:016x}", hasher.finish())
}

fn send(parent: &Mailbox, address: &str, message: &Message, id: String) -> Result<()> {
    let note = format!("(sent to the subagent {address}, which has ended)");
    let copy = |text: &str| {
        let mut copy = Message::new(message.sender(), text)
            .with_kind(message.kind())
            .with_urgent(message.is_urgent())
            .with_question(message.is_question())
            .with_id(&id);
        copy = message.ttl().into_iter().fold(copy, Message::with_ttl);
        copy = message.answers().cloned().into_iter().fold(copy, Message::in_reply_to);
        message.attachments().iter().cloned().fold(copy, Message::with_attachment)
    };
    let sent = match parent.try_send(copy(&format!("{note} {}", message.text()))) {
        // The note, or the parent's smaller boundary, has made it too large.
        Err(Error::Refused(Refusal::TooLarge { .. })) => {
            let text = Attachment::new("message.txt", message.text())?;
            parent.try_send(copy(&note).with_attachment(text))
        }
        sent => sent,
    };
    sent.map(drop)
}
