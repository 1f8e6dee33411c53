//! Asking a question, waiting for its answer, and giving one.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use drift_guard_core::words::Span;
use drift_guard_core::{Asked, Seq};
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft;
use super::extract::{Call, Path, Query, invalid};
use super::hand_over::hand_over;
use super::messages::{describe, post};
use crate::http::{Code, Problem, Result};

/// Under the minute after which most gateways give up.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
const MAX_WAIT: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    timeout: Option<Span>,
}

impl Wait {
    fn duration(&self) -> Result<Duration> {
        let wait = self.timeout.map_or(DEFAULT_WAIT, |it| it.0);
        (wait <= MAX_WAIT)
            .then_some(wait)
            .ok_or_else(|| invalid(format!("timeout is over the limit of {}", Span(MAX_WAIT))))
    }
}

pub(super) async fn ask(
    call: Call,
    Path(agent): Path<String>,
    Query(wait): Query<Wait>,
    headers: HeaderMap,
) -> Result<Response> {
    call.bearer.check_send(&agent)?;
    if agent == call.bearer.name {
        return Err(invalid(format!("{agent:?} cannot ask itself")));
    }
    let (wait, question) =
        (wait.duration()?, draft::message(&call, &headers).await?.with_question(true));
    let seq = post(&call, &agent, question).await?.sent.seq();
    await_answer(&call, &agent, seq, wait).await
}

pub(super) async fn answer(
    call: Call,
    Path((agent, seq)): Path<(String, Seq)>,
    Query(wait): Query<Wait>,
) -> Result<Response> {
    await_answer(&call, &agent, seq, wait.duration()?).await
}

async fn await_answer(call: &Call, agent: &str, seq: Seq, wait: Duration) -> Result<Response> {
    let question = call.on(agent, move |bearer, mailbox| {
        bearer.own(mailbox, seq)?;
        Ok(mailbox.question_from(&bearer.name, seq)?)
    });
    let question = question.await?;
    let asked = tokio::select! {
        asked = question.wait_async(Some(wait)) => asked?,
        // The client asks again, perhaps at another instance.
        () = call.api.stopping.cancelled() => Asked::TimedOut,
        problem = call.api.keyring.revoked(&call.bearer) => return Err(problem),
    };
    let still_open = |outcome: Value| Ok((StatusCode::ACCEPTED, Json(outcome)).into_response());
    match asked {
        Asked::Answered(answer) => {
            let entry = answer.entry();
            let mut fields = json!(entry.message);
            (fields["agent"], fields["seq"]) = (json!(call.bearer.name), json!(entry.seq));
            let body = json!({"outcome": "answered", "seq": seq, "answer": fields}).to_string();
            Ok(hand_over(call, body.into(), move || Ok(answer.commit().map(drop)?)))
        }
        Asked::AskedBack(theirs) => {
            still_open(json!({"outcome": "asked_back", "seq": seq, "asked_back": theirs}))
        }
        Asked::Unread(fate) => {
            let cause = fate.map_or("its mailbox was removed".into(), |it| it.to_string());
            Err(Problem::new(
                Code::Unread,
                format!("question {seq} ended unread: {cause} (ask it again)"),
            ))
        }
        _ => still_open(json!({"outcome": "timed_out", "seq": seq})),
    }
}

pub(super) async fn reply(
    call: Call,
    Path((agent, seq)): Path<(String, Seq)>,
    headers: HeaderMap,
) -> Result<Json<Value>> {
    call.bearer.check_take(&agent)?;
    let answer = draft::message(&call, &headers).await?;
    call.on(&agent, move |bearer, mailbox| {
        let asker = bearer.readable(mailbox, seq)?.sender;
        bearer.check_send(&asker)?;
        let mut said = describe(&mailbox.reply(seq, answer)?);
        said["agent"] = asker.into();
        Ok(said.into())
    })
    .await
}
