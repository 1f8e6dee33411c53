//! The contestants: each carries the same messages under the same bound.

use std::collections::VecDeque;
use std::sync::Mutex;

use drift_guard_benches::traffic::PER_BOUNDARY;
use drift_guard_core::{Mailbox, Message, Overflow, Policy};
use tokio::sync::mpsc;

const BOUND: usize = 256;

pub const FAIR: &str = "drift-guard fair";
pub const MUTEX: &str = "bare mutex";
pub const TOKIO: &str = "tokio mpsc";
pub const NAMES: [&str; 6] =
    [FAIR, "drift-guard block", MUTEX, TOKIO, "crossbeam", "Hermes algorithm"];

pub enum Queue {
    Mailbox(Mailbox),
    Bare(Mutex<VecDeque<Message>>),
    Tokio(mpsc::Sender<Message>, Mutex<mpsc::Receiver<Message>>),
    Crossbeam(crossbeam_channel::Sender<Message>, crossbeam_channel::Receiver<Message>),
    /// The pending text, and how many messages it holds.
    Hermes(Mutex<(String, usize)>),
}

impl Queue {
    pub fn named(name: &str) -> Self {
        let mailbox = |overflow| {
            let policy = Policy::default().with_max_messages(BOUND).with_overflow(overflow);
            Self::Mailbox(Mailbox::new(policy).unwrap())
        };
        match name {
            FAIR => mailbox(Overflow::Fair),
            "drift-guard block" => mailbox(Overflow::Block),
            MUTEX => Self::Bare(Mutex::default()),
            TOKIO => {
                let (sender, receiver) = mpsc::channel(BOUND);
                Self::Tokio(sender, Mutex::new(receiver))
            }
            "crossbeam" => {
                let (sender, receiver) = crossbeam_channel::bounded(BOUND);
                Self::Crossbeam(sender, receiver)
            }
            _ => Self::Hermes(Mutex::default()),
        }
    }

    /// Never waits. Returns whether the message was accepted.
    #[inline]
    pub fn try_send(&self, message: Message) -> bool {
        match self {
            Self::Mailbox(mailbox) => mailbox.try_send(message).is_ok(),
            Self::Bare(queue) => {
                let mut queue = queue.lock().unwrap();
                let has_room = queue.len() < BOUND;
                if has_room {
                    queue.push_back(message);
                }
                has_room
            }
            Self::Tokio(sender, _) => sender.try_send(message).is_ok(),
            Self::Crossbeam(sender, _) => sender.try_send(message).is_ok(),
            Self::Hermes(pending) => {
                let (text, count) = &mut *pending.lock().unwrap();
                let has_room = *count < BOUND;
                if has_room {
                    // A new string each time, as Python builds one.
                    *text = [text.as_str(), "\n", message.text().trim()].concat();
                    *count += 1;
                }
                has_room
            }
        }
    }

    /// Waits for room where the queue has its own way to.
    pub fn send(&self, message: Message) -> bool {
        match self {
            Self::Mailbox(mailbox) => mailbox.send(message).is_ok(),
            Self::Tokio(sender, _) => sender.blocking_send(message).is_ok(),
            Self::Crossbeam(sender, _) => sender.send(message).is_ok(),
            _ => self.try_send(message),
        }
    }

    pub async fn send_async(&self, message: Message) -> bool {
        match self {
            Self::Mailbox(mailbox) => mailbox.send_async(message).await.is_ok(),
            Self::Tokio(sender, _) => sender.send(message).await.is_ok(),
            _ => self.try_send(message),
        }
    }

    /// Removes and drops one boundary's worth. Returns how many that was.
    #[inline]
    pub fn take(&self, scratch: &mut Vec<Message>) -> usize {
        match self {
            Self::Mailbox(mailbox) => {
                return mailbox
                    .take()
                    .unwrap()
                    .map_or(0, |batch| batch.commit().unwrap().delivered);
            }
            Self::Hermes(pending) => return std::mem::take(&mut *pending.lock().unwrap()).1,
            Self::Bare(queue) => {
                let mut queue = queue.lock().unwrap();
                let count = queue.len().min(PER_BOUNDARY);
                scratch.extend(queue.drain(..count));
            }
            Self::Tokio(_, receiver) => {
                let mut receiver = receiver.lock().unwrap();
                scratch.extend(std::iter::from_fn(|| receiver.try_recv().ok()).take(PER_BOUNDARY));
            }
            Self::Crossbeam(_, receiver) => scratch.extend(receiver.try_iter().take(PER_BOUNDARY)),
        }
        scratch.drain(..).count()
    }
}
