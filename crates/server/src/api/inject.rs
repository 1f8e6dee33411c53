//! Putting an agent's mail into a model request that the caller then sends.

use axum::body::Bytes;
use axum::http::HeaderValue;
use axum::response::Response;
use drift_guard_adapters::wire::{self, Format};
use drift_guard_adapters::{Error, Outcome};
use drift_guard_core::store::Reach;
use drift_guard_core::{Site, TakeOptions};
use serde::Deserialize;

use super::extract::{Call, Path, Query, invalid};
use super::hand_over::hand_over;
use crate::http::{Problem, Result};

const PLACED: &str = "x-drift-guard-placed";
const SKIPPED: &str = "x-drift-guard-skipped";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    format: Option<String>,
    site: Option<Site>,
}

pub(super) async fn inject(
    call: Call,
    Path(agent): Path<String>,
    Query(options): Query<Options>,
) -> Result<Response> {
    call.bearer.check_take(&agent)?;
    let format = options.format.map(|it| it.parse::<Format>()).transpose().map_err(problem)?;
    // The caller may be on another machine, and is not to learn where the store is.
    let remote = TakeOptions::new().reach(Reach::Nowhere);
    let (body, options) =
        (call.body.clone(), options.site.into_iter().fold(remote, TakeOptions::site));
    let injected = call.on(&agent, move |_, mailbox| {
        let request = str::from_utf8(&body)
            .map_err(|error| invalid(format!("the body is not UTF-8: {error}")))?;
        wire::inject(mailbox, request, format, options).map_err(problem)
    });
    let (text, staged) = injected.await?;
    let (placed, skipped) = match staged.outcome() {
        Outcome::Placed { messages, .. } => (*messages, None),
        Outcome::Skipped(why) => (0, HeaderValue::try_from(why.to_string()).ok()),
        _ => (0, None),
    };
    let mut response =
        hand_over(&call, Bytes::from(text), move || staged.commit().map(drop).map_err(problem));
    response.headers_mut().insert(PLACED, placed.into());
    skipped.and_then(|why| response.headers_mut().insert(SKIPPED, why));
    Ok(response)
}

fn problem(error: Error) -> Problem {
    if let Error::Mailbox(error) = error { error.into() } else { invalid(error) }
}
