//! What a boundary did, or why it did nothing.

use std::fmt;

use drift_guard_core::{Block, Message, StoreError};

/// What a boundary did. As text it is one line for a log, with no message's text in it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// Mail is in the transcript. At the end of a run this is a wake: call the model once more.
    #[non_exhaustive]
    Placed {
        /// How many messages. Zero if the block only tells of evictions.
        messages: usize,
        /// How many did not fit, and wait for the next boundary.
        waiting: usize,
        /// What was placed.
        blocks: Vec<Block>,
    },
    /// Nothing is pending, another batch is still in flight, or this request is to go without mail
    /// because the provider refused the last two.
    NoMail,
    /// This is no place for mail, so the mailbox was not asked.
    Skipped(Skip),
    /// The store failed. That has been logged, and the agent can go on without its mail.
    StoreDown(StoreError),
    /// The run is over, and this many messages, perhaps none, wait for the next.
    Held(usize),
    /// The run is over, and these messages, perhaps none, are now the caller's.
    Returned(Vec<Message>),
}

impl Outcome {
    /// Whether mail was placed.
    pub fn is_placed(&self) -> bool {
        matches!(self, Self::Placed { .. })
    }

    /// The blocks of the mail that was taken, in the order in which they stand in a request.
    pub fn blocks(&self) -> &[Block] {
        if let Self::Placed { blocks, .. } = self { blocks } else { &[] }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |n: usize| format!("{n} message{}", if n == 1 { "" } else { "s" });
        match self {
            Self::Placed { messages, waiting: 0, .. } => write!(f, "placed {}", count(*messages)),
            Self::Placed { messages, waiting, .. } => {
                write!(f, "placed {}; {waiting} more waiting", count(*messages))
            }
            Self::NoMail => f.write_str("nothing placed: no mail is ready"),
            Self::Skipped(skip) => write!(f, "nothing placed: {skip}"),
            Self::StoreDown(error) => write!(f, "nothing placed: {error}"),
            Self::Held(held) => write!(f, "{} held for the next run", count(*held)),
            Self::Returned(messages) => write!(f, "{} returned", count(messages.len())),
        }
    }
}

/// Why a transcript is no place for mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skip {
    /// A tool call has no result yet.
    MidBatch,
    /// It holds no prompt, answer or tool result.
    Empty,
    /// The model has seen all of it. Only the end of a run can add a turn.
    ModelSpokeLast,
    /// It is a subagent's, and the mail is its parent's.
    Subagent,
    /// It is an event of the runtime that cannot carry mail.
    OtherEvent,
    /// It asks the server to compact the conversation, and not to answer it.
    Compaction,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MidBatch => "the transcript ends in the middle of a tool batch",
            Self::Empty => "the transcript has no prompt or tool result",
            Self::ModelSpokeLast => "no prompt or tool result follows the model's last turn",
            Self::Subagent => "a subagent does not take its parent's mail",
            Self::OtherEvent => "this event cannot carry mail",
            Self::Compaction => "the request asks for a compaction, not for an answer",
        })
    }
}
