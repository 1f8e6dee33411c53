//! The API's OpenAPI document.

use drift_guard_adapters::wire::Format;
use drift_guard_core::Site;
use serde_json::{Value, json};

use super::metrics;
use super::schemas::{self, duration, named};
use crate::http::Code;

/// Any request can meet these.
const EVERYWHERE: &[u16] = &[403, 408, 429];
const WITH_A_TOKEN: &[u16] = &[400, 401, 413, 500, 503];
const OF_A_SEND: &[u16] = &[404, 409, 410];
const NO_CONTROL_CHARACTER: &str = r"^[^\x00-\x1f\x7f-\x9f]*$";

pub(super) fn document() -> Value {
    let name = parameter(
        "path",
        "name",
        "The mailbox, percent-encoded. It has at most 256 bytes, and is not blank.",
        json!({"type": "string", "minLength": 1, "maxLength": 256, "pattern": NO_CONTROL_CHARACTER}),
    );
    let number = |name, about| {
        parameter("path", name, about, json!({"type": "integer", "minimum": 1, "format": "int64"}))
    };
    let seq = number("seq", "The message's number in that mailbox.");
    let query = |name, about, schema| parameter("query", name, about, schema);
    let timeout = query("timeout", "How long to wait: 45s by default, and at most 1h.", duration());
    let string = || json!({"type": "string"});
    let draft = json!({"required": true, "content": {
        "application/json": {"schema": named("Draft"), "example": {"text": "main is red"}},
        "multipart/form-data": {"schema": named("Form")},
    }});
    let ok = |schema: &str| json!({"200": response("Done.", "application/json", named(schema))});
    let mut sent = ok("Sent");
    let its_own = json!({"name": "$request.path.name", "seq": "$response.body#/seq"});
    sent["200"]["links"] =
        ["get_message", "edit", "cancel", "get_attachment", "get_answer", "reply"]
            .into_iter()
            .map(|id| (id, json!({"operationId": id, "parameters": its_own})))
            .collect();
    let asked = json!({
        "200": response("The first answer.", "application/json", named("Answered")),
        "202": response("There is no answer yet, and the question stays open.", "application/json", named("StillOpen")),
    });
    let request = json!({"type": ["object", "array"], "description": "A model request, or its list of messages."});
    let mut injected =
        response("The request, with the mail in it.", "application/json", request.clone());
    injected["headers"] = json!({
        "x-drift-guard-placed": {"description": "How many messages.", "required": true, "schema": {"type": "integer"}},
        "x-drift-guard-skipped": {"description": "Why the request is no place for mail.", "schema": string()},
    });
    let formats: Vec<_> = Format::ALL.iter().map(|it| it.as_str()).collect();
    let message = "/v1/agents/{name}/messages/{seq}";
    json!({
        "openapi": "3.1.0",
        "info": {"title": "drift-guard", "version": env!("CARGO_PKG_VERSION"), "description": "Mail for running LLM agents."},
        "security": [{"token": []}],
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas::all()},
        "paths": {
            "/v1/agents": {"get": operation("list_agents", "The mailboxes that the token may read, by name.", &[], ok("Agents"), json!({
                "parameters": [
                    query("after", "Only names after this.", string()),
                    query("limit", "How many.", json!({"type": "integer", "minimum": 1, "maximum": 1000, "default": 100})),
                ],
            }))},
            "/v1/agents/{name}": {
                "parameters": [name],
                "get": operation("get_agent", "One mailbox's figures. It needs --read.", &[404], ok("Status"), json!({})),
            },
            "/v1/agents/{name}/messages": {
                "parameters": [name],
                "post": operation("send", "Send a message in the token's name.", OF_A_SEND, sent, json!({"requestBody": draft})),
            },
            "/v1/agents/{name}/ask": {
                "parameters": [name, timeout],
                "post": operation("ask", "Send a question, and wait for its answer.", OF_A_SEND, asked.clone(), json!({"requestBody": draft})),
            },
            message: {
                "parameters": [name, seq],
                "get": operation("get_message", "A message and its fate.", &[404], ok("Message"), json!({})),
                "patch": operation("edit", "Change the text of one's own pending message.", OF_A_SEND, ok("Amended"), json!({
                    "requestBody": {"required": true, "content": {"application/json": {"schema": named("Edit")}}},
                })),
                "delete": operation("cancel", "Take back one's own pending message.", &[404, 409], ok("Amended"), json!({})),
            },
            format!("{message}/attachments/{{number}}"): {
                "parameters": [name, seq, number("number", "Which attachment, from 1.")],
                "get": operation("get_attachment", "An attachment's bytes.", &[404], json!({
                    "200": response("As they were sent.", "application/octet-stream", json!({})),
                }), json!({})),
            },
            format!("{message}/answer"): {
                "parameters": [name, seq],
                "get": operation("get_answer", "Wait for the answer to one's own message.", &[404, 410], asked, json!({"parameters": [timeout]})),
                "post": operation("reply", "Answer a message of this mailbox. It needs --take.", OF_A_SEND, ok("Sent"), json!({"requestBody": draft})),
            },
            "/v1/agents/{name}/inject": {
                "parameters": [
                    name,
                    query("format", "By default it is told from the request.", json!({"type": "string", "enum": formats})),
                    query("site", "For this request alone.", json!({"type": "string", "enum": Site::ALL})),
                ],
                "post": operation("inject", "Put the mail into a model request. It needs --take.", &[404], json!({"200": injected}), json!({
                    "requestBody": {"required": true, "content": {"application/json": {
                        "schema": request, "example": {"messages": [{"role": "user", "content": "go on"}]},
                    }}},
                })),
            },
            "/v1/events": {"get": operation("events", "Follow the fates of the messages that the token may see.", &[], json!({
                "200": response("The data of each event is an Event, and its id is its position.", "text/event-stream", json!({})),
            }), json!({
                "parameters": [
                    query("agent", "Only this mailbox's.", string()),
                    query("from", "A position, or `start` for the oldest event that is kept. By default, now.", string()),
                    parameter("header", "Last-Event-ID", "As `from`, which it overrides.", string()),
                ],
            }))},
            "/metrics": {"get": operation("metrics", "For Prometheus. It needs --read '*'.", &[], json!({
                "200": response("OpenMetrics text.", metrics::CONTENT_TYPE, string()),
            }), json!({}))},
            "/healthz": {"get": operation("health", "Whether the store answers.", &[503], ok("Health"), json!({"security": []}))},
            "/openapi.json": {"get": operation("openapi", "This document.", &[], json!({
                "200": response("Done.", "application/json", json!({"type": "object"})),
            }), json!({"security": []}))},
        },
    })
}

fn parameter(place: &str, name: &str, description: &str, schema: Value) -> Value {
    json!({"in": place, "name": name, "required": place == "path", "description": description, "schema": schema})
}

fn response(description: &str, media_type: &str, schema: Value) -> Value {
    json!({"description": description, "content": {media_type: {"schema": schema}}})
}

/// `rest` has its other fields.
fn operation(
    id: &str,
    summary: &str,
    errors: &[u16],
    mut responses: Value,
    mut rest: Value,
) -> Value {
    let of_token = if rest.get("security").is_none() { WITH_A_TOKEN } else { &[] };
    for status in errors.iter().chain(EVERYWHERE).chain(of_token) {
        let codes = Code::ALL.iter().filter(|code| code.status() == *status);
        let codes: Vec<_> = codes.map(|code| json!(code).to_string()).collect();
        let description = format!("An error with the code {}.", codes.join(" or "));
        responses[status.to_string()] = response(&description, "application/json", named("Error"));
    }
    (rest["operationId"], rest["summary"], rest["responses"]) =
        (id.into(), summary.into(), responses);
    rest
}
