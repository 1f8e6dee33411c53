//! A request without its look-alikes, to set against the record.

use std::cell::LazyCell;

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Mailbox};
use serde_json::Value;

use super::layout::Layout;
use super::spots::mix;
use super::wire_hook::WireHook;
use crate::json::Json;
use crate::look_alikes::{Real, clean, report};
use crate::wire::Transcript;
use crate::{Edit, Result, edit};

/// Anchors are made from this, and so are the same whether or not a runtime kept the removal.
pub(crate) struct Cleaned<'a> {
    request: Json<'a>,
    /// Only if something was removed.
    copy: Option<Value>,
    removals: Vec<Edit>,
}

impl<'a> Cleaned<'a> {
    pub fn new(
        hook: &dyn WireHook,
        mailbox: &Mailbox,
        request: Json<'a>,
        placements: &[Placement],
        unrecorded: &[Block],
    ) -> Result<Self> {
        let removals = from_every_result(hook, mailbox, request, placements, unrecorded)?;
        let mut copy = (!removals.is_empty()).then(|| request.to_value().into_owned());
        copy.iter_mut().try_for_each(|copy| edit::apply(&removals, copy))?;
        Ok(Self { request, copy, removals })
    }

    pub fn json(&self) -> Json<'_> {
        self.copy.as_ref().map_or(self.request, Json::from)
    }

    /// The edits for the request as it came: the removals, and then `later`.
    pub fn with(self, later: Vec<Edit>) -> Vec<Edit> {
        self.removals.into_iter().chain(later).collect()
    }
}

/// Each request has all of the output as the tools gave it. Only the look-alikes
/// that follow the model's last turn are reported. The `unrecorded` blocks may stand there too.
fn from_every_result(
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
        let why = "this runtime saves real mail in its tool results, where it cannot be told from a \
                   look-alike";
        mailbox.warn_of_unsearched_output(why);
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
