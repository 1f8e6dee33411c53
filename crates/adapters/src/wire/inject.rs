//! Placing mail in a request that is held as text.

use drift_guard_core::{Mailbox, TakeOptions};

use super::detect::detect;
use super::format::Format;
use crate::json::{Document, Text};
use crate::staged::Occasion;
use crate::{Error, Outcome, Result, Staged, boundary_hook};

/// A request as text in, the same with mail out. Every other byte stays as it is.
///
/// With no `format`, it is [detected](Format::detect). Write the text, then commit. Here a store
/// that is down is an error, not an [`Outcome`].
///
/// ```
/// use drift_guard_adapters::wire::inject;
/// use drift_guard_core::{Mailbox, Message, TakeOptions};
///
/// let mailbox = Mailbox::default();
/// mailbox.send(Message::new("pm", "be brief"))?;
///
/// let request = r#"{"seed": 1e3, "input": "hi"}"#;
/// let (text, staged) = inject(&mailbox, request, None, TakeOptions::new())?;
/// assert_eq!(
///     text,
///     r#"{"seed": 1e3, "input": "hi\n[drift-guard site=pending_user]\n- from pm: be brief"}"#,
/// );
/// staged.commit()?;
/// # Ok::<(), drift_guard_adapters::Error>(())
/// ```
pub fn inject(
    mailbox: &Mailbox,
    request: &str,
    format: Option<Format>,
    options: TakeOptions,
) -> Result<(String, Staged)> {
    let mut request = Text::parse(request)?;
    let format = format.map_or_else(|| detect(request.json()), Ok)?;
    let staged = stage(format, mailbox, &mut request, options)?;
    if let Outcome::StoreDown(error) = staged.outcome {
        return Err(Error::Mailbox(error.into()));
    }
    Ok((request.into_string(), staged))
}

/// [`BoundaryHook::stage`](crate::BoundaryHook::stage), for a request that is held as text.
pub fn stage(
    format: Format,
    mailbox: &Mailbox,
    request: &mut Text<'_>,
    options: TakeOptions,
) -> Result<Staged> {
    boundary_hook::stage(&format, Occasion::Step, mailbox, request, options)
}
