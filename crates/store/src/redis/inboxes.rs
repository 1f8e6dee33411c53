//! Which mailboxes had an open inbox a moment ago, so that a send can append at its first call.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::caller::OpenInbox;
use crate::lock;

const MAX_MAILBOXES: usize = 256;
/// For so long an inbox is likely still open, and a connection alive.
const RECENT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Inboxes(Mutex<HashMap<String, (OpenInbox, Instant)>>);

impl Inboxes {
    pub fn get(&self, mailbox: &str) -> Option<OpenInbox> {
        lock(&self.0).get(mailbox).filter(|(_, at)| at.elapsed() < RECENT).map(|(inbox, _)| *inbox)
    }

    pub fn set(&self, mailbox: &str, inbox: Option<OpenInbox>) {
        let mut inboxes = lock(&self.0);
        inboxes.remove(mailbox);
        if inboxes.len() >= MAX_MAILBOXES {
            inboxes.retain(|_, (_, at)| at.elapsed() < RECENT);
        }
        if let Some(inbox) = inbox.filter(|_| inboxes.len() < MAX_MAILBOXES) {
            inboxes.insert(mailbox.to_owned(), (inbox, Instant::now()));
        }
    }
}
