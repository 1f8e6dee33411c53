//! The tools that only look. A model sees the text of no mail but what it sent or received.

use drift_guard_core::{Attachment, LogQuery, Logged, Seq, Timestamp};
use drift_guard_host::Row;
use drift_guard_host::wording::look_alike::quote_look_alikes;
use drift_guard_host::wording::summary::summary;
use drift_guard_host::wording::{text, when};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock};
use rmcp::schemars::{self, JsonSchema};
use rmcp::{tool, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, Result};
use super::sending::{SentMessage, is_from, own_message};
use super::server::{Context, Server, quoting};

const MAX_LISTED: usize = 100;
const DEFAULT_LOGGED: usize = 20;
/// Agents cut a tool's result short past about 10 KB.
const PAGE_BYTES: usize = 8000;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Log {
    /// Only this sender's mail.
    from: Option<String>,
    /// Only what was sent since then, such as 10m or 14:30.
    since: Option<String>,
    /// How many of the newest messages. The default is 20, and the most is 100.
    limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    /// The message's number.
    seq: u64,
    /// For a message that you sent: its recipient. The default is your own mailbox.
    to: Option<String>,
    /// Which attachment to read, from 1. The default is the first.
    attachment: Option<usize>,
    /// The byte of a long text to read from, as next_offset gives it.
    #[serde(default)]
    offset: usize,
}

#[tool_router(router = reading_tools, vis = "pub(super)")]
impl Server {
    /// List the agents that have a mailbox, the live ones first, and give your own name. An idle one
    /// answers a question only if it can be woken.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_agents(&self, call: Context) -> Result<String> {
        let me = self.check_in(&call).await?;
        let listed = self.blocking(|mailboxes| Ok(mailboxes.agents(MAX_LISTED)?)).await?;
        let agents: Vec<Value> = listed.rows.iter().map(describe).collect();
        let mut answer = json!({"you": me.name, "agents": agents, "total": listed.total});
        if listed.has_more {
            answer["more_than_total"] = true.into();
        }
        Ok(answer.to_string())
    }

    /// Ask what became of a message: pending, in_flight, delivered, superseded, cancelled,
    /// evicted, expired, returned or undeliverable.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn message_status(&self, Parameters(sent): Parameters<SentMessage>) -> Result<String> {
        let SentMessage { to, seq } = sent;
        self.blocking(move |mailboxes| match mailboxes.get(&to)?.fate(Seq(seq))? {
            Some(fate) => Ok(json!(fate).to_string()),
            None => Err(Error::Failed(format!("{to:?} has no message {seq}, or has forgotten it"))),
        })
        .await
    }

    /// List the mail that you have sent and received, oldest first, and what became of it.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn log(&self, Parameters(log): Parameters<Log>, call: Context) -> Result<String> {
        let me = self.check_in(&call).await?.name;
        let limit = log.limit.unwrap_or(DEFAULT_LOGGED).min(MAX_LISTED);
        let since = log.since.as_deref().map(when::parse).transpose().map_err(Error::Failed)?;
        let query = since.into_iter().fold(LogQuery::new().last(limit), LogQuery::since);
        self.blocking(move |mailboxes| {
            let received = log.from.iter().fold(query.clone(), LogQuery::sender);
            let mut messages = mailboxes.get(&me)?.log(&received)?;
            if log.from.is_none_or(|from| from == me) {
                let sent = mailboxes.registry()?.log(&query.sender(&me))?.messages;
                messages.extend(sent.into_iter().filter(|it| it.agent != me && is_from(it, &me)));
            }
            messages.sort_by_key(|logged| (logged.at, logged.hops));
            let newest = messages.iter().skip(messages.len().saturating_sub(limit));
            let rows = newest.map(|it| row(it, it.message.as_ref().map(summary)));
            Ok(quoting(&json!({"you": me, "messages": rows.collect::<Vec<_>>()})))
        })
        .await
    }

    /// Read a message that you received or sent, with an attached image or a page of an attached
    /// text.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn show(
        &self,
        Parameters(show): Parameters<Show>,
        call: Context,
    ) -> Result<CallToolResult> {
        let (me, seq) = (self.check_in(&call).await?.name, Seq(show.seq));
        self.blocking(move |mailboxes| {
            let mailbox = mailboxes.get(show.to.as_ref().unwrap_or(&me))?;
            let is_mine = mailbox.name() == me;
            let logged =
                if is_mine { mailbox.known(seq)?.0 } else { own_message(&mailbox, seq, &me)? };
            let is_first_page = show.offset == 0 && show.attachment.is_none_or(|it| it == 1);
            let mut heading =
                row(&logged, logged.text().filter(|_| is_first_page).map(String::from));
            let files = mailbox.attachments(seq)?;
            let body = match (show.attachment, &files[..]) {
                (None, []) => {
                    if logged.message.as_ref().is_none_or(|it| !it.attachments().is_empty()) {
                        heading["note"] = "not all of it is still kept".into();
                    }
                    // Such as one that was too large for a hook.
                    let long = logged.text().filter(|text| text.len() > PAGE_BYTES);
                    long.inspect(|_| heading["text"] = Value::Null);
                    long.map(|text| page(text, show.offset, &mut heading)).transpose()?
                }
                (number, files) => {
                    let number = number.unwrap_or(1);
                    let file = number.checked_sub(1).and_then(|index| files.get(index));
                    let file = file.ok_or_else(|| {
                        let kept = text::count(files.len(), "attachment");
                        Error::Failed(format!(
                            "message {seq} has no attachment {number}: it has {kept}"
                        ))
                    })?;
                    heading["attachments"] = files.iter().map(Attachment::name).collect();
                    heading["showing"] = number.into();
                    Some(content(file, show.offset, &mut heading)?)
                }
            };
            let heading = ContentBlock::text(quoting(&heading));
            Ok(CallToolResult::success([heading].into_iter().chain(body).collect()))
        })
        .await
    }
}

/// An image, or a page of a text.
fn content(file: &Attachment, offset: usize, heading: &mut Value) -> Result<ContentBlock> {
    match file.text() {
        Some(whole) => page(&whole, offset, heading),
        None => Ok(ContentBlock::image(file.base64().unwrap_or_default(), file.media_type())),
    }
}

/// It notes the page's place in `heading`.
fn page(whole: &str, offset: usize, heading: &mut Value) -> Result<ContentBlock> {
    // Before it is cut, since two pages could each have a part of a marker.
    let whole = quote_look_alikes(&text::without_markers(whole));
    if offset > whole.len() {
        return Err(Error::Failed(format!("offset {offset} is past its end, {}", whole.len())));
    }
    let start = whole.floor_char_boundary(offset);
    let end = whole.floor_char_boundary(start + PAGE_BYTES);
    heading["bytes"] = whole.len().into();
    if end < whole.len() {
        heading["next_offset"] = end.into();
    }
    // Again, since a page can start inside a line.
    Ok(ContentBlock::text(quote_look_alikes(&whole[start..end])))
}

fn row(it: &Logged, text: Option<String>) -> Value {
    json!({
        "sent": it.at.map(when::show),
        "from": it.sender,
        "kind": it.kind,
        "to": it.agent,
        "seq": it.seq,
        "fate": it.fate.as_str(),
        "text": text,
    })
}

fn describe(row: &Row) -> Value {
    let Some(status) = row.status() else {
        // The cause is left out: its advice, to remove the mailbox, is for a person.
        return json!({"agent": row.name(), "live": false, "damaged": true});
    };
    let presence = status.presence.as_deref();
    let last_seen = presence.map(|agent| agent.last_seen).max(status.last_read);
    json!({
        "agent": status.agent,
        "live": row.is_live(),
        "state": row.state(),
        "can_be_woken": row.can_be_woken(),
        "program": presence.map(|agent| &agent.program),
        "directory": presence.map(|agent| &agent.directory),
        "last_seen_seconds_ago": last_seen.map(|at| Timestamp::now().since(at).as_secs()),
        "pending": status.pending,
    })
}
