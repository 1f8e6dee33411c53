//! Plays one case on a mailbox and on the model.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::model::{Ending, Loan, Mail, Model};
use super::operations::{Operation, Step};
use crate::{
    Amended, Batch, Error, Events, Fate, Kind, Leftovers, LogQuery, Mailbox, MailboxBuilder,
    ManualClock, Overflow, Policy, Receipt, Seq, TakeOptions,
};

struct Player {
    mailbox: Mailbox,
    clock: Arc<ManualClock>,
    model: Model,
    batches: Vec<(Batch, Loan)>,
    receipts: Vec<(Receipt, Loan)>,
    events: Events,
    /// Each message's last fate by the events.
    logged: BTreeMap<Seq, Fate>,
}

pub fn play(builder: &MailboxBuilder, name: &str, policy: Policy, steps: Vec<Step>) {
    let clock = Arc::new(ManualClock::default());
    let mailbox = builder.clone().policy(policy.clone()).clock(clock.clone()).open(name).unwrap();
    let note = mailbox.system_note().unwrap();
    let tag = note.split_once("has the tag ").and_then(|(_, rest)| rest.split(' ').next());
    let model = Model::new(policy, tag.map(String::from));
    let events = mailbox.events(None).unwrap();
    let mut player = Player {
        mailbox,
        clock,
        model,
        batches: Vec::new(),
        receipts: Vec::new(),
        events,
        logged: BTreeMap::new(),
    };
    for Step { operation, then_look } in steps {
        player.apply(operation);
        if then_look {
            player.compare();
        }
    }
    player.compare();
    player.compare_log();
    let mut log = player.mailbox.log(&LogQuery::new()).unwrap().into_iter().peekable();
    for seq in (0..=player.model.counters.queued + 1).map(Seq) {
        assert_eq!(log.next_if(|it| it.seq == seq).map(|it| it.fate), player.model.fate(seq));
        assert_eq!(player.mailbox.fate(seq).unwrap(), player.model.fate(seq), "the fate of {seq}");
    }
}

fn take_from_back<T>(items: &mut Vec<T>, back: usize) -> Option<T> {
    items.len().checked_sub(back + 1).map(|index| items.remove(index))
}

fn as_the_model_says(answer: Result<Amended, Error>) -> Option<Result<bool, Fate>> {
    match answer {
        Ok(Amended::Done { may_have_been_read }) => Some(Ok(may_have_been_read)),
        Ok(Amended::TooLate(fate)) => Some(Err(fate)),
        Err(Error::Invalid { .. } | Error::Refused(_)) => None,
        Err(error) => panic!("{error}"),
    }
}

impl Player {
    fn apply(&mut self, operation: Operation) {
        let Self { mailbox, model, batches, receipts, .. } = self;
        match operation {
            Operation::Send(message) => {
                let answer = match mailbox.try_send(message.clone()) {
                    Err(Error::Refused(_)) => None,
                    other => Some(other.unwrap()),
                };
                if model.policy.overflow == Overflow::Fair && message.kind() == Kind::User {
                    assert!(
                        answer.is_some() || !model.has_room_for_user(&message),
                        "the user was refused"
                    );
                }
                let (before, is_peers) =
                    (model.evictions_of_the_user(), message.kind() != Kind::User);
                assert_eq!(answer, model.send(message));
                if model.policy.overflow == Overflow::Fair && is_peers {
                    assert_eq!(
                        model.evictions_of_the_user(),
                        before,
                        "a peer evicted the user's mail"
                    );
                }
            }
            Operation::Take { budget, holder } => {
                let options = TakeOptions::new().budget(budget.unwrap_or(usize::MAX));
                let options = holder.into_iter().fold(options, TakeOptions::holder);
                match (mailbox.take_with(&options).unwrap(), model.take(budget, holder, false)) {
                    (Some(batch), Some(loan)) => self.hold(batch, loan),
                    (None, None) => {}
                    (batch, loan) => panic!("took {batch:?}; the model took {loan:?}"),
                }
            }
            Operation::Commit(back) => {
                if let Some((batch, loan)) = take_from_back(batches, back) {
                    assert_eq!(batch.commit().unwrap(), model.settle(&loan));
                }
            }
            Operation::Drop(back) => {
                if let Some((_batch, loan)) = take_from_back(batches, back) {
                    model.release(&loan);
                }
            }
            Operation::Detach(back) => {
                if let Some((batch, loan)) = take_from_back(batches, back) {
                    receipts.push((batch.detach().to_string().parse().unwrap(), loan));
                }
            }
            Operation::Settle(back) => {
                if let Some((receipt, loan)) = receipts.iter().nth_back(back) {
                    assert_eq!(mailbox.settle(receipt).unwrap(), model.settle(loan));
                }
            }
            Operation::Release(back) => {
                if let Some((receipt, loan)) = receipts.iter().nth_back(back) {
                    mailbox.release(receipt).unwrap();
                    model.release(loan);
                }
            }
            Operation::Cancel(back) => {
                let seq = Seq(model.counters.queued.saturating_sub(back));
                assert_eq!(as_the_model_says(mailbox.cancel(seq)), model.cancel(seq));
            }
            Operation::Edit(back, text) => {
                let seq = Seq(model.counters.queued.saturating_sub(back));
                assert_eq!(as_the_model_says(mailbox.edit(seq, &text)), model.edit(seq, &text));
            }
            Operation::Advance(by) => {
                self.clock.advance(by);
                model.now += by;
            }
            Operation::EndRun => match (mailbox.end_run().unwrap(), model.end_run()) {
                (Leftovers::Held(count), Ending::Held(expected)) => assert_eq!(count, expected),
                (Leftovers::Returned(mail), Ending::Returned(expected)) => {
                    assert_eq!(mail, expected)
                }
                (Leftovers::Wake(batch), Ending::Wake(loan)) => self.hold(batch, loan),
                (leftovers, _) => panic!("the model's run did not end with {leftovers:?}"),
            },
            Operation::Drain => assert_eq!(mailbox.drain().unwrap(), model.drain()),
            Operation::Close => {
                model.closed = true;
                assert_eq!(mailbox.close().unwrap(), model.drain());
            }
        }
    }

    fn hold(&mut self, batch: Batch, loan: Loan) {
        let blocks: Vec<String> = batch.blocks().into_iter().map(|block| block.text).collect();
        assert_eq!(blocks, loan.blocks);
        assert!(
            blocks.iter().map(|block| block.len() + 1).sum::<usize>()
                <= self.model.policy.boundary_bytes
        );
        let mut expected: Vec<_> = loan.mail.iter().map(|mail| (mail.seq, &mail.message)).collect();
        expected.sort_by_key(|(seq, _)| *seq);
        assert_eq!(
            batch.entries().map(|entry| (entry.seq, &entry.message)).collect::<Vec<_>>(),
            expected
        );
        let is_users = |mail: &&Mail| mail.message.kind() == Kind::User;
        let waits = self.model.policy.overflow == Overflow::Fair
            && self.model.pending.iter().any(|it| is_users(&it));
        assert!(!waits || loan.mail.iter().all(|it| is_users(&it)), "a peer went before the user");
        self.batches.push((batch, loan));
    }

    /// The events must lead to each message's fate, by changes that can happen, and end there.
    fn compare_log(&mut self) {
        let mut is_whole = true;
        while let Some(event) = self.events.next(Some(Duration::ZERO)).unwrap() {
            is_whole &= !event.after_gap;
            let before = self.logged.insert(event.seq, event.fate);
            let can_follow = |fate: Fate| !fate.is_final() && (fate == event.fate) == event.edited;
            let can_be_first = !is_whole || event.fate == Fate::Pending;
            assert!(before.map_or(can_be_first, can_follow), "{event:?} follows {before:?}");
        }
        assert!(!is_whole || self.logged.len() as u64 == self.model.counters.queued);
        for (&seq, &fate) in &self.logged {
            assert!(self.model.fate(seq).is_none_or(|known| known == fate), "the events of {seq}");
        }
    }

    fn compare(&mut self) {
        self.model.catch_up();
        let (status, model) = (self.mailbox.status().unwrap(), &self.model);
        let counters = status.counters;
        assert_eq!(counters, model.counters);
        assert_eq!(
            (status.pending, status.in_flight),
            (model.pending.len(), model.in_flight().len())
        );
        assert_eq!(status.closed, model.closed);

        // The promises themselves, in case the model and the mailbox are wrong alike.
        let finished = counters.delivered
            + counters.superseded
            + counters.evicted
            + counters.expired
            + counters.returned
            + counters.cancelled;
        assert_eq!(counters.queued, (status.pending + status.in_flight) as u64 + finished);
        // Only the user's mail under `fair` gets past the limits, and then beside a batch that held them.
        let is_fair = model.policy.overflow == Overflow::Fair;
        for users in [false, true] {
            let held = model.pending.iter().chain(model.in_flight()).map(|mail| &mail.message);
            let held = held.filter(|it| !is_fair || (it.kind() == Kind::User) == users);
            assert!(held.clone().count() <= model.policy.max_messages);
            assert!(held.map(|it| it.size()).sum::<usize>() <= model.policy.max_bytes);
        }

        let held = model.pending.iter().chain(model.in_flight());
        assert_eq!(status.bytes, held.map(|mail| mail.message.size()).sum::<usize>());
        let pending = self.mailbox.peek(usize::MAX).unwrap();
        assert_eq!(
            pending.iter().map(|entry| (entry.seq, &entry.message)).collect::<Vec<_>>(),
            model.pending.iter().map(|mail| (mail.seq, &mail.message)).collect::<Vec<_>>(),
        );
    }
}
