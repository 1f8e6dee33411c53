//! What a script can make the model do.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the model says, for a script that needs no faults.
#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    /// Calls these tools, each a name and its arguments, in one batch.
    Calls(Vec<(String, Value)>),
    /// Answers with this text.
    Answer(String),
}

impl Turn {
    /// Calls one tool.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::Calls(vec![(name.into(), arguments)])
    }

    /// Answers.
    pub fn answer(text: &str) -> Self {
        Self::Answer(text.into())
    }
}

/// All that the model does with one request.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// What it says.
    pub text: Option<String>,
    /// The tools that it calls.
    pub calls: Vec<Call>,
    /// The size that it reports for the request, if not 1. A large one makes a runtime compact.
    pub input_tokens: Option<u64>,
    /// What goes wrong.
    pub fault: Option<Fault>,
    /// Further headers of the response.
    pub headers: BTreeMap<String, String>,
    /// Logs the request as one that was not for the working model.
    pub side: bool,
    /// Runs once the first output has left. The rest of the reply waits for it.
    #[serde(skip)]
    pub after_output: Option<Box<dyn FnOnce() + Send>>,
}

impl From<Turn> for Reply {
    fn from(turn: Turn) -> Self {
        match turn {
            Turn::Answer(text) => Self { text: Some(text), ..Self::default() },
            Turn::Calls(calls) => {
                let call = |(name, arguments)| Call { name, arguments, namespace: None };
                Self { calls: calls.into_iter().map(call).collect(), ..Self::default() }
            }
        }
    }
}

impl From<ApiError> for Reply {
    fn from(error: ApiError) -> Self {
        Self { fault: Some(Fault::Status(error)), ..Self::default() }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reply = f.debug_struct("Reply");
        reply.field("text", &self.text).field("calls", &self.calls).field("fault", &self.fault);
        reply.finish_non_exhaustive()
    }
}

/// A call of a tool.
#[derive(Clone, Debug, Deserialize)]
pub struct Call {
    /// The tool.
    pub name: String,
    /// An object.
    pub arguments: Value,
    /// Only OpenAI Responses has these.
    pub namespace: Option<String>,
}

/// A way for a reply to go wrong.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The error's own status, and its body.
    Status(ApiError),
    /// Status 200, and then the error. If the reply is not streamed, the error is its whole body.
    Inside200(ApiError, Moment),
    /// Status 200, and then the connection closes.
    Cut(Moment),
}

/// A place in a reply. Its first output is its whole text, or else its first call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// After the events that open a stream and say nothing.
    BeforeOutput,
    /// Before the events that finish that output; or halfway through a body that is not streamed.
    AfterOutput,
}

/// An error, which each API writes in its own way.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ApiError {
    /// The HTTP status that goes with it.
    pub status: u16,
    /// What it says.
    pub message: String,
    /// Uses the API's own code and words for a request that is too long, in place of `message`.
    pub full_context: bool,
}

impl ApiError {
    /// An error with this status.
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), full_context: false }
    }

    /// The 400 for a request that does not fit the model's context.
    pub fn full_context() -> Self {
        Self { full_context: true, ..Self::new(400, "the context is full") }
    }
}
