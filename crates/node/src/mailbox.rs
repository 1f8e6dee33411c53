//! The calls under `Mailbox`.

use std::collections::HashMap;

use drift_guard_adapters::json_text::{Document, Text};
use drift_guard_adapters::wire::{self, Format};
use drift_guard_adapters::{Outcome, remove_look_alikes_before};
use drift_guard_core::{self as core, Fate, Seq, TakeOptions, Waited};
use drift_guard_host::bindings::{self, take_options};
use napi::Env;
use napi::bindgen_prelude::Either;
use napi_derive::napi;

use crate::draft::{Draft, Filter, count, duration};
use crate::events::Events;
use crate::fault::{Fault, thrown};
use crate::lane::{InLane, Lane};
use crate::loan::{Lent, Loan, Slot};
use crate::open::builder;
use crate::promise::Promise;
use crate::question::wait_for_answer;
use crate::values::{
    Amended, Batch, Entry, Logged, Message, Sent, Status, Undeliverable, all, edited,
};
use crate::wait::Wait;
use crate::warnings::warn_of_outage;

#[napi]
pub struct Mailbox(pub(crate) InLane<core::Mailbox>);

#[napi(object, object_from_js = false)]
#[derive(Default)]
pub struct Leftovers {
    pub held: f64,
    pub returned: Vec<Message>,
    pub wake: Option<Batch>,
}

#[napi(object, object_from_js = false)]
pub struct Claimed {
    pub mailbox: Mailbox,
    pub is_takeover: bool,
}

impl Claimed {
    pub(crate) fn new(claim: core::RunClaim, place: &Lane, slot: &Slot) -> Self {
        let mailbox = Mailbox::in_place(claim.mailbox().clone(), place);
        let is_takeover = claim.is_takeover();
        slot.fill(Lent::Claim(claim));
        Self { mailbox, is_takeover }
    }
}

impl Mailbox {
    pub(crate) fn in_place(mailbox: core::Mailbox, place: &Lane) -> Self {
        let lane = place.named(mailbox.name());
        Self(InLane::new(mailbox, lane))
    }
}

fn lend(batch: core::Batch, slot: &Slot) -> Batch {
    let shown = Batch::from(&batch);
    slot.fill(Lent::Batch(batch));
    shown
}

#[napi]
impl Mailbox {
    #[napi(constructor, catch_unwind)]
    pub fn new(
        name: String,
        store: Option<String>,
        settings: HashMap<String, String>,
    ) -> napi::Result<Self> {
        let mailbox = builder(store.as_deref(), settings)?.open(&name).map_err(thrown)?;
        Ok(Self::in_place(mailbox, &Lane::of(store.as_deref())))
    }

    #[napi(catch_unwind)]
    pub fn name(&self) -> String {
        self.0.name().into()
    }

    #[napi(catch_unwind)]
    pub fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    #[napi(catch_unwind)]
    pub fn loan(&self) -> Loan {
        Loan::new(&self.0.lane)
    }

    /// Where a send would wait for room, this gives the wait.
    #[napi(catch_unwind)]
    pub fn offer<'env>(&self, env: &'env Env, draft: Draft) -> Promise<'env> {
        let (compose, lane) = (draft.composer(), self.0.lane.clone());
        self.0.call(env, move |mailbox| {
            let message = compose()?;
            let sender = message.sender().to_owned();
            let sent = move |posted| Ok(Sent::new(posted, &sender));
            Ok(match mailbox.offer(&message)? {
                Some(posted) => Either::A(sent(posted)?),
                None => Either::B(Wait::new(&lane, mailbox.start_send(message), sent)),
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn reply<'env>(&self, env: &'env Env, seq: f64, draft: Draft) -> Promise<'env> {
        let compose = draft.composer();
        self.0.call(env, move |mailbox| {
            let answer = compose()?;
            Ok(Sent::new(mailbox.reply(Seq(seq as u64), answer.clone())?, answer.sender()))
        })
    }

    /// Gives the wait for the answer. With an `asker`, a question of another's is an error.
    #[napi(catch_unwind)]
    pub fn question<'env>(
        &self,
        env: &'env Env,
        loan: &Loan,
        seq: f64,
        asker: Option<String>,
        timeout: Option<f64>,
    ) -> Promise<'env> {
        let (seq, lane, slot) = (Seq(seq as u64), self.0.lane.clone(), loan.slot());
        self.0.call(env, move |mailbox| {
            let question = match asker {
                Some(asker) => mailbox.question_from(&asker, seq)?,
                None => mailbox.question(seq)?,
            };
            Ok(wait_for_answer(question, mailbox.name().into(), timeout.map(duration), &lane, slot))
        })
    }

    #[napi(catch_unwind)]
    pub fn cancel<'env>(&self, env: &'env Env, seq: f64) -> Promise<'env> {
        self.0.call(env, move |it| Ok(Amended::new(it.cancel(Seq(seq as u64))?, Fate::Cancelled)))
    }

    #[napi(catch_unwind)]
    pub fn edit<'env>(&self, env: &'env Env, seq: f64, text: String) -> Promise<'env> {
        let advice = "shorten it, or cancel the message and send the text as an attachment";
        self.0.call(env, move |mailbox| {
            let edited = mailbox.edit(Seq(seq as u64), &text);
            Ok(Amended::new(edited.map_err(|it| Fault::advising(it, advice))?, Fate::Pending))
        })
    }

    #[napi(catch_unwind)]
    pub fn user_spoke<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(mailbox.user_spoke()?))
    }

    #[napi(catch_unwind)]
    pub fn take<'env>(
        &self,
        env: &'env Env,
        loan: &Loan,
        site: Option<String>,
        budget: Option<f64>,
        tool_result: bool,
    ) -> Promise<'env> {
        let slot = loan.slot();
        self.0.call(env, move |mailbox| {
            let options = take_options(site.as_deref(), count(budget))?;
            let options = if tool_result { options } else { options.without_tool_result() };
            Ok(mailbox.take_with(&options)?.map(|batch| lend(batch, &slot)))
        })
    }

    /// Takes the mail for the end of a tool's `result`. Gives that result too, if it had look-alikes.
    #[napi(catch_unwind)]
    pub fn take_for_result<'env>(
        &self,
        env: &'env Env,
        loan: &Loan,
        mut result: String,
    ) -> Promise<'env> {
        let slot = loan.slot();
        self.0.call(env, move |mailbox| {
            let taken = mailbox.take_with(&TakeOptions::new().site(core::Site::ToolResultAppendix));
            let batch = taken.or_else(|error| match error {
                core::Error::Store(error) => {
                    warn_of_outage(mailbox, &Outcome::StoreDown(error));
                    Ok(None)
                }
                error => Err(error),
            })?;
            let fresh = batch.as_ref().map(core::Batch::blocks).unwrap_or_default();
            let cleaned =
                (remove_look_alikes_before(&fresh, mailbox, &mut result) > 0).then_some(result);
            cleaned.iter().for_each(|_| mailbox.flush_soon());
            Ok((cleaned, batch.map(|batch| lend(batch, &slot))))
        })
    }

    /// Places mail in a request, which is given as JSON.
    #[napi(catch_unwind)]
    pub fn stage<'env>(
        &self,
        env: &'env Env,
        loan: &Loan,
        request: String,
        is_text: bool,
        format: Option<String>,
        site: Option<String>,
    ) -> Promise<'env> {
        let slot = loan.slot();
        self.0.call(env, move |mailbox| {
            let (options, mut text) =
                (take_options(site.as_deref(), None)?, Text::parse(&request)?);
            let format = Format::named_or_detected(format.as_deref(), text.json())?;
            let staged = wire::stage(format, mailbox, &mut text, options)?;
            warn_of_outage(mailbox, staged.outcome());
            let edited = edited(&request, staged.edits(), is_text)?;
            slot.fill(Lent::Staged(staged.into()));
            Ok(edited)
        })
    }

    #[napi(catch_unwind)]
    pub fn settle<'env>(&self, env: &'env Env, receipt: String) -> Promise<'env> {
        self.0.call(env, move |mailbox| Ok(mailbox.settle(&receipt.parse()?)?.delivered as f64))
    }

    #[napi(catch_unwind)]
    pub fn end_run<'env>(&self, env: &'env Env, loan: &Loan) -> Promise<'env> {
        let slot = loan.slot();
        self.0.call(env, move |mailbox| {
            let mut left = Leftovers::default();
            match mailbox.end_run_with(&TakeOptions::new().lending_returns())? {
                core::Leftovers::Held(held) => left.held = held as f64,
                core::Leftovers::Wake(batch) => left.wake = Some(lend(batch, &slot)),
                core::Leftovers::Returned(mail) => left.returned = all(&mail),
                core::Leftovers::Lent(mail) => {
                    left.returned = all(&mail.messages());
                    slot.fill(Lent::HandBack(mail));
                }
                _ => {}
            }
            Ok(left)
        })
    }

    #[napi(catch_unwind)]
    pub fn claim_wake<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(mailbox.claim_wake()?))
    }

    /// Lends all pending mail. With `to_remove`, the commit also removes the mailbox.
    #[napi(catch_unwind)]
    pub fn hand_back<'env>(&self, env: &'env Env, loan: &Loan, to_remove: bool) -> Promise<'env> {
        let slot = loan.slot();
        self.0.call(env, move |it| {
            let mail = if to_remove { it.hand_back_to_remove() } else { it.hand_back() }?;
            let messages: Vec<Message> = all(&mail.messages());
            slot.fill(Lent::HandBack(mail));
            Ok(messages)
        })
    }

    #[napi(catch_unwind)]
    pub fn close<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(all::<_, Message>(&mailbox.close()?)))
    }

    #[napi(catch_unwind)]
    pub fn claim<'env>(&self, env: &'env Env, loan: &Loan) -> Promise<'env> {
        let (lane, slot) = (self.0.lane.clone(), loan.slot());
        self.0.call(env, move |it| Ok(it.claim()?.map(|claim| Claimed::new(claim, &lane, &slot))))
    }

    #[napi(catch_unwind)]
    pub fn wait(&self, timeout: Option<f64>) -> Wait {
        let wait = self.0.start_wait(timeout.map(duration));
        Wait::new(&self.0.lane, wait, |waited| Ok(waited == Waited::Mail))
    }

    #[napi(catch_unwind)]
    pub fn wait_for_fate(&self, seq: f64, timeout: Option<f64>) -> Wait {
        let wait = self.0.start_wait_for_fate(Seq(seq as u64), timeout.map(duration));
        Wait::new(&self.0.lane, wait, |fate| Ok(fate.map(Fate::as_str)))
    }

    #[napi(catch_unwind)]
    pub fn events<'env>(&self, env: &'env Env, since: Option<String>) -> Promise<'env> {
        let lane = self.0.lane.clone();
        self.0.call(env, move |mailbox| {
            Ok(Events::new(mailbox.events(bindings::position(since.as_deref())?)?, lane))
        })
    }

    #[napi(catch_unwind)]
    pub fn fate<'env>(&self, env: &'env Env, seq: f64) -> Promise<'env> {
        self.0.call(env, move |mailbox| Ok(mailbox.fate(Seq(seq as u64))?.map(Fate::as_str)))
    }

    #[napi(catch_unwind)]
    pub fn pending<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(mailbox.pending()? as f64))
    }

    #[napi(catch_unwind)]
    pub fn peek<'env>(&self, env: &'env Env, limit: Option<f64>) -> Promise<'env> {
        let limit = count(limit).unwrap_or(usize::MAX);
        self.0.call(env, move |mailbox| Ok(all::<_, Entry>(&mailbox.peek(limit)?)))
    }

    #[napi(catch_unwind)]
    pub fn message<'env>(&self, env: &'env Env, seq: f64) -> Promise<'env> {
        self.0.call(env, move |it| Ok(it.message(Seq(seq as u64))?.as_ref().map(Message::from)))
    }

    #[napi(catch_unwind)]
    pub fn show<'env>(&self, env: &'env Env, seq: f64) -> Promise<'env> {
        self.0.call(env, move |it| Ok(Logged::from(&bindings::in_full(it, Seq(seq as u64))?)))
    }

    #[napi(catch_unwind)]
    pub fn log<'env>(&self, env: &'env Env, filter: Filter) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(all::<_, Logged>(&mailbox.log(&filter.into())?)))
    }

    /// One line of the log, if it passes the filter. The name is there to match `Registry`.
    #[napi(catch_unwind)]
    pub fn logged<'env>(
        &self,
        env: &'env Env,
        _name: String,
        seq: f64,
        filter: Filter,
    ) -> Promise<'env> {
        let query = core::LogQuery::from(filter);
        self.0.call(env, move |mailbox| {
            let line = mailbox.logged(Seq(seq as u64))?;
            Ok(line.as_ref().filter(|it| query.matches(it)).map(Logged::from))
        })
    }

    #[napi(catch_unwind)]
    pub fn status<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(Status::from(mailbox.status()?)))
    }

    #[napi(catch_unwind)]
    pub fn system_note<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(mailbox.system_note()?))
    }

    #[napi(catch_unwind)]
    pub fn undeliverable<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.call(env, |mailbox| Ok(all::<_, Undeliverable>(&mailbox.undeliverable()?)))
    }
}
