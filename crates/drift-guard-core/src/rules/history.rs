//! The log of messages: what is pending, in flight or remembered, as one list.

use std::collections::BTreeMap;

use super::Txn;
use crate::store::{Finished, StoreResult};
use crate::{Entry, Fate, Logged, Message, Seq};

impl Txn<'_> {
    /// The messages from number `first` on.
    pub fn log(&mut self, agent: &str, first: Seq) -> StoreResult<Vec<Logged>> {
        self.catch_up()?;
        let mut log: Vec<_> =
            self.unfinished(first)?.into_iter().map(|(it, fate)| held(agent, it, fate)).collect();
        let mut kept: BTreeMap<_, _> =
            self.kept_from(first)?.into_iter().map(|it| (it.seq, it.message)).collect();
        let history = self.ledger.finished(first, usize::MAX)?.into_iter();
        log.extend(history.map(|(seq, record)| finished(agent, seq, record, kept.remove(&seq))));
        log.sort_by_key(|logged| logged.seq);
        Ok(log)
    }

    pub fn logged(&mut self, agent: &str, seq: Seq) -> StoreResult<Option<Logged>> {
        self.catch_up()?;
        if let Some(entry) = self.find_lent(seq)? {
            return Ok(Some(held(agent, entry, Fate::InFlight)));
        }
        if let Some(slot) = self.find_pending(seq)? {
            return Ok(Some(held(agent, self.ledger.get(slot)?.clone(), Fate::Pending)));
        }
        match self.ledger.finished(seq, 1)?.pop() {
            Some((found, record)) if found == seq => {
                Ok(Some(finished(agent, seq, record, self.message(seq)?)))
            }
            _ => Ok(None),
        }
    }

    /// The mail from number `first` on that is pending or in flight.
    pub(super) fn unfinished(&mut self, first: Seq) -> StoreResult<Vec<(Entry, Fate)>> {
        let pending =
            if self.head.pending.messages > 0 { self.ledger.list_from(first)? } else { Vec::new() };
        let loans = self.loans()?;
        let lent =
            loans.iter().flat_map(|entries| entries.iter()).filter(|entry| entry.seq >= first);
        let pending = pending.into_iter().map(|entry| (entry, Fate::Pending));
        Ok(pending.chain(lent.map(|entry| (entry.clone(), Fate::InFlight))).collect())
    }

    pub(super) fn kept_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>> {
        if self.head.log.text_bytes > 0 { self.ledger.kept_from(first) } else { Ok(Vec::new()) }
    }
}

fn held(agent: &str, entry: Entry, fate: Fate) -> Logged {
    let record = Finished::of(&entry, fate, entry.message.sender().into(), None);
    finished(agent, entry.seq, record, Some(entry.message))
}

fn finished(agent: &str, seq: Seq, record: Finished, message: Option<Message>) -> Logged {
    let Finished {
        fate,
        sender,
        kind,
        sent_at: at,
        at: finished_at,
        hops,
        is_question,
        was_edited,
    } = record;
    let (agent, sender) = (agent.to_owned(), sender.to_string());
    Logged {
        agent,
        seq,
        sender,
        kind,
        at,
        fate,
        finished_at,
        hops,
        is_question,
        was_edited,
        message,
    }
}
