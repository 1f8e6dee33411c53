//! The small record that every operation on a mailbox reads.

use std::hash::{BuildHasher, RandomState};
use std::ops::{Add, Sub};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::open_questions::OpenQuestions;
use super::trial::{Next, Trial};
use super::{Class, word};
use crate::{Counters, Entry, Kind, Message, PassedOver, Policy, Presence, Seq, Timestamp};

pub(crate) const TAG_DIGITS: usize = 12;

/// A mailbox's policy and totals. A store keeps the rest through serde, and need not look inside.
/// Its serialised form is stored data: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// Random, so that a receipt cannot settle mail in another mailbox of the same name.
    pub epoch: u64,
    /// Random, and apart from the epoch, which receipts make public.
    pub tag: u64,
    /// The policy in force. Its serde form is for users, so a store keeps a form of its own.
    #[serde(skip)]
    pub policy: Arc<Policy>,
    /// Totals. `queued` is also the last `Seq` given out.
    pub counters: Counters,
    /// All pending mail.
    pub pending: Load,
    /// How many pending messages are urgent. Like `expiring`, it spares a look-up.
    pub urgent: usize,
    /// How many pending messages have a time to live.
    pub expiring: usize,
    /// The batch in flight.
    pub flight: Option<Flight>,
    /// The number of the last batch taken.
    pub batches: u64,
    /// The number of the last batch settled.
    pub settled_batch: u64,
    /// How many of the evictions the model has been told of.
    pub evictions_told: u64,
    /// Extra turns since a run last ended without one.
    pub wakes_in_a_row: usize,
    /// The number of the newest message when its idle agent was last woken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub woken_through: u64,
    /// The sum of the sizes of all conversations' blocks to put back.
    #[serde(default)]
    pub put_back_bytes: usize,
    /// The mail that is being handed back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returns: Vec<ReturnLoan>,
    /// The number of the batch that is [`Parked`](super::Parked).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked: Option<u64>,
    /// The search for a message that the provider refuses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Box<Trial>>,
    /// Which mail is older than the run.
    #[serde(default)]
    pub runs: Runs,
    /// When a taker last looked.
    pub last_read: Option<Timestamp>,
    /// Whether new mail is refused.
    pub closed: bool,
    /// The coding agent that reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub presence: Option<Box<Presence>>,
    /// The extent of the event log.
    #[serde(default)]
    pub log: Log,
    /// When it last changed.
    #[serde(default)]
    pub used_at: Option<Timestamp>,
    /// From when it needs a worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Timestamp>,
    /// The worker that has claimed it, or that last did and left its mail unread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<Box<Worker>>,
    /// Who waits for a turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: Line,
    /// The size of the attachments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Files,
    /// The highest hop count among the mail that its agent has read since its user last spoke.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hops_read: u32,
    /// The [lasting budget](crate::TakeOptions::lasting_budget) of the latest taker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader_limit: Option<usize>,
    /// The latest message that was too large for its taker, until the model has been told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub too_large: Option<Box<TooLarge>>,
    /// The questions that have had no reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_questions: OpenQuestions,
    /// What a proxy has learnt of its agent's main conversation, in the proxy's own terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_conversation: Option<Box<str>>,
    /// The latest requests, if a proxy gave them none of the mail that was waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<Box<PassedOver>>,
    /// Under `look_alikes = remove`: the fingerprints of the latest blocks, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub real_blocks: Vec<u64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A number that nobody else has.
pub(crate) fn random() -> u64 {
    // The standard library's hash keys are random too, if less so across a fork.
    getrandom::u64().unwrap_or_else(|_| RandomState::new().hash_one(()))
}

impl Head {
    pub(crate) fn new(policy: Arc<Policy>) -> Self {
        Self {
            epoch: random(),
            tag: random() >> (64 - 4 * TAG_DIGITS),
            policy,
            counters: Counters::default(),
            pending: Load::default(),
            urgent: 0,
            expiring: 0,
            flight: None,
            batches: 0,
            settled_batch: 0,
            evictions_told: 0,
            wakes_in_a_row: 0,
            woken_through: 0,
            put_back_bytes: 0,
            returns: Vec::new(),
            parked: None,
            trial: None,
            runs: Runs::default(),
            last_read: None,
            closed: false,
            presence: None,
            log: Log::default(),
            used_at: None,
            due: None,
            worker: None,
            line: Line::default(),
            files: Files::default(),
            hops_read: 0,
            reader_limit: None,
            too_large: None,
            open_questions: OpenQuestions::default(),
            main_conversation: None,
            passed_over: None,
            real_blocks: Vec::new(),
        }
    }

    pub(crate) fn limits(&self) -> Load {
        Load { messages: self.policy.max_messages, bytes: self.policy.max_bytes }
    }

    /// The most that one boundary is known to carry.
    pub(crate) fn boundary_limit(&self) -> usize {
        self.policy.boundary_bytes.min(self.reader_limit.unwrap_or(usize::MAX))
    }

    /// Counts an entry that becomes pending.
    pub(crate) fn count_in(&mut self, entry: &Entry) {
        self.count(entry, usize::saturating_add, Load::add);
    }

    pub(crate) fn count_out(&mut self, entry: &Entry) {
        self.count(entry, usize::saturating_sub, Load::sub);
    }

    fn count(
        &mut self,
        entry: &Entry,
        step: fn(usize, usize) -> usize,
        shift: fn(Load, Load) -> Load,
    ) {
        let (load, urgent, line) =
            (Load::of(&entry.message), entry.message.is_urgent(), &mut self.line);
        self.pending = shift(self.pending, load);
        self.urgent = step(self.urgent, urgent.into());
        self.expiring = step(self.expiring, entry.expires_at.is_some().into());
        line.questions = step(line.questions, entry.message.is_question().into());
        if entry.is_users {
            (line.users, line.users_urgent) =
                (shift(line.users, load), step(line.users_urgent, urgent.into()));
        }
    }

    /// How many messages of that class are pending.
    pub(crate) fn count_of(&self, Class { users, urgent }: Class) -> usize {
        let (mut all, mut urgent_ones) = (self.line.users.messages, self.line.users_urgent);
        if !users {
            (all, urgent_ones) = (
                self.pending.messages.saturating_sub(all),
                self.urgent.saturating_sub(urgent_ones),
            );
        }
        if urgent { urgent_ones } else { all.saturating_sub(urgent_ones) }
    }

    /// Done when mail is lent, since a model may answer it before anyone hears that it was read.
    pub(crate) fn note_read(&mut self, entries: &[Entry]) {
        let users = entries.iter().filter(|entry| entry.message.kind() == Kind::User);
        let spoke_at = users.map(|entry| entry.seq).max();
        let since =
            entries.iter().filter(|entry| Some(entry.seq) > spoke_at).map(|entry| entry.hops);
        self.hops_read = since.fold(if spoke_at.is_some() { 0 } else { self.hops_read }, u32::max);
    }

    /// A run that was started for mail has a prompt too, but not from the user.
    pub(crate) fn is_woken(&self) -> bool {
        self.wakes_in_a_row > 0
            || self.worker.as_ref().is_some_and(|it| it.token.is_some() && it.read_before.is_some())
    }

    pub(crate) fn in_flight(&self) -> Load {
        let batch = self.flight.as_ref().map_or_else(Load::default, |flight| flight.load);
        self.returns.iter().fold(batch, |sum, loan| sum + loan.load)
    }

    pub(crate) fn most_messages_a_request(&self) -> usize {
        match self.trial.as_ref().map(|trial| trial.next) {
            None | Some(Next::Batch) => usize::MAX,
            Some(Next::Nothing) => 0,
            Some(Next::Single) => 1,
        }
    }

    pub(crate) fn count_wake(&mut self) {
        self.counters.wakes += 1;
        self.wakes_in_a_row += 1;
    }

    /// After the first, a run that ends with no mail changes nothing, and so writes nothing.
    pub(crate) fn note_end_of_run(&mut self) {
        if self.runs.ended_at.is_none() || self.has_work() {
            self.runs.ended_at = Some(self.counters.queued);
        }
    }

    /// Mail sent before the first run is not left over from anything.
    pub(crate) fn note_prompt(&mut self) {
        if let Some(ended_at) = self.runs.ended_at.filter(|_| self.has_work()) {
            (self.runs.left_over, self.runs.before_prompt) = (ended_at, self.counters.queued);
        }
    }

    pub(crate) fn evictions_untold(&self) -> u64 {
        self.counters.evicted.saturating_sub(self.evictions_told)
    }

    /// Whether any is pending or on loan.
    pub(crate) fn holds_mail(&self) -> bool {
        self.pending.messages > 0 || self.flight.is_some() || !self.returns.is_empty()
    }

    /// Whether a take could find anything to do.
    pub(crate) fn has_work(&self) -> bool {
        self.holds_mail() || self.evictions_untold() > 0
    }

    pub(crate) fn shown_tag(&self) -> Option<String> {
        self.policy.tag.then(|| format!("{:0TAG_DIGITS$x}", self.tag))
    }
}

/// The batch in flight, without its entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flight {
    /// The batch's number.
    pub batch: u64,
    /// When its lease ends.
    pub until: Timestamp,
    /// Its mail.
    pub load: Load,
    /// See [`TakeOptions::holder`](crate::TakeOptions::holder).
    pub holder: Option<Box<str>>,
    /// Whether its mail is marked as a possible repeat if it comes back with no word from its taker.
    #[serde(default)]
    pub may_be_read: bool,
    /// Whether it outlasts its lease for as long as the mailbox's coding agent runs.
    #[serde(default)]
    pub while_reader_lives: bool,
    /// Whether it counts as refused if it comes back with no word from its taker.
    #[serde(default)]
    pub before_guards: bool,
}

/// Mail that is being handed back, without its entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReturnLoan {
    /// Numbered among the batches.
    pub number: u64,
    /// When its lease ends.
    pub until: Timestamp,
    /// Its mail.
    pub load: Load,
}

/// More about the pending mail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// The user's.
    pub users: Load,
    /// How many of those are urgent.
    pub users_urgent: usize,
    /// How many messages are questions.
    pub questions: usize,
    /// How many batches in a row had urgent mail while ordinary mail waited: the others', then the user's.
    pub passed_over: [u8; 2],
}

/// What attachments count toward `attachment_bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Files {
    /// Those of the mail that is pending or in flight.
    pub unread: usize,
    /// The user's among those.
    pub users: usize,
    /// Those of finished messages.
    pub finished: usize,
}

/// A message that was evicted as too large.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TooLarge {
    /// Its number.
    pub seq: Seq,
    /// Who sent it.
    pub sender: String,
    /// Whose words it was.
    #[serde(deserialize_with = "word")]
    pub kind: Kind,
    /// Which of the mailbox's evictions it was.
    pub eviction: u64,
    /// In a batch: its mailbox's name, if the model can still read it there.
    #[serde(skip)]
    pub kept_in: Option<String>,
}

/// Which events a mailbox keeps, by their numbers, and how much text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    /// The oldest event.
    pub first: u64,
    /// The event that will be added next.
    pub next: u64,
    /// What the kept messages count toward `log_bytes`.
    pub text_bytes: usize,
}

/// A claim to run the mailbox's agent, or the pause after one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worker {
    /// Random. `None` during a pause.
    pub token: Option<u64>,
    /// When the claim's lease, or the pause, ends.
    pub until: Timestamp,
    /// How many messages had been read when it was claimed, if mail was pending then.
    pub read_before: Option<u64>,
    /// How many runs in a row have left their mail unread.
    pub failures: u32,
}

/// Moments in the agent's runs, each as the last `Seq` that had been given out by then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Runs {
    /// The last end of a run, if one has ended.
    pub ended_at: Option<u64>,
    /// The end of the run before the latest prompt.
    pub left_over: u64,
    /// The latest prompt.
    pub before_prompt: u64,
    /// The last time that the conversation was cleared.
    pub before_reset: u64,
}

/// An amount of mail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    /// A number of messages.
    pub messages: usize,
    /// The sum of their [`Message::size`].
    pub bytes: usize,
}

/// One of a [`Load`]'s two figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The number of messages.
    Messages,
    /// Their bytes.
    Bytes,
}

impl Load {
    /// The load of one message.
    pub fn of(message: &Message) -> Self {
        Self { messages: 1, bytes: message.size() }
    }

    /// One of the two figures.
    pub fn by(self, measure: Measure) -> usize {
        match measure {
            Measure::Messages => self.messages,
            Measure::Bytes => self.bytes,
        }
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self.messages >= other.messages && self.bytes >= other.bytes
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { messages: self.messages + other.messages, bytes: self.bytes + other.bytes }
    }
}

/// Stops at zero.
impl Sub for Load {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            messages: self.messages.saturating_sub(other.messages),
            bytes: self.bytes.saturating_sub(other.bytes),
        }
    }
}
