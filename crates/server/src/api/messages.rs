//! Sending a message, looking at it, and changing it.

use axum::Json;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use drift_guard_core::{Amended, Mailbox, Message, Posted, Seq};
use drift_guard_host::wording::amendment;
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft;
use super::extract::{Call, Path};
use crate::http::{Code, Problem, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    text: String,
}

pub(super) async fn send(
    call: Call,
    Path(agent): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>> {
    call.bearer.check_send(&agent)?;
    let message = draft::message(&call, &headers).await?;
    Ok(describe(&post(&call, &agent, message).await?).into())
}

pub(super) async fn post(call: &Call, agent: &str, message: Message) -> Result<Posted> {
    Ok(call.api.mailboxes.get(agent)?.post_async(message).await?)
}

pub(super) fn describe(posted: &Posted) -> Value {
    let mut answer = json!(posted.sent);
    posted.loop_note().inspect(|note| answer["loop_note"] = json!(note));
    answer
}

pub(super) async fn show(
    call: Call,
    Path((agent, seq)): Path<(String, Seq)>,
) -> Result<Json<Value>> {
    call.on(&agent, move |bearer, mailbox| Ok(bearer.show(&bearer.readable(mailbox, seq)?).into()))
        .await
}

pub(super) async fn attachment(
    call: Call,
    Path((agent, seq, number)): Path<(String, Seq, usize)>,
) -> Result<impl IntoResponse> {
    let content = call.on(&agent, move |bearer, mailbox| {
        bearer.readable(mailbox, seq)?;
        let files = mailbox.attachments(seq)?;
        let content = number.checked_sub(1).and_then(|index| files.get(index)?.content());
        content.map(<[u8]>::to_vec).ok_or_else(|| {
            let problem =
                format!("message {seq} has no attachment {number}: {} are kept", files.len());
            Problem::new(Code::NotFound, problem)
        })
    });
    Ok(([(CONTENT_TYPE, "application/octet-stream")], content.await?))
}

pub(super) async fn edit(
    call: Call,
    Path((agent, seq)): Path<(String, Seq)>,
) -> Result<Json<Value>> {
    let Edit { text } = call.json()?;
    amend(&call, &agent, seq, "edited", move |mailbox| mailbox.edit(seq, &text)).await
}

pub(super) async fn cancel(
    call: Call,
    Path((agent, seq)): Path<(String, Seq)>,
) -> Result<Json<Value>> {
    amend(&call, &agent, seq, "cancelled", move |mailbox| mailbox.cancel(seq)).await
}

async fn amend(
    call: &Call,
    agent: &str,
    seq: Seq,
    done: &'static str,
    change: impl FnOnce(&Mailbox) -> drift_guard_core::Result<Amended> + Send + 'static,
) -> Result<Json<Value>> {
    call.on(agent, move |bearer, mailbox| {
        bearer.own(mailbox, seq)?;
        // An edit is new words for that mailbox, so an earlier token of this name does not count.
        bearer.check_send(mailbox.name())?;
        match change(mailbox)? {
            Amended::TooLate(fate) => {
                Err(Problem::new(Code::TooLate, amendment::too_late(seq, fate)))
            }
            amended => Ok(amendment::json(done, seq, amended).into()),
        }
    })
    .await
}
