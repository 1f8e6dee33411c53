//! The answer to a cancel or an edit, for the command and the servers.

use drift_guard_core::{Amended, Error as CoreError, Fate, Seq};
use serde_json::{Value, json};

/// For an [`Amended::Done`] that says so.
pub const MAY_HAVE_BEEN_READ: &str =
    "the old text was in a request that got no answer, so the model may have read it";

/// `done` is the outcome if it was not too late.
pub fn json(done: &str, seq: Seq, amended: Amended) -> Value {
    let mut answer = match amended {
        Amended::TooLate(fate) => json!(fate),
        Amended::Done { may_have_been_read: true, .. } => json!({"may_have_been_read": true}),
        _ => json!({}),
    };
    answer["outcome"] = if amended.is_done() { done } else { "too_late" }.into();
    answer["seq"] = json!(seq);
    answer
}

/// In words, with what to do instead.
pub fn too_late(seq: Seq, fate: Fate) -> String {
    let advice = match fate {
        Fate::InFlight | Fate::Delivered => " (send a correction)",
        _ => "",
    };
    format!("too late: message {seq} is already {fate}{advice}")
}

/// An edit cannot attach anything, so a text that is too long needs other advice than a send's.
pub fn too_long(error: &CoreError) -> Option<String> {
    let CoreError::Refused(refusal) = error else { return None };
    let advice = "shorten it, or cancel the message and send the text as an attachment";
    Some(format!("{} ({advice})", refusal.text_too_long()?))
}
