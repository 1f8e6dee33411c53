//! The shapes of the API's JSON, for its OpenAPI document.

use drift_guard_core::{Attachment, Kind};
use serde_json::{Value, json};

use crate::http::Code;

pub(super) fn named(schema: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{schema}")})
}

pub(super) fn duration() -> Value {
    json!({"type": "string", "description": "Such as 500ms, 30s or 1h 5m.", "examples": ["30s"]})
}

/// The properties that end with `?` may be missing.
fn object(properties: Value) -> Value {
    let all = properties.as_object().into_iter().flatten();
    let required: Vec<_> =
        all.clone().map(|(name, _)| name).filter(|it| !it.ends_with('?')).collect();
    let properties: Value =
        all.map(|(name, schema)| (name.trim_end_matches('?'), schema.clone())).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

/// What a client sends has no other properties. What the server sends may gain some.
fn closed(properties: Value) -> Value {
    let mut schema = object(properties);
    schema["additionalProperties"] = false.into();
    schema
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

pub(super) fn all() -> Value {
    let (string, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let count = json!({"type": "integer", "minimum": 0});
    let time = json!({"type": ["integer", "null"], "description": "Milliseconds since 1970."});
    let (kind, fate) = (named("Kind"), named("Fate"));
    let label = |most: usize, description: &str| {
        let description = format!("{description} It has at most {most} bytes, and is not blank.");
        json!({"type": "string", "minLength": 1, "maxLength": most, "description": description})
    };
    let envelope = json!({
        "text?": text("It may be blank or left out only beside an attachment."),
        "sender?": text("If it is given, it must be the token's name."),
        "kind?": kind,
        "id?": label(128, "A second message from this token with the same id is a duplicate."),
        "key?": label(256, "Replaces this token's pending message with the same key."),
        "urgent?": flag,
        "ttl?": duration(),
        "question?": flag,
    });
    let mut in_json = envelope.clone();
    for name in ["sender?", "ttl?"] {
        in_json[name]["type"] = json!(["string", "null"]);
    }
    for name in ["id?", "key?"] {
        in_json[name]["type"] = json!(["string", "number", "boolean", "null"]);
    }
    let with = |mut properties: Value, name: &str, items: Value| {
        properties[name] =
            json!({"type": "array", "maxItems": Attachment::MAX_COUNT, "items": items});
        let mut schema = closed(properties);
        schema["anyOf"] = json!([{"required": ["text"]}, {"required": [name]}]);
        schema
    };
    let name = label(256, "The file's name. It is never used as a path.");
    let files = json!({"type": "array", "items": object(json!({
        "name": string, "media_type": string, "size": count, "text?": string, "base64?": string,
    }))});
    let answers = object(json!({"agent": string, "seq": count, "text": string}));
    json!({
        "Kind": {"type": "string", "enum": Kind::ALL},
        "Fate": {"type": "string", "enum": [
            "pending", "in_flight", "delivered", "superseded", "cancelled", "evicted", "expired", "returned",
            "undeliverable",
        ]},
        "Draft": with(in_json, "attachments?", json!({"oneOf": [
            closed(json!({"name": name, "text": string})),
            closed(json!({"name": name, "base64": {"type": "string", "contentEncoding": "base64"}})),
        ]})),
        "Form": with(envelope, "attach?", json!({"type": "string", "format": "binary"})),
        "Edit": closed(json!({"text": string})),
        "Sent": object(json!({
            "outcome": {"enum": ["queued", "duplicate"]},
            "seq": count,
            "agent?": text("For an answer: the mailbox that it went to."),
            "loop_note?": text("Set if the exchange is past max_hops."),
        })),
        "Amended": object(json!({"outcome": {"enum": ["edited", "cancelled"]}, "seq": count, "may_have_been_read?": flag})),
        "Message": object(json!({
            "at": time, "agent": string, "seq": count, "sender": string, "kind": kind,
            "text": {"type": ["string", "null"], "description": "Null once it is no longer kept."},
            "fate": fate, "reason?": text("Why it was evicted."), "read_at": time, "finished_at": time,
            "hops": count, "id?": string, "key?": string, "urgent?": flag, "ttl?": duration(),
            "edited?": flag, "question?": flag, "answers?": answers, "attachments?": files,
        })),
        "Answered": object(json!({
            "outcome": {"const": "answered"},
            "seq": count,
            "answer": object(json!({
                "agent": string, "seq": count, "text": string, "sender": string, "kind": kind,
                "answers": answers, "attachments?": files,
            })),
        })),
        "StillOpen": object(json!({
            "outcome": {"enum": ["timed_out", "asked_back"]},
            "seq": count,
            "asked_back?": {"type": "integer", "description": "A question in this token's own mailbox, to answer first."},
        })),
        "Status": object(json!({
            "agent": string, "live": flag, "state?": {"enum": ["busy", "idle"]},
            "damaged?": text("What is wrong. A damaged mailbox has no figures."),
            "pending?": count, "in_flight?": count, "bytes?": count, "queued?": count, "delivered?": count,
            "refused?": count, "oldest_age_ms?": {"type": ["integer", "null"]}, "last_read?": time,
            "passed_over?": object(json!({"requests": count, "reason": string, "at": time})),
            "closed?": flag, "policy?": {"type": "object"},
        })),
        "Agents": object(json!({
            "agents": {"type": "array", "items": named("Status")},
            "next_after?": text("If there are more: the `after` of the next page."),
        })),
        "Event": object(json!({
            "position": string, "agent": string, "seq": count, "fate": fate, "reason?": string, "sender": string,
            "kind": kind, "at": time, "edited?": flag,
            "after_gap": {"type": "boolean", "description": "Whether earlier events may have been missed."},
        })),
        "Health": object(json!({"status": {"const": "ok"}})),
        "Error": object(json!({"error": object(json!({"code": {"enum": Code::ALL}, "message": string}))})),
    })
}
