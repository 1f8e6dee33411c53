//! Reading a request's body within the limits.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::limits::{Limits, SLOWEST_BYTES_A_SECOND};
use super::problem::{Code, Problem, Result};

pub(crate) enum Collected {
    Whole(Bytes),
    /// All of it, with what was read put back.
    TooLarge(Body),
}

/// `admit` is asked about each piece, by its size, and can end the reading.
pub(crate) async fn collect(
    mut body: Body,
    limits: &Limits,
    mut admit: impl FnMut(usize) -> Result<()>,
) -> Result<Collected> {
    if body.size_hint().lower() > limits.body_bytes as u64 {
        return Ok(Collected::TooLarge(body));
    }
    let (began, mut read) = (Instant::now(), Vec::new());
    loop {
        let earned = Duration::from_secs_f64(read.len() as f64 / SLOWEST_BYTES_A_SECOND);
        let deadline = Instant::now().min(began + earned) + limits.client_timeout;
        let piece = match timeout_at(deadline, body.frame()).await {
            Ok(None) => return Ok(Collected::Whole(read.into())),
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(_))) => return Err(Problem::new(Code::Invalid, "the body was cut off")),
            Err(_) => return Err(Problem::new(Code::TooSlow, "the body came too slowly")),
        };
        if read.len() + piece.len() > limits.body_bytes {
            let start = stream::iter([Ok(read.into()), Ok(piece)]);
            return Ok(Collected::TooLarge(Body::from_stream(
                start.chain(body.into_data_stream()),
            )));
        }
        admit(piece.len())?;
        if read.is_empty() {
            read.reserve_exact(piece.len() + body.size_hint().lower() as usize);
        }
        read.extend_from_slice(&piece);
    }
}
