//! A message as a request gives it: JSON, or a form with files.

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use drift_guard_core::words::{Scalar, Span, quote};
use drift_guard_core::{Kind, Message};
use drift_guard_host::attach;
use futures_util::stream;
use multer::Multipart;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::bearer::need;
use super::extract::{Call, invalid};
use super::files::{self, File};
use crate::http::{Result, blocking};

/// With its token's name before it, an id has to fit a mailbox's 256.
const MAX_ID_BYTES: usize = 128;
/// A larger body is parsed off the threads that serve connections.
const SMALL_BODY_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    #[serde(default)]
    text: String,
    /// Only to be checked, so that the lines of `send --jsonl` can be posted as they are.
    sender: Option<String>,
    #[serde(default)]
    kind: Kind,
    id: Option<Scalar>,
    key: Option<Scalar>,
    #[serde(default)]
    urgent: bool,
    ttl: Option<Span>,
    #[serde(default)]
    question: bool,
    #[serde(default)]
    attachments: Vec<File>,
    #[serde(skip)]
    from_form: Vec<(String, Vec<u8>)>,
}

/// The message in the body, in the token's name.
pub(super) async fn message(call: &Call, headers: &HeaderMap) -> Result<Message> {
    let boundary =
        headers.get(CONTENT_TYPE).and_then(|it| multer::parse_boundary(it.to_str().ok()?).ok());
    let draft: Draft = match boundary {
        Some(boundary) => from_form(call, boundary).await?,
        None if call.body.len() <= SMALL_BODY_BYTES => call.json()?,
        None => {
            let call = call.clone();
            blocking(move || call.json()).await?
        }
    };
    let (
        token,
        Draft { text, sender, kind, id, key, urgent, ttl, question, attachments, from_form },
    ) = (&call.bearer, draft);
    need(sender.is_none_or(|it| it == token.name), || {
        format!("send as another than {:?}", token.name)
    })?;
    need(token.grants.may_claim(kind), || {
        format!("send mail of kind {kind} (it needs --kind {kind})")
    })?;
    let mut message =
        Message::new(&token.name, text).with_kind(kind).with_urgent(urgent).with_question(question);
    if let Some(Scalar(id)) = id {
        if id.trim().is_empty() || id.len() > MAX_ID_BYTES {
            return Err(invalid(format!("invalid id: it must have 1 to {MAX_ID_BYTES} bytes")));
        }
        message = message.with_id(token.id_prefix() + &id);
    }
    let message = key.into_iter().fold(message, |message, key| message.with_key(key.0));
    let message = ttl.into_iter().fold(message, |message, ttl| message.with_ttl(ttl.0));
    let files = attachments.into_iter().map(File::read).chain(from_form.into_iter().map(Ok));
    let read = || files::attachments(files.collect::<Result<_>>()?);
    let files = if call.body.len() <= SMALL_BODY_BYTES { read() } else { blocking(read).await };
    let message = files?.into_iter().fold(message, Message::with_attachment);
    message.validate()?;
    Ok(message)
}

async fn from_form(call: &Call, boundary: String) -> Result<Draft> {
    let bad_form = |error: multer::Error| invalid(format!("in the form: {error}"));
    let body = stream::iter([Ok::<_, std::convert::Infallible>(call.body.clone())]);
    let (mut form, mut fields, mut files) =
        (Multipart::new(body, boundary), Map::new(), Vec::new());
    while let Some(field) = form.next_field().await.map_err(bad_form)? {
        let name = field.name().unwrap_or_default().to_owned();
        if name == "attach" {
            attach::check_count(files.len() + 1)?;
            let file_name = field.file_name().map(String::from).ok_or_else(|| {
                invalid("attach is not a file (send its bytes, as `curl -F attach=@FILE` does)")
            })?;
            files.push((file_name, field.bytes().await.map_err(bad_form)?.into()));
            continue;
        }
        if field.file_name().is_some() && name != "text" {
            return Err(invalid(format!("{} is a file (give each file as attach)", quote(&name))));
        }
        let text = field.text().await.map_err(bad_form)?;
        let flag = text
            .to_ascii_lowercase()
            .parse()
            .ok()
            .filter(|_| name == "urgent" || name == "question");
        if fields.insert(name.clone(), flag.map_or(text.into(), Value::Bool)).is_some() {
            return Err(invalid(format!("the form has {} twice", quote(&name))));
        }
        // This also bounds the number of fields.
        read_fields(&fields)?;
    }
    Ok(Draft { from_form: files, ..read_fields(&fields)? })
}

fn read_fields(fields: &Map<String, Value>) -> Result<Draft> {
    serde_path_to_error::deserialize(fields)
        .map_err(|error| invalid(format!("in the form: {error}")))
}
