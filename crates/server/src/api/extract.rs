//! The parts of a request, with every mistake in them as a JSON error.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use drift_guard_core::Mailbox;
use serde::de::DeserializeOwned;

use super::bearer::Bearer;
use super::state::Api;
use crate::http::{Code, Problem, Result, blocking};

/// A request whose token has been checked.
#[derive(Clone)]
pub(super) struct Call {
    pub api: Arc<Api>,
    pub bearer: Arc<Bearer>,
    pub body: Bytes,
}

impl Call {
    /// Runs calls to `agent`'s mailbox, which may block.
    pub async fn on<T: Send + 'static>(
        &self,
        agent: &str,
        calls: impl FnOnce(&Bearer, &Mailbox) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (bearer, mailbox) = (self.bearer.clone(), self.api.mailboxes.get(agent)?);
        blocking(move || calls(&bearer, &mailbox)).await
    }

    /// Whatever its content type, since `curl -d` gives a form's.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        // Serde would read a list as the fields in their order.
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(invalid(
                "the body is not a JSON object, such as {\"text\": \"hello\"} (a new message may also be a form from `curl -F`)",
            ));
        }
        let mut reader = serde_json::Deserializer::from_slice(text);
        let value = serde_path_to_error::deserialize(&mut reader)
            .map_err(|it| invalid(format!("in the body: {it}")))?;
        reader.end().map(|()| value).map_err(|it| invalid(format!("in the body: {it}")))
    }
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Invalid, problem)
}

impl<S: Sync> FromRequestParts<S> for Call {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        head.extensions
            .remove()
            .ok_or_else(|| Problem::new(Code::Internal, "this route has no gate"))
    }
}

pub(super) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(head, state).await;
        path.map(|it| Self(it.0)).map_err(|it| invalid(it.body_text()))
    }
}

pub(super) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        axum::extract::Query::try_from_uri(&head.uri).map(|it| Self(it.0)).map_err(|it| {
            invalid(it.body_text().replace("Failed to deserialize query string", "in the query"))
        })
    }
}
