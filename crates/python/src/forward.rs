//! Passing a finished subagent's unread mail on to its parent.

use std::hash::{DefaultHasher, Hash, Hasher};

use drift_guard_core::{self as core, Attachment, Error, Message, Refusal};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::mailbox::Mailbox;

/// Moves all mail from `subagent` to `parent`, each text after `preface`, and ends `subagent`.
/// After an error the mail is still in `subagent`, and a second call repeats none of it.
#[pyfunction]
pub(crate) fn forward(
    py: Python<'_>,
    subagent: &Mailbox,
    parent: &Mailbox,
    preface: &str,
) -> PyResult<()> {
    let (subagent, parent) = (&subagent.inner, &parent.inner);
    py.detach(|| move_mail(subagent, parent, preface)).map_err(to_python)
}

fn move_mail(subagent: &core::Mailbox, parent: &core::Mailbox, preface: &str) -> core::Result<()> {
    // Tells this mail from any that an earlier mailbox of the same name had.
    let since = subagent.peek(1)?.first().and_then(|entry| entry.sent_at).map(|at| at.as_millis());
    let loan = subagent.hand_back_to_remove()?;
    for (index, message) in loan.messages().iter().enumerate() {
        let mut hasher = DefaultHasher::new();
        (subagent.name(), since, index, message.text()).hash(&mut hasher);
        // Not the sender's id, which other mail of the parent's may have.
        let id = format!("forwarded-{:016x}", hasher.finish());
        let saying = |text: String| copy(message, text).with_id(&id);
        match parent.try_post(saying(format!("{preface} {}", message.text()))) {
            // The preface has made it too large.
            Err(Error::Refused(Refusal::TooLarge { .. })) => {
                let text = Attachment::new("message.txt", message.text())?;
                parent.try_post(saying(preface.into()).with_attachment(text))
            }
            posted => posted,
        }?;
    }
    loan.commit()
}

/// Without its key, which would replace the parent's own mail.
fn copy(message: &Message, text: String) -> Message {
    let mut copy = Message::new(message.sender(), text)
        .with_kind(message.kind())
        .with_urgent(message.is_urgent())
        .with_question(message.is_question());
    if let Some(ttl) = message.ttl() {
        copy = copy.with_ttl(ttl);
    }
    if let Some(question) = message.answers() {
        copy = copy.in_reply_to(question.clone());
    }
    message.attachments().iter().cloned().fold(copy, Message::with_attachment)
}
