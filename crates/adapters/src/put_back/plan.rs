//! The edits that put a conversation's earlier blocks back, and place its new mail.

use drift_guard_core::store::Placement;
use drift_guard_core::{Mailbox, TakeOptions};

use super::cleaned::Cleaned;
use super::layout::Layout;
use super::wire_hook::WireHook;
use crate::json::Json;
use crate::record::Record;
use crate::staged::{Occasion, go_on_without_mail};
use crate::{Boundary, Edit, Outcome, Result, Skip, Staged};

/// Takes mail at `boundary` with `options`, unless those are a reason to skip it.
pub(crate) fn plan(
    record: &Record,
    hook: &dyn WireHook,
    request: Json<'_>,
    boundary: Boundary,
    options: Result<TakeOptions, Skip>,
) -> Result<Staged> {
    let Record { mailbox, conversation, .. } = record;
    let (placements, mut store) = record.read();
    let request = Cleaned::new(hook, mailbox, request, &placements, &[])?;
    let mut layout = Layout::new(hook, request.json(), &placements, &[])?;
    if store.is_ok() && !layout.moved.is_empty() {
        store = mailbox.reanchor_placements(conversation, &layout.moved);
    }
    let mut staged = match (store, options.map(TakeOptions::for_put_back)) {
        (Err(error), _) => go_on_without_mail(mailbox, error)?,
        (Ok(()), Err(skip)) => Staged::nothing(Outcome::Skipped(skip)),
        // A prompt that has had mail is not new.
        (Ok(()), Ok(options)) if layout.ends_with_mail() => {
            Occasion::Step.take(mailbox, &options.at_prompt(false))?
        }
        (Ok(()), Ok(options)) => Occasion::Step.take(mailbox, &options)?,
    };
    if let Some(receipt) = staged.batch.as_ref().map(|batch| batch.receipt()) {
        let blocks = staged.blocks_mut();
        hook.move_blocks(boundary, blocks);
        layout.add(blocks);
        staged.record = layout.placements(record, &receipt, blocks);
    }
    let edits = layout.edits()?;
    drop(layout);
    staged.edits = request.with(edits);
    Ok(staged)
}

/// Only puts earlier blocks back.
pub(crate) fn restore(
    record: &Record,
    hook: &dyn WireHook,
    request: Json<'_>,
) -> Result<Vec<Edit>> {
    let (placements, fresh) = record.read();
    if let Err(error) = fresh {
        drop(go_on_without_mail(&record.mailbox, error)?);
    }
    restore_from(&placements, &record.mailbox, hook, request)
}

/// As [`restore`], with no I/O.
pub(crate) fn restore_from(
    placements: &[Placement],
    mailbox: &Mailbox,
    hook: &dyn WireHook,
    request: Json<'_>,
) -> Result<Vec<Edit>> {
    let request = Cleaned::new(hook, mailbox, request, placements, &[])?;
    let edits = Layout::new(hook, request.json(), placements, &[])?.edits()?;
    Ok(request.with(edits))
}
