//! The plain objects that calls return. `ts/core/types.ts` says what each field means.

use drift_guard_core::{self as core, Timestamp};
use napi::bindgen_prelude::Uint8Array;
use napi_derive::napi;

use crate::warnings::warn;

/// Converts each of a list.
pub(crate) fn all<'a, A: 'a, B: From<&'a A>>(list: impl IntoIterator<Item = &'a A>) -> Vec<B> {
    list.into_iter().map(B::from).collect()
}

fn millis(at: Timestamp) -> f64 {
    at.as_millis() as f64
}

#[napi(object, object_from_js = false)]
pub struct Attachment {
    pub name: String,
    pub media_type: String,
    pub is_image: bool,
    pub size: f64,
    pub content: Option<Uint8Array>,
    pub text: Option<String>,
}

impl From<&core::Attachment> for Attachment {
    fn from(it: &core::Attachment) -> Self {
        Self {
            name: it.name().into(),
            media_type: it.media_type().into(),
            is_image: it.is_image(),
            size: it.size() as f64,
            content: it.content().map(|bytes| bytes.to_vec().into()),
            text: it.text(),
        }
    }
}

#[napi(object)]
pub struct InReplyTo {
    pub agent: String,
    pub seq: f64,
    pub text: String,
}

#[napi(object, object_from_js = false)]
pub struct Message {
    pub text: String,
    pub sender: String,
    pub kind: &'static str,
    pub id: Option<String>,
    pub key: Option<String>,
    pub urgent: bool,
    pub ttl: Option<f64>,
    pub question: bool,
    pub answers: Option<InReplyTo>,
    pub attachments: Vec<Attachment>,
}

impl From<&core::Message> for Message {
    fn from(it: &core::Message) -> Self {
        Self {
            text: it.text().into(),
            sender: it.sender().into(),
            kind: it.kind().as_str(),
            id: it.id().map(Into::into),
            key: it.key().map(Into::into),
            urgent: it.is_urgent(),
            ttl: it.ttl().map(|ttl| ttl.as_secs_f64() * 1000.0),
            question: it.is_question(),
            answers: it.answers().map(|to| InReplyTo {
                agent: to.agent.clone(),
                seq: to.seq.0 as f64,
                text: to.text.clone(),
            }),
            attachments: all(it.attachments()),
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Entry {
    pub seq: f64,
    pub at: Option<f64>,
    pub hops: u32,
    pub sender: String,
    pub kind: &'static str,
    pub text: String,
    pub attachments: Vec<Attachment>,
    pub message: Message,
}

impl From<&core::Entry> for Entry {
    fn from(core::Entry { seq, sent_at, hops, message, .. }: &core::Entry) -> Self {
        Self {
            seq: seq.0 as f64,
            at: sent_at.map(millis),
            hops: *hops,
            sender: message.sender().into(),
            kind: message.kind().as_str(),
            text: message.text().into(),
            attachments: all(message.attachments()),
            message: message.into(),
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Logged {
    pub agent: String,
    pub seq: f64,
    pub sender: String,
    pub kind: &'static str,
    pub text: Option<String>,
    pub message: Option<Message>,
    pub attachments: Vec<Attachment>,
    pub fate: &'static str,
    pub at: Option<f64>,
    pub read_at: Option<f64>,
    pub finished_at: Option<f64>,
    pub hops: u32,
    pub question: bool,
    pub edited: bool,
}

impl From<&core::Logged> for Logged {
    fn from(it: &core::Logged) -> Self {
        Self {
            agent: it.agent.to_string(),
            seq: it.seq.0 as f64,
            sender: it.sender.to_string(),
            kind: it.kind.as_str(),
            text: it.text().map(Into::into),
            message: it.message.as_ref().map(Message::from),
            attachments: all(it.message.iter().flat_map(core::Message::attachments)),
            fate: it.fate.as_str(),
            at: it.at.map(millis),
            read_at: it.read_at().map(millis),
            finished_at: it.finished_at.map(millis),
            hops: it.hops,
            question: it.is_question,
            edited: it.was_edited,
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Event {
    pub position: String,
    pub agent: String,
    pub seq: f64,
    pub fate: &'static str,
    pub sender: String,
    pub kind: &'static str,
    pub at: f64,
    pub edited: bool,
    pub after_gap: bool,
}

impl From<core::Event> for Event {
    fn from(it: core::Event) -> Self {
        Self {
            position: it.position.to_string(),
            agent: it.agent.to_string(),
            seq: it.seq.0 as f64,
            fate: it.fate.as_str(),
            sender: it.sender.to_string(),
            kind: it.kind.as_str(),
            at: millis(it.at),
            edited: it.edited,
            after_gap: it.after_gap,
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Sent {
    pub seq: f64,
    pub duplicate: bool,
    pub hops: u32,
    pub looks_like_loop: bool,
}

impl Sent {
    /// Also warns of a loop.
    pub(crate) fn new(posted: core::Posted, sender: &str) -> Self {
        let seq = posted.sent.seq().0;
        if let Some(note) = posted.loop_note() {
            warn(format!("message {seq} from {sender:?}: {note}"));
        }
        Self {
            seq: seq as f64,
            duplicate: matches!(posted.sent, core::Sent::Duplicate(_)),
            hops: posted.hops,
            looks_like_loop: posted.looks_like_loop,
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Amended {
    pub done: bool,
    pub fate: &'static str,
    pub may_have_been_read: bool,
}

impl Amended {
    pub(crate) fn new(it: core::Amended, if_done: core::Fate) -> Self {
        Self {
            done: it.is_done(),
            fate: if let core::Amended::TooLate(fate) = it { fate } else { if_done }.as_str(),
            may_have_been_read: matches!(it, core::Amended::Done { may_have_been_read: true, .. }),
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Undeliverable {
    pub seq: f64,
    pub message: Message,
    pub reason: String,
}

impl From<&core::Undeliverable> for Undeliverable {
    fn from(it: &core::Undeliverable) -> Self {
        Self { seq: it.seq.0 as f64, message: (&it.message).into(), reason: it.reason.clone() }
    }
}

#[napi(object, object_from_js = false)]
pub struct Image {
    pub seq: f64,
    pub index: u32,
    pub name: String,
    pub media_type: String,
    pub content: Uint8Array,
    pub label: String,
    pub data_url: String,
}

impl From<&core::Image> for Image {
    fn from(it: &core::Image) -> Self {
        Self {
            seq: it.seq.0 as f64,
            index: it.index as u32,
            name: it.attachment.name().into(),
            media_type: it.attachment.media_type().into(),
            content: it.attachment.content().unwrap_or_default().to_vec().into(),
            label: drift_guard_adapters::wire::image_label(it),
            data_url: it.data_url(),
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Block {
    pub site: &'static str,
    pub text: String,
    pub from_user: bool,
    pub bare: Option<bool>,
    pub images: Vec<Image>,
}

/// `users` is the one that holds mail from the user.
pub(crate) fn blocks(blocks: &[core::Block], users: Option<&core::Block>) -> Vec<Block> {
    let of = |it: &core::Block| Block {
        site: it.site.as_str(),
        text: it.text.clone(),
        from_user: users == Some(it),
        bare: it.bare.then_some(true),
        images: all(&it.images),
    };
    blocks.iter().map(of).collect()
}

#[napi(object, object_from_js = false)]
pub struct Batch {
    pub blocks: Vec<Block>,
    pub messages: Vec<Message>,
    pub receipt: String,
}

impl From<&core::Batch> for Batch {
    fn from(it: &core::Batch) -> Self {
        let rendered = it.blocks();
        let users = drift_guard_host::bindings::users_block(it, rendered.len());
        Self {
            blocks: blocks(&rendered, users.map(|index| &rendered[index])),
            messages: all(it.entries().map(|entry| &entry.message)),
            receipt: it.receipt().to_string(),
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct Status {
    pub pending: f64,
    pub in_flight: f64,
    pub bytes: f64,
    pub queued: f64,
    pub duplicates: f64,
    pub refused: f64,
    pub delivered: f64,
    pub superseded: f64,
    pub evicted: f64,
    pub expired: f64,
    pub returned: f64,
    pub undeliverable: f64,
    pub cancelled: f64,
    pub wakes: f64,
    pub look_alikes_removed: f64,
    pub closed: bool,
    /// As JSON.
    pub policy: String,
}

impl From<core::Status> for Status {
    fn from(it: core::Status) -> Self {
        Self {
            pending: it.pending as f64,
            in_flight: it.in_flight as f64,
            bytes: it.bytes as f64,
            queued: it.counters.queued as f64,
            duplicates: it.counters.duplicates as f64,
            refused: it.counters.refused as f64,
            delivered: it.counters.delivered as f64,
            superseded: it.counters.superseded as f64,
            evicted: it.counters.evicted as f64,
            expired: it.counters.expired as f64,
            returned: it.counters.returned as f64,
            undeliverable: it.counters.undeliverable as f64,
            cancelled: it.counters.cancelled as f64,
            wakes: it.counters.wakes as f64,
            look_alikes_removed: it.counters.look_alikes_removed as f64,
            closed: it.closed,
            policy: serde_json::json!(it.policy).to_string(),
        }
    }
}

/// The edits to a request as JSON, or for a request that is text, the edited text.
pub(crate) fn edited(
    request: &str,
    edits: &[drift_guard_adapters::Edit],
    is_text: bool,
) -> drift_guard_adapters::Result<String> {
    match is_text {
        true => drift_guard_adapters::json_text::splice(request, edits),
        false => Ok(serde_json::json!(edits).to_string()),
    }
}
