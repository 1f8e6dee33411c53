//! The node, and the messages that it returns.

use drift_guard_core::{Block, Mailbox, Registry, Settlement};
use serde_json::{Value, json};

use super::messages::LangChain;
use super::stamps::{Newest, note_bare_words, stamp};
use crate::boundary_hook::clean_new_results;
use crate::staged::{Occasion, go_on_without_mail};
use crate::wire::{Item, Transcript};
use crate::{
    At, Boundary, BoundaryHook, Delivery, Error, Failure, Outcome, Result, Resumed, Skip, edit,
};

/// Which run of a graph a call is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    id: Option<String>,
    is_subgraph: bool,
}

impl Thread {
    /// The top graph of the thread with this `thread_id`.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), is_subgraph: false }
    }

    /// Reads `thread_id` and `checkpoint_ns` from a node's config, or from its `configurable`.
    pub fn from_config(config: &Value) -> Result<Self> {
        let config = config.get("configurable").unwrap_or(config);
        let id = match &config["thread_id"] {
            Value::Null => None,
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => return Err(Error::malformed("/thread_id", "expected a string or a number")),
        };
        let is_subgraph = config["checkpoint_ns"].as_str().is_some_and(|path| path.contains('|'));
        Ok(Self { id, is_subgraph })
    }
}

/// What a node returns.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "unless the messages reach the graph's state, the mail is placed again"]
pub struct Update {
    /// For the `add_messages` reducer: a copy of the last tool message or of the prompt with the
    /// same id, a new human message, or both. Empty unless mail was placed or has to be taken out, or
    /// results had look-alikes to remove.
    pub messages: Vec<Value>,
    /// What was placed, or why nothing was.
    pub outcome: Outcome,
}

/// The node. Its calls block on a shared mailbox; in async code, run them on the blocking pool.
///
/// A `state` is a list of [`LangChain`] messages or an object with `messages`. It must reach back
/// to the model's last turn and to the newest message that holds a receipt.
#[derive(Clone, Debug)]
pub struct Node(Mailboxes);

#[derive(Clone, Debug)]
enum Mailboxes {
    ByThread(Registry),
    One(Mailbox),
}

impl Node {
    /// A mailbox for each `thread_id`.
    pub fn new(registry: Registry) -> Self {
        Self(Mailboxes::ByThread(registry))
    }

    /// One mailbox, for a graph that has one run at a time.
    pub fn with_mailbox(mailbox: Mailbox) -> Self {
        Self(Mailboxes::One(mailbox))
    }

    /// Settles the last delivery, then places pending mail. Run it before each model call.
    pub fn before_model(&self, thread: &Thread, state: &Value) -> Result<Update> {
        self.run(Occasion::Step, thread, state)
    }

    /// Settles the last delivery, then applies the policy's `leftover` setting. If the update has
    /// messages, that is a wake: go to the model once more. [`Returned`](Outcome::Returned) mail
    /// has left the mailbox, so a retry of this call does not get it again.
    pub fn end_run(&self, thread: &Thread, state: &Value) -> Result<Update> {
        self.run(Occasion::End, thread, state)
    }

    /// Says that the model has answered the request made from `state`, and marks its mail delivered.
    /// The other calls see that for themselves, from the model's turn in the state. Call this to have
    /// it done sooner, before anything trims the messages, and if you call [`failed`](Self::failed).
    pub fn settle(&self, thread: &Thread, state: &Value) -> Result<Settlement> {
        if thread.is_subgraph {
            return Ok(Settlement::default());
        }
        let mut delivery = self.delivery(thread)?;
        let newest = Newest::find(&Transcript::new(&LangChain, state)?)?;
        let settled = newest.map(|it| delivery.mailbox().settle(&it.receipt)).transpose()?;
        if settled.is_none_or(|it| it.delivered == 0) {
            delivery.answered();
        }
        Ok(settled.unwrap_or_default())
    }

    /// Says that the request made from `state` got no answer. With these reports, mail that the
    /// provider refuses is taken out of the state by the next [`before_model`](Self::before_model).
    pub fn failed(&self, thread: &Thread, state: &Value, failure: Failure) -> Result<()> {
        if thread.is_subgraph {
            return Ok(());
        }
        let mut delivery = self.delivery(thread)?;
        let newest = Newest::find(&Transcript::new(&LangChain, state)?)?;
        if let Some(newest) = newest.filter(|it| !it.is_answered) {
            delivery.resume(&newest.receipt, newest.blocks())?;
        }
        delivery.failed(failure);
        Ok(())
    }

    fn delivery(&self, thread: &Thread) -> Result<Delivery> {
        let conversation = format!("langgraph:{}", thread.id.as_deref().unwrap_or_default());
        Ok(Delivery::new(self.mailbox(thread)?).conversation(conversation))
    }

    fn mailbox(&self, thread: &Thread) -> Result<Mailbox> {
        match (&self.0, &thread.id) {
            (Mailboxes::One(mailbox), _) => Ok(mailbox.clone()),
            (Mailboxes::ByThread(registry), Some(id)) => Ok(registry.get(id)?),
            (Mailboxes::ByThread(_), None) => Err(Error::malformed(
                "/thread_id",
                "the run's config has no thread_id (give it one, or use a single mailbox)",
            )),
        }
    }

    fn run(&self, occasion: Occasion, thread: &Thread, state: &Value) -> Result<Update> {
        let unchanged = |outcome| Ok(Update { messages: Vec::new(), outcome });
        if thread.is_subgraph {
            return unchanged(Outcome::Skipped(Skip::Subagent));
        }
        let (mut delivery, transcript) =
            (self.delivery(thread)?, Transcript::new(&LangChain, state)?);
        if let Some(update) = settle_newest(&mut delivery, &transcript)? {
            return Ok(update);
        }
        let Some((index, item)) = transcript.last()? else {
            return unchanged(Outcome::Skipped(Skip::Empty));
        };
        // Without an id, a copy would be added beside the message instead of replacing it.
        let (last, boundary) = (transcript.items.get(index).to_value(), transcript.boundary()?);
        let can_edit = last["id"].is_string();
        let outcome = match (occasion, boundary, item) {
            (_, Boundary::Skip(skip), _) => return unchanged(Outcome::Skipped(skip)),
            (Occasion::End, ..) => delivery.end()?,
            (_, Boundary::End, _) => delivery.take(At::Answer)?,
            (_, _, Item::User) => delivery.take(At::Prompt)?,
            (_, Boundary::AfterTools, _) if can_edit => delivery.take(At::Tools)?,
            _ => delivery.take(At::NoResult)?,
        };
        let mut cleaned = without_look_alikes(delivery.mailbox(), &transcript, outcome.blocks())?;
        let Some(receipt) = delivery.detach() else {
            return Ok(Update { messages: cleaned, outcome });
        };

        let last = cleaned.last().filter(|it| it["id"] == last["id"]).unwrap_or(&last);
        let before = if can_edit { last.clone() } else { json!({"type": "ai", "content": ""}) };
        let mut tail = json!([before]);
        edit::apply(&LangChain.place(&tail, boundary, outcome.blocks())?, &mut tail)?;
        let mut messages = tail.as_array_mut().map(std::mem::take).unwrap_or_default();
        messages.retain(|message| *message != before);
        for (number, message) in messages.iter_mut().enumerate() {
            stamp(message, &receipt, number);
        }
        if outcome.blocks().iter().any(|block| block.bare) {
            messages.iter_mut().for_each(|message| note_bare_words(message, &before));
        }
        cleaned.retain(|old| messages.iter().all(|new| new["id"] != old["id"]));
        Ok(Update { messages: [cleaned, messages].concat(), outcome })
    }
}

/// Copies of the new results that had look-alikes.
fn without_look_alikes(
    mailbox: &Mailbox,
    transcript: &Transcript<'_>,
    fresh: &[Block],
) -> Result<Vec<Value>> {
    if !mailbox.removes_look_alikes() {
        return Ok(Vec::new());
    }
    let new = transcript.after_last_turn()?..transcript.items.len();
    let mut cleaned = Vec::new();
    for message in new.map(|index| transcript.items.get(index).to_value().into_owned()) {
        if !message["id"].is_string() {
            mailbox.warn_of_unsearched_output("a message without an id cannot be replaced");
            continue;
        }
        let mut alone = json!([message]);
        if !clean_new_results(&LangChain, mailbox, &mut alone, fresh)?.is_empty() {
            cleaned.push(alone[0].take());
        }
    }
    Ok(cleaned)
}

/// Deals with the state's newest batch. Returns the node's update, if no new mail is to be taken.
fn settle_newest(delivery: &mut Delivery, transcript: &Transcript<'_>) -> Result<Option<Update>> {
    let Some(newest) = Newest::find(transcript)? else { return Ok(None) };
    let update = |messages, outcome| Some(Update { messages, outcome });
    if newest.is_answered {
        let Err(error) = delivery.mailbox().settle(&newest.receipt) else { return Ok(None) };
        return Ok(update(Vec::new(), go_on_without_mail(delivery.mailbox(), error)?.outcome));
    }
    if let Err(Error::Mailbox(error)) = delivery.was_read(&newest.receipt) {
        return Ok(update(Vec::new(), go_on_without_mail(delivery.mailbox(), error)?.outcome));
    }
    Ok(match delivery.resume(&newest.receipt, newest.blocks())? {
        Resumed::Read => None,
        Resumed::Taken => delivery.detach().and(update(Vec::new(), Outcome::NoMail)),
        _ => update(newest.removal(), Outcome::NoMail),
    })
}
