//! A request, and what became of it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::api::Api;
use super::images::Image;
use super::reply::ApiError;
use super::transcript::strings;

/// A request to the model.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    /// Its place in the log.
    pub number: usize,
    /// The API that it came by.
    pub api: Api,
    /// Whether it asks for a stream.
    pub stream: bool,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    /// As it was sent.
    pub body: Value,
    /// Its transcript as Chat messages, with what `previous_response_id` stands for.
    pub messages: Vec<Value>,
    /// The images in its body, in order.
    pub images: Vec<Image>,
}

impl Request {
    /// Whether the model would read `text` in it.
    pub fn holds(&self, text: &str) -> bool {
        self.messages.iter().chain([&self.body]).any(|part| strings(part).contains(text))
    }
}

/// A line of the model's log.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// What was asked.
    pub request: Request,
    /// How far the reply has got.
    pub outcome: Outcome,
    /// The error that it was given.
    pub error: Option<ApiError>,
    /// Whether it was for a summariser, a title or the like, as the script said.
    pub side: bool,
}

impl Exchange {
    /// Whether the working model began to answer it.
    pub fn answered(&self) -> bool {
        !self.side && matches!(self.outcome, Outcome::Began | Outcome::Finished)
    }
}

/// How far a reply has got. It is logged before the client can see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The script is still deciding.
    Open,
    /// The transcript breaks a rule. The script never saw it.
    Invalid,
    /// It holds a text that the model refuses. The script never saw it.
    Refused,
    /// It got an error, and no output.
    Failed,
    /// It got no output: the connection was cut, or the client had hung up.
    Dropped,
    /// It got its first output, and not the rest.
    Began,
    /// It got the whole answer.
    Finished,
}
