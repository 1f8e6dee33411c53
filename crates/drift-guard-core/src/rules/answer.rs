//! Finding the answer to one question among an asker's mail.

use super::Txn;
use super::hand_back::Lent;
use crate::store::StoreResult;
use crate::{Entry, Fate, Message, Seq};

impl Txn<'_> {
    /// The first answer, from number `first` on, to message `seq` of `agent`. If it is pending, it is lent.
    pub fn lend_answer(
        &mut self,
        agent: &str,
        seq: Seq,
        epoch: u64,
        first: Seq,
    ) -> StoreResult<Option<(Entry, Lent)>> {
        self.catch_up()?;
        let is_answer = |entry: &Entry| {
            let question = entry.message.answers();
            question.is_some_and(|it| {
                (&*it.agent, it.seq) == (agent, seq) && [0, epoch].contains(&it.epoch)
            })
        };
        let mut entries =
            self.unfinished(first)?.into_iter().map(|(entry, _)| entry).collect::<Vec<_>>();
        entries.extend(self.kept_from(first)?);
        let found = entries.into_iter().filter(is_answer).min_by_key(|entry| entry.seq);
        let Some(mut answer) = found else { return Ok(None) };
        let mut lent = Vec::new();
        if let Some(slot) = self.find_pending(answer.seq)? {
            lent.push(self.remove(slot)?);
            self.note_read_untaken(&lent);
        }
        self.add_files(&mut answer)?;
        Ok(Some((answer, self.lend_to_host(lent, Fate::Delivered)?)))
    }

    /// The pending questions, each with its sender.
    pub fn unread_questions(&mut self) -> StoreResult<Vec<(Seq, String)>> {
        let pending =
            if self.head.line.questions > 0 { self.ledger.list_from(Seq(0))? } else { Vec::new() };
        let questions = pending.iter().filter(|entry| entry.message.is_question());
        Ok(questions.map(|entry| (entry.seq, entry.message.sender().into())).collect())
    }

    /// Closes a question. If its own agent has `read` it while it was pending, it is delivered, unless
    /// it has been edited since.
    pub fn note_reply(&mut self, seq: Seq, read: Option<&Message>) -> StoreResult<()> {
        self.head.open_questions.close(seq);
        if let Some(read) = read
            && let Some(slot) = self.find_pending(seq)?
            && self.ledger.get(slot)?.message == *read
        {
            let entry = self.discard(slot, Fate::Delivered)?;
            self.note_read_untaken(&[entry]);
        }
        Ok(())
    }

    /// A person or a script gets no prompt, so its hop count would only ever rise. In memory nothing
    /// records who takes mail, so there every mailbox counts as an agent's.
    fn note_read_untaken(&mut self, entries: &[Entry]) {
        if !self.shared || self.head.presence.is_some() || self.head.last_read.is_some() {
            self.head.note_read(entries);
        }
    }
}
