//! Removing the look-alikes from the tool output in a request.

use std::cell::LazyCell;

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Mailbox};
use serde_json::Value;

use super::earlier_blocks;
use super::text::{Real, cleaned};
use crate::boundary_hook::Outputs;
use crate::json::{Document, Json};
use crate::put_back::{Layout, WireHook, mix};
use crate::wire::{Dialect, Transcript};
use crate::{BoundaryHook, Edit, Result, edit};

/// The results that follow the model's last turn, each with its pointer.
pub(crate) fn new_results<'a>(dialect: &'a dyn Dialect, request: Json<'a>) -> Result<Outputs<'a>> {
    let transcript = Transcript::new(dialect, request)?;
    let mut outputs = Vec::new();
    for index in transcript.after_last_turn()?..transcript.items.len() {
        outputs.extend(transcript.results_at(index)?);
    }
    Ok(Some(outputs))
}

/// For a transcript that its caller keeps, whose earlier results the model has seen as they are.
/// `fresh` are the blocks that were just taken for it. Returns the edits that it made.
#[inline]
pub(crate) fn from_new_results(
    hook: &(impl BoundaryHook + ?Sized),
    mailbox: &Mailbox,
    transcript: &mut dyn Document,
    fresh: &[Block],
) -> Result<Vec<Edit>> {
    if !mailbox.removes_look_alikes() {
        return Ok(Vec::new());
    }
    let Some(outputs) = hook.new_tool_output(transcript.json())? else {
        let why = format!("the {} adapter cannot edit a tool's output", hook.name());
        mailbox.warn_of_unsearched_output(&why);
        return Ok(Vec::new());
    };
    let latest = LazyCell::new(|| earlier_blocks(mailbox, fresh));
    let (mut edits, mut removed) = (Vec::new(), Vec::new());
    for (pointer, output) in outputs {
        clean(output, &pointer, &Real { latest: &latest, texts: &[] }, &mut edits, &mut removed);
    }
    transcript.apply(&edits)?;
    report(mailbox, &removed);
    Ok(edits)
}

/// For put-back, where each request has all of the output as the tools gave it. Only the look-alikes
/// that follow the model's last turn are reported. The `unrecorded` blocks may stand there too.
pub(crate) fn from_every_result(
    hook: &dyn WireHook,
    mailbox: &Mailbox,
    request: Json<'_>,
    placements: &[Placement],
    unrecorded: &[Block],
) -> Result<Vec<Edit>> {
    if !mailbox.removes_look_alikes() {
        return Ok(Vec::new());
    }
    if hook.keeps_mail_in_results() {
        mailbox.warn_of_unsearched_output("this runtime saves real mail in its tool results, where it cannot be told from a look-alike");
        return Ok(Vec::new());
    }
    let (mut edits, mut reported) = (Vec::new(), Vec::new());
    let transcript = Transcript::new(hook.format().dialect(), request)?;
    let first_new = transcript.after_last_turn()?;
    let latest = LazyCell::new(|| mailbox.last_known_real_blocks());
    let (mut layout, mut results) = (None, 0);
    for index in 0..transcript.items.len() {
        for (pointer, output) in transcript.results_at(index)? {
            results += 1;
            let search = |texts: &[&str]| {
                let (mut edits, mut removed) = (Vec::new(), Vec::new());
                clean(output, &pointer, &Real { latest: &latest, texts }, &mut edits, &mut removed);
                (edits, removed)
            };
            if search(&[]).0.is_empty() {
                continue;
            }
            // A recorded block is real only at its own place: an older result that reads the
            // same must not change when that block is delivered.
            if layout.is_none() {
                layout = Some(Layout::new(hook, request, placements, unrecorded)?);
            }
            let recorded = layout.iter().flat_map(|it| it.blocks_that_may_be_at(index));
            let blocks = recorded.chain(unrecorded.iter().filter(|_| index >= first_new));
            let (more, removed) = search(&Vec::from_iter(blocks.map(|it| it.text.trim_start())));
            edits.extend(more);
            // Not by its index, which changes as mail is put back.
            let print = || mix(results, output.to_value().to_string().as_bytes());
            if index >= first_new && !removed.is_empty() && mailbox.is_new_result(print()) {
                reported.extend(removed);
            }
        }
    }
    report(mailbox, &reported);
    Ok(edits)
}

fn report(mailbox: &Mailbox, removed: &[usize]) {
    mailbox.note_look_alikes(removed);
    if !removed.is_empty() {
        mailbox.flush_soon();
    }
}

/// Adds the edits for every string in `value`, which is at `pointer`.
fn clean(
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
