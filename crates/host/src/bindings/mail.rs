//! Calls on mailboxes that take more than one of core's.

use drift_guard_core::{
    Batch, Error, Kind, Logged, Mailbox, Message, Position, Registry, Result, Seq, StoreErrorKind,
};

/// One message, with the content of its attachments if that is still kept.
pub fn in_full(mailbox: &Mailbox, seq: Seq) -> Result<Logged> {
    let (mut logged, _) = mailbox.known(seq)?;
    let files = mailbox.attachments(seq)?;
    if !files.is_empty() {
        // The attachments may be kept for longer than the text.
        let bare = || Message::new(&logged.sender, "").with_kind(logged.kind);
        let mut message = logged.message.clone().unwrap_or_else(bare);
        match message.attachments() {
            [] => message = files.into_iter().fold(message, Message::with_attachment),
            _ => message.restore_attachments(files),
        }
        logged.message = Some(message);
    }
    Ok(logged)
}

/// Which of a batch's `blocks` blocks holds mail from the user. Of two, that is the second.
pub fn users_block(batch: &Batch, blocks: usize) -> Option<usize> {
    batch.entries().any(|it| it.message.kind() == Kind::User).then(|| blocks - 1)
}

/// A page of a registry's names, or with no `limit` all that follow `after`.
pub fn names(
    registry: &Registry,
    after: Option<&str>,
    limit: Option<usize>,
) -> Result<Vec<String>> {
    if let Some(limit) = limit {
        return registry.names_after(after, limit);
    }
    let mut names = registry.names()?;
    names.retain(|name| Some(name.as_str()) > after);
    Ok(names)
}

/// Removes a mailbox, even a damaged one. Returns its mail, and how many records were unreadable.
pub fn end_damaged(registry: &Registry, name: &str) -> Result<(Vec<Message>, usize)> {
    match registry.end(name) {
        Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {}
        ended => return Ok((ended?, 0)),
    }
    let mailbox = registry.get(name)?;
    loop {
        let found = mailbox.salvage()?;
        if mailbox.erase_damaged(&found)? {
            let mail = found.entries.into_iter().map(|entry| entry.message);
            return Ok((mail.collect(), found.unreadable));
        }
    }
}

/// Reads where a subscription starts: an event's position, or "oldest".
pub fn position(since: Option<&str>) -> crate::error::Result<Option<Position>> {
    let read = |text: &str| if text == "oldest" { Ok(Position::START) } else { text.parse() };
    since.map(read).transpose().map_err(|error| {
        crate::error::Error::Invalid(error.to_string().replace("nor \"start\"", "nor \"oldest\""))
    })
}

/// Why a store failed, in one word.
pub fn store_error_word(kind: StoreErrorKind) -> &'static str {
    match kind {
        StoreErrorKind::Down => "down",
        StoreErrorKind::Busy => "busy",
        StoreErrorKind::Damaged => "damaged",
        StoreErrorKind::MaybeSaved => "maybe_saved",
        _ => "other",
    }
}
