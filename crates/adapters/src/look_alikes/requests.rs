//! Removing the look-alikes from the tool output in a request.

use std::cell::LazyCell;

use drift_guard_core::{Block, Mailbox, RealBlocks};
use serde_json::Value;

use super::text::{Real, cleaned};
use crate::json::Json;
use crate::{Edit, edit};

/// The edits for `outputs`, which the model has yet to see, and the size of each look-alike.
pub(crate) fn from_outputs(
    mailbox: &Mailbox,
    outputs: Vec<(String, Json<'_>)>,
    fresh: &[Block],
) -> (Vec<Edit>, Vec<usize>) {
    let latest = LazyCell::new(|| earlier_blocks(mailbox, fresh));
    let (mut edits, mut removed) = (Vec::new(), Vec::new());
    for (pointer, output) in outputs {
        clean(output, &pointer, &Real { latest: &latest, texts: &[] }, &mut edits, &mut removed);
    }
    (edits, removed)
}

/// The take has just read them. Its own blocks are in no text yet, so a copy of one is a look-alike.
pub(super) fn earlier_blocks(mailbox: &Mailbox, fresh: &[Block]) -> RealBlocks {
    let mut real = mailbox.last_known_real_blocks();
    fresh.iter().for_each(|block| real.leave_out(block));
    real
}

pub(crate) fn report(mailbox: &Mailbox, removed: &[usize]) {
    mailbox.note_look_alikes(removed);
    if !removed.is_empty() {
        mailbox.flush_soon();
    }
}

/// Adds the edits for every string in `value`, which is at `pointer`.
pub(crate) fn clean(
    value: Json<'_>,
    pointer: &str,
    real: &Real<'_>,
    edits: &mut Vec<Edit>,
    removed: &mut Vec<usize>,
) {
    let set = |pointer: &str, value: Value| Edit::Set { pointer: pointer.to_owned(), value };
    if let Some(text) = value.as_str() {
        edits.extend(cleaned(&text, real, removed).map(|text| set(pointer, text.into())));
    } else if value.members().any(|(key, _)| cleaned(&key, real, &mut Vec::new()).is_some()) {
        // No edit renames a key.
        let text = cleaned(&value.to_value().to_string(), real, removed);
        edits.extend(text.and_then(|it| serde_json::from_str(&it).ok()).map(|it| set(pointer, it)));
    } else {
        for (index, element) in value.elements().enumerate() {
            clean(element, &format!("{pointer}/{index}"), real, edits, removed);
        }
        for (key, member) in value.members() {
            clean(member, &format!("{pointer}/{}", edit::escape(&key)), real, edits, removed);
        }
    }
}
