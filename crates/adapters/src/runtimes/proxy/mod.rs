//! What a proxy in front of a model's API has to understand, without any I/O: which request is the
//! main conversation's, and when the model has begun to answer it. Outside the public contract.

mod answer;
mod endpoint;
mod event;
mod headers;
mod outline;
mod routing;

pub use answer::{AnswerReader, Progress};
pub use endpoint::Endpoint;
pub use headers::Declared;
pub use outline::Outline;
pub use routing::{MailIn, MainConversation, PassOver, Role};
