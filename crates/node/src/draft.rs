//! What a caller gives, as core's values. The package has checked the types.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use drift_guard_core::words::parse_duration;
use drift_guard_core::{self as core, Kind, Seq, Timestamp};
use drift_guard_host::attach;
use napi::bindgen_prelude::{Either, Uint8Array};
use napi_derive::napi;

use crate::fault::{Fault, Result, thrown};
use crate::values::InReplyTo;
use crate::warnings::warn;

#[napi(object, object_to_js = false)]
pub struct Draft {
    pub text: String,
    pub sender: Option<String>,
    pub kind: Option<String>,
    pub id: Option<String>,
    pub key: Option<String>,
    pub urgent: Option<bool>,
    pub ttl: Option<f64>,
    pub question: Option<bool>,
    pub answers: Option<InReplyTo>,
    /// Paths, or else names with their content.
    pub attachments: Vec<Either<String, Content>>,
}

#[napi(object, object_to_js = false)]
pub struct Content {
    pub name: String,
    pub content: Uint8Array,
}

impl Draft {
    /// Copies the caller's bytes now. What it returns reads the files, so that is for a lane.
    pub(crate) fn composer(mut self) -> impl FnOnce() -> Result<core::Message> + Send {
        let copy = |given: Either<String, Content>| match given {
            Either::A(path) => Either::A(PathBuf::from(path)),
            Either::B(Content { name, content }) => Either::B((name, content.to_vec())),
        };
        let files: Vec<_> = self.attachments.drain(..).map(copy).collect();
        move || {
            attach::check_count(files.len())?;
            files.into_iter().try_fold(self.without_files()?, |message, file| {
                let attachment = match file {
                    Either::A(path) => attach::read(&path, File::open(&path))?,
                    Either::B((name, content)) => core::Attachment::new(name, content)?,
                };
                attachment.encoding_note().into_iter().for_each(warn);
                Ok(message.with_attachment(attachment))
            })
        }
    }

    fn without_files(self) -> Result<core::Message> {
        let kind = self.kind.as_deref().map_or(Ok(Kind::Peer), str::parse)?;
        let mut message =
            core::Message::new(self.sender.as_deref().unwrap_or(kind.as_str()), self.text)
                .with_kind(kind)
                .with_urgent(self.urgent.unwrap_or(false))
                .with_question(self.question.unwrap_or(false));
        message = self.id.into_iter().fold(message, core::Message::with_id);
        message = self.key.into_iter().fold(message, core::Message::with_key);
        message = self.ttl.map(duration).into_iter().fold(message, core::Message::with_ttl);
        if let Some(InReplyTo { agent, seq, text }) = self.answers {
            message = message.in_reply_to(core::InReplyTo::new(agent, Seq(seq as u64), text, 0));
        }
        Ok(message)
    }
}

/// Times are in milliseconds since 1970.
#[napi(object, object_to_js = false)]
pub struct Filter {
    pub senders: Vec<String>,
    pub since: Option<f64>,
    pub until: Option<f64>,
    pub last: Option<f64>,
}

impl From<Filter> for core::LogQuery {
    fn from(filter: Filter) -> Self {
        let time = |millis: f64| Timestamp::from_millis(millis as u64);
        let mut query = filter.senders.into_iter().fold(Self::new(), Self::sender);
        query = filter.since.map(time).into_iter().fold(query, Self::since);
        query = filter.until.map(time).into_iter().fold(query, Self::until);
        query.last(count(filter.last).unwrap_or(usize::MAX))
    }
}

pub(crate) fn duration(millis: f64) -> Duration {
    Duration::try_from_secs_f64(millis.max(0.0) / 1000.0).unwrap_or(Duration::MAX)
}

pub(crate) fn count(number: Option<f64>) -> Option<usize> {
    number.map(|it| it as usize)
}

/// Reads text such as `30s`.
#[napi(catch_unwind)]
pub fn milliseconds(name: String, text: String) -> napi::Result<f64> {
    let invalid = |problem| thrown(Fault::invalid(format!("invalid {name}: {problem}")));
    Ok(parse_duration(&text).map_err(invalid)?.as_secs_f64() * 1000.0)
}
