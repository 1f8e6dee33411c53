//! The handles that a registry holds, and which of them to let go.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Mailbox;

/// How many candidates are tried at each end before all of them are.
const NEARBY: usize = 16;

#[derive(Default)]
pub(super) struct Table {
    /// Each mailbox, and its key in `candidates` if it is there.
    mailboxes: HashMap<Arc<str>, (Mailbox, u64)>,
    /// Those that may be free to go, the longest unused first. One that holds mail, and that nobody
    /// holds, is taken out: it cannot become empty before it is asked for again.
    candidates: BTreeMap<u64, Arc<str>>,
    uses: u64,
}

impl Table {
    pub fn len(&self) -> usize {
        self.mailboxes.len()
    }

    pub fn mailboxes(&self) -> impl Iterator<Item = &Mailbox> {
        self.mailboxes.values().map(|(mailbox, _)| mailbox)
    }

    /// It does not count as a use.
    pub fn peek(&self, name: &str) -> Option<&Mailbox> {
        self.mailboxes.get(name).map(|(mailbox, _)| mailbox)
    }

    pub fn get(&mut self, name: &str) -> Option<&Mailbox> {
        let (mailbox, used) = self.mailboxes.get_mut(name)?;
        self.candidates.remove(used);
        self.uses += 1;
        *used = self.uses;
        self.candidates.insert(self.uses, mailbox.shared_name());
        Some(mailbox)
    }

    pub fn insert(&mut self, mailbox: Mailbox) {
        self.uses += 1;
        self.candidates.insert(self.uses, mailbox.shared_name());
        self.mailboxes.insert(mailbox.shared_name(), (mailbox, self.uses));
    }

    pub fn remove(&mut self, name: &str) -> Option<Mailbox> {
        let (mailbox, used) = self.mailboxes.remove(name)?;
        self.candidates.remove(&used);
        Some(mailbox)
    }

    /// Lets go of one mailbox. When the oldest are all held, the newest are the likeliest to be free.
    pub fn make_room(&mut self) -> bool {
        let (oldest, newest) = (self.candidates.values(), self.candidates.values().rev());
        let nearby = oldest.take(NEARBY).chain(newest.take(NEARBY)).cloned().collect();
        self.let_one_go(nearby) || self.let_one_go(self.candidates.values().cloned().collect())
    }

    /// Lets go of the longest unused mailboxes that are free to go, for as long as they are `is_old`.
    pub fn let_old_ones_go(&mut self, is_old: impl Fn(&Mailbox) -> bool) {
        for name in self.candidates.values().take(NEARBY).cloned().collect::<Vec<_>>() {
            match self.peek(&name).filter(|it| it.is_disposable()) {
                // It stays for days, and must not keep those behind it.
                Some(it) if it.has_open_question().unwrap_or(true) => _ = self.get(&name),
                Some(it) if !is_old(it) => return,
                _ => _ = self.let_go(&name),
            }
        }
    }

    fn let_one_go(&mut self, names: Vec<Arc<str>>) -> bool {
        names.iter().any(|name| self.let_go(name))
    }

    /// Removes a mailbox if it is free to go, and else moves it out of the way.
    fn let_go(&mut self, name: &str) -> bool {
        let Some((mailbox, used)) = self.mailboxes.get(name) else { return false };
        if mailbox.is_held() {
            self.get(name);
        } else if mailbox.is_disposable() {
            return self.remove(name).is_some();
        } else {
            self.candidates.remove(used);
        }
        false
    }
}
