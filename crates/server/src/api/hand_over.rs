//! A response that holds mail, which counts as delivered once it has been written.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::extract::Call;
use crate::http::{Result, blocking};

/// If the client leaves before it has been sent the JSON, `commit` is dropped, and the mail is pending
/// again. The body ends only after the commit, so the client's next call does not meet the same mail.
pub(super) fn hand_over(
    call: &Call,
    json: Bytes,
    commit: impl FnOnce() -> Result<()> + Send + 'static,
) -> Response {
    let (api, bearer) = (call.api.clone(), call.bearer.clone());
    let end = stream::once(async move {
        if let Some(cause) = blocking(commit).await.err().and_then(|it| it.cause) {
            api.notes
                .say(format_args!("mail that {:?} was given may come again: {cause}", bearer.name));
        }
        Bytes::new()
    });
    let body = stream::iter([json]).chain(end).map(Ok::<_, Infallible>);
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(body)).into_response()
}
