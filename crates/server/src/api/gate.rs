//! What happens to every request before and after its handler.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use drift_guard_core::words::Bytes as Size;

use super::extract::Call;
use super::state::Api;
use crate::http::{Code, Collected, Problem, Result, collect, refuse_pages};

pub(super) async fn every_request(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = match refuse_pages(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    if let Some(cause) = response.extensions().get::<Problem>().and_then(|it| it.cause.as_ref()) {
        api.notes.say(cause);
    }
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    api.metrics.count_request(
        &method,
        route.as_ref().map(MatchedPath::as_str),
        response.status(),
        began.elapsed(),
    );
    response
}

/// No body is read before its token is known.
pub(super) async fn with_token(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let given = head.headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
    let (_, text) =
        given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
            Problem::new(
                Code::Unauthorized,
                "there is no token (send the header Authorization: Bearer TOKEN)",
            )
        })?;
    let token = match api.keyring.check(text.trim()).await {
        // An outage is when the figures are wanted.
        Err(outage) if outage.cause.is_some() && head.uri.path() == "/metrics" => {
            api.keyring.check_last_known(text.trim()).ok_or(outage)
        }
        checked => checked,
    };
    let mut bearer = api.allowances.admit(token?)?;
    let Collected::Whole(body) = collect(body, &api.limits, |bytes| bearer.hold(bytes)).await?
    else {
        let problem = format!("the body is over the limit of {}", Size(api.limits.body_bytes));
        return Err(Problem::new(Code::BodyTooLarge, problem));
    };
    head.extensions.insert(Call { api, bearer: bearer.into(), body });
    Ok(next.run(Request::from_parts(head, Default::default())).await)
}
