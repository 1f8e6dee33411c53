//! What one run leaves behind: only facts that can be observed from outside a runtime.

use std::fmt;

use drift_guard_core::Overflow;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The release of Hermes Agent that interrupt, queue and steer are a model of.
pub const HERMES_VERSION: &str = "0.19.0";

/// A way to get a message to a busy agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Stop the run, and start another with the message as its prompt.
    Interrupt,
    /// Let the run finish, then start one more with all that arrived.
    Queue,
    /// Hermes Agent's `steer`.
    HermesSteer,
    /// Its `steer` after 0.19.0, which is a user message of its own, added once tool output is cut.
    LaterSteer,
    /// A mailbox.
    DriftGuard,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Interrupt => "interrupt",
            Self::Queue => "queue",
            Self::HermesSteer => "hermes-steer",
            Self::LaterSteer => "later-steer",
            Self::DriftGuard => "drift-guard",
        })
    }
}

/// One run of one scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// How mail was handled.
    pub mode: Mode,
    /// The overflow policy, under [`Mode::DriftGuard`].
    #[serde(default)]
    pub policy: Option<Overflow>,
    /// Every request that the model received, cancelled ones included, in order.
    pub requests: Vec<Request>,
    /// What the runtime says of each of the scenario's arrivals at the end, in their order.
    pub outcomes: Vec<Outcome>,
}

/// One request to the model, as OpenAI Chat Completions messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// How many messages of the previous request come first, unchanged. Leave it at zero to give
    /// the whole request; a long run would then take quadratic space.
    #[serde(default)]
    pub kept: usize,
    /// The messages after those.
    pub messages: Vec<Value>,
}

/// What a runtime says of a message. It cannot say "delivered": only a request shows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It took the message, and no longer has it. If no request shows it, it was lost silently.
    Accepted,
    /// The sender was told no.
    Refused,
    /// It was removed unread, and the runtime reports that.
    Evicted,
    /// It waits for the next run.
    Held,
    /// Its sender is still waiting for room.
    Blocked,
    /// It was handed back to the host.
    Returned,
    /// The runtime already had it.
    Duplicate,
    /// A newer message replaced it.
    Superseded,
    /// Its time to live ran out.
    Expired,
}
