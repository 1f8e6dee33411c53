//! Which handler has which path.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::bearer::need;
use super::extract::Call;
use super::state::Api;
use super::{agents, events, gate, inject, messages, metrics, openapi, questions};
use crate::http::{Code, Problem, Result, blocking};

const MESSAGE: &str = "/v1/agents/{name}/messages/{seq}";

pub(super) fn router(api: Arc<Api>) -> Router {
    let no_route =
        async || Problem::new(Code::NotFound, "there is no such route (see /openapi.json)");
    let no_method = async || {
        Problem::new(Code::MethodNotAllowed, "this route has no such method (see /openapi.json)")
    };
    Router::new()
        .route("/v1/agents", get(agents::list))
        .route("/v1/agents/{name}", get(agents::one))
        .route("/v1/agents/{name}/messages", post(messages::send))
        .route(MESSAGE, get(messages::show).patch(messages::edit).delete(messages::cancel))
        .route(&format!("{MESSAGE}/attachments/{{number}}"), get(messages::attachment))
        .route(&format!("{MESSAGE}/answer"), get(questions::answer).post(questions::reply))
        .route("/v1/agents/{name}/ask", post(questions::ask))
        .route("/v1/agents/{name}/inject", post(inject::inject))
        .route("/v1/events", get(events::follow))
        .route("/metrics", get(scrape))
        .route_layer(from_fn_with_state(api.clone(), gate::with_token))
        .route("/healthz", get(health))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .fallback(no_route)
        .method_not_allowed_fallback(no_method)
        .layer(from_fn_with_state(api.clone(), gate::every_request))
        .with_state(api)
}

/// It needs no token, so it shares the reads of the tokens, whose rate is bounded.
async fn health(State(api): State<Arc<Api>>) -> Result<Json<Value>> {
    api.keyring.check_store().await.map(|()| json!({"status": "ok"}).into())
}

async fn scrape(call: Call) -> Result<impl IntoResponse> {
    let reads_all = call.bearer.grants.readable().any(|pattern| pattern == "*");
    need(reads_all, || "read the figures of the whole store (it needs --read '*')".into())?;
    let text = blocking(move || Ok(call.api.metrics.scrape(&call.api.mailboxes))).await?;
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}
