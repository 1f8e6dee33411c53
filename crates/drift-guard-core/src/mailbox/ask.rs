//! Questions and answers.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Access, Mailbox};
use crate::store::Topics;
use crate::waiting::{Look, Wait};
use crate::{
    Answer, Asked, Error, Fate, HandBack, InReplyTo, Logged, Message, Posted, Question, Result,
    Sent, Seq, StoreErrorKind,
};

/// How much of a question its answer repeats.
const QUOTED_BYTES: usize = 80;
/// The most mailboxes that are searched for a circle of questions. Past it, there may be one.
const MOST_ASKERS: usize = 16;
/// An open question is among so many of its mailbox's latest messages.
const RECENT: u64 = 256;

impl Mailbox {
    /// Sends `message` as a question: its entry tells the model how to answer. The answer goes to the
    /// mailbox that has the sender's name, so this one must be in a store or a [`Registry`](crate::Registry).
    ///
    /// ```
    /// use drift_guard_core::{Asked, Message, Registry};
    ///
    /// let boxes = Registry::default();
    /// let question = boxes.get("api")?.ask(Message::new("web", "is /users frozen?"))?;
    /// boxes.get("api")?.reply(question.seq(), Message::new("api", "yes"))?;
    ///
    /// let Asked::Answered(answer) = question.wait(None)? else { unreachable!() };
    /// assert_eq!(answer.commit()?.message.text(), "yes");
    /// # Ok::<(), drift_guard_core::Error>(())
    /// ```
    pub fn ask(&self, message: Message) -> Result<Question> {
        let asker = message.sender().to_owned();
        let seq = self.send(message.with_question(true))?.seq();
        self.question_from(&asker, seq)
    }

    /// The question with that number, to wait for its answer again, as after a restart.
    pub fn question(&self, seq: Seq) -> Result<Question> {
        let (logged, epoch) = self.known(seq)?;
        Ok(Question { asked: self.clone(), asker: self.neighbour(&logged.sender)?, seq, epoch })
    }

    /// As [`question`](Self::question), for the number that `asker`'s send was answered with.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn question_from(&self, asker: &str, seq: Seq) -> Result<Question> {
        let question = self.question(seq)?;
        if question.asker.name() != asker {
            return Err(Error::invalid("id", "another sender's message has it (choose another)"));
        }
        Ok(question)
    }

    /// Answers message `seq` of this mailbox: sends `answer` to that message's sender, with a note
    /// of what it answers. Any message can be answered, more than once. A full mailbox refuses at once.
    ///
    /// If the answer is in this mailbox's name, a question that was still pending counts as delivered.
    pub fn reply(&self, seq: Seq, answer: Message) -> Result<Posted> {
        let (logged, epoch) = self.known(seq)?;
        let (asker, sender) = (self.neighbour(&logged.sender)?, answer.sender().to_owned());
        let question = InReplyTo::new(self.name().into(), seq, quoted(&logged), epoch);
        let posted = asker.try_post(answer.in_reply_to(question))?;
        let is_read = sender == self.name() && logged.fate == Fate::Pending;
        let read = logged.message.as_ref().filter(|_| is_read);
        let close = || -> Result<()> {
            if asker.was_dropped(posted.sent, &sender)? {
                return Ok(());
            }
            self.transact(Access::Late, |txn| {
                if txn.head.epoch == epoch { txn.note_reply(seq, read) } else { Ok(()) }
            })
        };
        if logged.is_question
            && let Err(error) = close()
        {
            tracing::warn!(target: "drift_guard", mailbox = self.name(), %error, "an answered question stays open");
        }
        Ok(posted)
    }

    /// Whether `sender`'s send queued nothing because another sender's message has its id. Outside
    /// the public contract.
    #[doc(hidden)]
    pub fn was_dropped(&self, sent: Sent, sender: &str) -> Result<bool> {
        let Sent::Duplicate(seq) = sent else { return Ok(false) };
        Ok(self.logged(seq)?.is_some_and(|it| it.sender != sender))
    }

    /// Those who have lately sent it a question.
    fn askers(&self) -> Result<Vec<String>> {
        let log = self.transact(Access::Look, |txn| {
            txn.log(self.name(), Seq(txn.head.counters.queued.saturating_sub(RECENT)))
        });
        match log {
            Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => Ok(Vec::new()),
            log => Ok(log?.into_iter().filter(|it| it.is_question).map(|it| it.sender).collect()),
        }
    }
}

fn quoted(logged: &Logged) -> String {
    let text = logged.text().unwrap_or_default().trim();
    match text.floor_char_boundary(QUOTED_BYTES) {
        end if end == text.len() => text.into(),
        end => format!("{}...", &text[..end]),
    }
}

impl Question {
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn start_wait(&self, timeout: Option<Duration>) -> Wait<Asked> {
        let (it, mut first) = (self.clone(), Seq(0));
        let wait = Wait::new(self.asker.watch(Topics::MAIL), timeout, move |progress| {
            // Read before the answer is looked for, so that an answer to a lost question still counts.
            let (fate, next_change) = it.asked.transact(Access::Late, |txn| {
                let is_same = txn.exists && txn.head.epoch == it.epoch;
                Ok((if is_same { Some(txn.fate(it.seq)?) } else { None }, txn.next_change()?))
            })?;
            let (answer, questions) = it.asker.transact(Access::Late, |txn| {
                let answer = txn.lend_answer(it.asked.name(), it.seq, it.epoch, first)?;
                Ok((answer, (txn.unread_questions()?, txn.head.counters.queued)))
            })?;
            let (questions, newest) = questions;
            // The asker's mailbox may have been removed, and its numbers given out again.
            first = Seq(if newest + 1 < first.0 { 0 } else { newest });
            if let Some((entry, lent)) = answer {
                let loan = HandBack::new(it.asker.clone(), lent);
                return Ok(Look::Done(Asked::Answered(Answer { entry: entry.into(), loan })));
            }
            Ok(Look::Done(match fate {
                None => Asked::Unread(None),
                Some(Some(fate)) if fate.is_final() && fate != Fate::Delivered => {
                    Asked::Unread(Some(fate))
                }
                _ => match it.first_in_a_circle(questions)? {
                    Some(seq) => Asked::AskedBack(seq),
                    None if progress.is_last => Asked::TimedOut,
                    None => return Ok(Look::Again(next_change)),
                },
            }))
        });
        wait.also_watching(self.asked.watch(Topics::ROOM)).resumed()
    }

    /// The first of `questions` whose sender is the one who was asked, or was asked by that one,
    /// directly or through others. The question that closes a circle wakes its reader, who finds it here.
    fn first_in_a_circle(&self, questions: Vec<(Seq, String)>) -> Result<Option<Seq>> {
        let mut seen = BTreeSet::from([self.asker.name().to_owned()]);
        for (seq, sender) in questions {
            let mut open = vec![sender];
            while let Some(name) = open.pop() {
                if name == self.asked.name() || seen.len() > MOST_ASKERS {
                    return Ok(Some(seq));
                }
                if let Some(mailbox) =
                    self.asker.find_neighbour(&name).filter(|_| seen.insert(name))
                {
                    open.extend(mailbox.askers()?);
                }
            }
        }
        Ok(None)
    }
}
