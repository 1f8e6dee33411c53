//! What the tests and benchmarks share.
//!
//! [`Model`] is a scripted model on a loopback port. It speaks OpenAI Chat, OpenAI Responses,
//! Anthropic Messages and Gemini, streamed or not, and answers 400 to a transcript that the real API
//! would refuse. It shares no code with the adapters, so that it can judge them. The Python suites
//! run it as the program `scripted-model`.

mod bulk;
mod model;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis_server;

pub use bulk::{Bulk, FORMATS};
pub use model::{
    Api, ApiError, Call, Exchange, Fault, Image, Model, Moment, Order, Outcome, PNG, Reply,
    Request, Turn,
};
#[cfg(feature = "postgres")]
pub use postgres::{PgBouncer, PostgresClient, PostgresServer};
#[cfg(feature = "redis")]
pub use redis_server::{RedisServer, SPARE_PORT};
