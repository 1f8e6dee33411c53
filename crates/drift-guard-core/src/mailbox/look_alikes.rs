//! What the adapters need to remove look-alikes: whether to, and which blocks are real.
//! Outside the public contract.

use std::hash::Hasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fnv::FnvHasher;

use super::{Access, Mailbox, trace};
use crate::report::Report;
use crate::store::Head;
use crate::sync::{Mutex, lock};
use crate::{Block, LookAlikes, Policy, UserMail, fork};

/// A block needs to be known only until the model's next turn follows it.
const MOST_REAL_BLOCKS: usize = 64;

/// The latest blocks of one mailbox, by their fingerprints.
#[derive(Clone, Debug, Default)]
pub struct RealBlocks {
    /// Unknown to a tool, which so cannot make up a text with the fingerprint of a real block.
    key: u64,
    prints: Vec<u64>,
}

impl RealBlocks {
    fn of(head: &Head) -> Self {
        Self { key: head.epoch, prints: head.real_blocks.clone() }
    }

    pub(crate) fn add_to(head: &mut Head, blocks: &[Block]) {
        let key = head.epoch;
        head.real_blocks.extend(blocks.iter().map(|block| fingerprint(key, block)));
        let excess = head.real_blocks.len().saturating_sub(MOST_REAL_BLOCKS);
        head.real_blocks.drain(..excess);
    }

    /// Leaves out a block that has been taken, but is in no text yet.
    pub fn leave_out(&mut self, block: &Block) {
        let print = fingerprint(self.key, block);
        if let Some(index) = self.prints.iter().rposition(|it| *it == print) {
            self.prints.remove(index);
        }
    }

    /// The length of the longest real block that `text` starts with, in whole lines.
    pub fn length_at_start_of(&self, text: &str) -> Option<usize> {
        let (mut hasher, mut read, mut longest) = (FnvHasher::with_key(self.key), 0, None);
        for end in text.match_indices('\n').map(|(at, _)| at).chain([text.len()]) {
            hasher.write(&text.as_bytes()[read..end]);
            read = end;
            if self.prints.contains(&hasher.finish()) {
                longest = Some(end);
            }
        }
        longest
    }
}

fn fingerprint(key: u64, block: &Block) -> u64 {
    let mut hasher = FnvHasher::with_key(key);
    hasher.write(block.text.trim_start().as_bytes());
    hasher.finish()
}

/// What a handle last saw of its mailbox, so that a boundary does not ask the store twice.
pub(super) struct LastSeen {
    /// Whether the handle has a policy of its own, which is in force for whatever it takes.
    is_own: bool,
    is_known: AtomicBool,
    removes: AtomicBool,
    is_bare: AtomicBool,
    real: Mutex<RealBlocks>,
    /// The latest results whose look-alikes were reported.
    reported: Mutex<Vec<u64>>,
    has_searched: AtomicBool,
}

impl LastSeen {
    pub fn new(policy: &Policy, is_own: bool) -> Self {
        Self {
            is_own,
            is_known: is_own.into(),
            removes: (policy.look_alikes == LookAlikes::Remove).into(),
            is_bare: (policy.user_mail == UserMail::Bare).into(),
            real: Mutex::default(),
            reported: Mutex::default(),
            has_searched: false.into(),
        }
    }

    pub fn note(&self, head: &Head) {
        if !self.is_own {
            self.removes.store(head.policy.look_alikes == LookAlikes::Remove, Relaxed);
            self.is_bare.store(head.policy.user_mail == UserMail::Bare, Relaxed);
            self.is_known.store(true, Relaxed);
        }
        if self.removes.load(Relaxed) {
            *lock(&self.real) = RealBlocks::of(head);
        }
    }
}

#[doc(hidden)]
impl Mailbox {
    /// By the policy that this handle last saw. It does no I/O.
    #[inline]
    pub fn removes_look_alikes(&self) -> bool {
        self.0.last_seen.removes.load(Relaxed)
    }

    /// Likewise.
    pub fn delivers_bare_words(&self) -> bool {
        self.0.last_seen.is_bare.load(Relaxed)
    }

    /// Reads the policy, if this handle has none of its own and has not seen the store's yet.
    #[inline]
    pub fn learn_policy(&self) {
        if !self.0.last_seen.is_known.load(Relaxed) {
            // An outage is reported by the take that follows.
            drop(self.transact(Access::Look, |_| Ok(())));
        }
    }

    /// While the store is down, these are the blocks that this handle last knew of.
    pub fn real_blocks(&self) -> RealBlocks {
        let read = self.transact(Access::Look, |txn| Ok(RealBlocks::of(txn.head)));
        read.unwrap_or_else(|_| self.last_known_real_blocks())
    }

    /// It does no I/O.
    pub fn last_known_real_blocks(&self) -> RealBlocks {
        if !self.is_shared() {
            return self.real_blocks();
        }
        let _no_fork = fork::hold();
        lock(&self.0.last_seen.real).clone()
    }

    /// Logs and counts the look-alikes that a search of tool output removed. Each is its length.
    /// The store hears of the count at the next call.
    pub fn note_look_alikes(&self, removed: &[usize]) {
        self.0.last_seen.has_searched.store(true, Relaxed);
        for bytes in removed {
            let text = format!("removed {bytes} bytes that looked like mail from a tool's output");
            trace::warning(self.name(), &text);
        }
        if !removed.is_empty() {
            self.report(Report::LookAlikesRemoved(removed.len() as u64));
        }
    }

    /// Whether this is the first that the handle hears of a `result`, which a client may send again.
    pub fn is_new_result(&self, result: u64) -> bool {
        let _no_fork = fork::hold();
        let mut reported = lock(&self.0.last_seen.reported);
        if reported.contains(&result) {
            return false;
        }
        reported.truncate(MOST_REAL_BLOCKS);
        reported.insert(0, result);
        true
    }

    /// Says that tool output reaches the model unsearched, and `why`. A process says each once.
    pub fn warn_of_unsearched_output(&self, why: &str) {
        static SAID: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
        if !self.removes_look_alikes() {
            return;
        }
        let no_fork = fork::hold();
        let mut said = SAID.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if said.iter().all(|it| it != why) {
            said.push(why.to_owned());
            drop((said, no_fork));
            trace::warning(
                self.name(),
                &format!("look_alikes = \"remove\" has no effect here: {why}"),
            );
        }
    }

    /// The same, for a caller that places blocks itself, unless it has searched any output.
    pub fn warn_unless_searched(&self) {
        if self.removes_look_alikes() && !self.0.last_seen.has_searched.load(Relaxed) {
            self.warn_of_unsearched_output(
                "this adapter is not shown the tools' output; pass it to a Delivery's remove_look_alikes",
            );
        }
    }
}
