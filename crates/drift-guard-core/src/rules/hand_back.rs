//! Handing mail back to the host: at once, or in two steps.

use std::sync::Arc;

use super::{Txn, Word};
use crate::store::{Load, ReturnLoan, StoreResult, Topics};
use crate::{Entry, Fate, Message};

/// Mail on loan to a host.
#[derive(Clone, Debug)]
pub(crate) struct Lent {
    epoch: u64,
    number: u64,
    /// Oldest first.
    pub entries: Arc<[Entry]>,
    /// What becomes of them once the host has them.
    fate: Fate,
    /// Whether the mailbox goes too, unless new mail has come.
    pub removes_mailbox: bool,
}

impl Lent {
    pub fn removing_mailbox(self) -> Self {
        Self { removes_mailbox: true, ..self }
    }
}

impl Txn<'_> {
    /// Hands back all pending mail, oldest first.
    pub fn drain(&mut self) -> StoreResult<Vec<Message>> {
        self.catch_up()?;
        self.return_pending()
    }

    pub(super) fn return_pending(&mut self) -> StoreResult<Vec<Message>> {
        let mut returned = Vec::new();
        while let Some(slot) = self.oldest()? {
            let mut entry = self.discard(slot, Fate::Returned)?;
            self.add_files(&mut entry)?;
            returned.push(entry.message);
        }
        Ok(returned)
    }

    pub fn close(&mut self) -> StoreResult<Vec<Message>> {
        self.head.closed = true;
        self.wake(Topics::MAIL | Topics::ROOM);
        self.drain()
    }

    /// Closes for good. The mail in flight is handed back too: nobody could ask for it later.
    pub fn end(&mut self) -> StoreResult<Vec<Message>> {
        self.recall_all()?;
        self.effects.erase = true;
        self.close()
    }

    pub fn recall_all(&mut self) -> StoreResult<()> {
        if self.head.flight.is_some() {
            self.recall_flight(Word::None)?;
        }
        while let Some(loan) = self.head.returns.last() {
            self.recall_return(loan.number, Word::None)?;
        }
        Ok(())
    }

    /// Lends all pending mail, in a mailbox that has caught up. A batch may be in flight beside it.
    pub fn lend_pending(&mut self) -> StoreResult<Lent> {
        let mut entries = Vec::new();
        while let Some(slot) = self.oldest()? {
            entries.push(self.remove(slot)?);
        }
        self.lend_to_host(entries, Fate::Returned)
    }

    /// For entries that have been removed.
    pub(super) fn lend_to_host(
        &mut self,
        mut entries: Vec<Entry>,
        fate: Fate,
    ) -> StoreResult<Lent> {
        let (mut load, mut number) = (Load::default(), 0);
        for entry in &entries {
            load = load + Load::of(&entry.message);
            self.note(entry, Fate::InFlight)?;
        }
        if !entries.is_empty() {
            self.head.batches += 1;
            number = self.head.batches;
            let until = self.now()?.plus(self.head.policy.lease);
            self.head.returns.push(ReturnLoan { number, until, load });
            // Whoever waits must now also watch for the end of the lease.
            self.wake(Topics::MAIL | Topics::ROOM);
            self.ledger.set_lent(number, Some(entries.clone().into()))?;
        }
        entries.iter_mut().try_for_each(|entry| self.add_files(entry))?;
        Ok(Lent {
            epoch: self.head.epoch,
            number,
            entries: entries.into(),
            fate,
            removes_mailbox: false,
        })
    }

    /// The host has the mail. After the lease, this returns whatever of it is pending again.
    pub fn confirm_return(&mut self, lent: &Lent) -> StoreResult<()> {
        if lent.epoch != self.head.epoch {
            return Ok(());
        }
        if let Some(entries) = self.end_return(lent.number)? {
            self.finish_all(entries.iter(), lent.fate)?;
        } else {
            for entry in lent.entries.iter() {
                if let Some(slot) = self.find_unedited(entry.seq, lent.number)? {
                    self.discard(slot, lent.fate)?;
                }
            }
        }
        if lent.removes_mailbox && (self.head.pending + self.head.in_flight()).messages == 0 {
            self.end()?;
        }
        Ok(())
    }

    /// The host never got the mail.
    pub fn cancel_return(&mut self, lent: &Lent) -> StoreResult<()> {
        if lent.epoch == self.head.epoch {
            self.recall_return(lent.number, Word::Given)
        } else {
            Ok(())
        }
    }

    pub(super) fn recall_return(&mut self, number: u64, word: Word) -> StoreResult<()> {
        let Some(entries) = self.end_return(number)? else { return Ok(()) };
        let mut entries = entries.to_vec();
        entries.iter_mut().for_each(|entry| entry.lapsed |= word == Word::None);
        self.restore(entries)
    }

    /// Ends a loan, and returns its entries if it had not ended before.
    fn end_return(&mut self, number: u64) -> StoreResult<Option<Arc<[Entry]>>> {
        let position = self.head.returns.iter().position(|loan| loan.number == number);
        let Some(position) = position else { return Ok(None) };
        self.head.returns.remove(position);
        self.wake(Topics::MAIL | Topics::ROOM);
        let entries = self.ledger.lent(number)?;
        self.ledger.set_lent(number, None).map(|()| Some(entries))
    }
}
