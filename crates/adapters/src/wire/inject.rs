//! Placing mail in a request that is held as text.

use drift_guard_core::{Mailbox, TakeOptions};

use super::format::Format;
use crate::{BoundaryHook, Error, Outcome, Result, Staged, json_text};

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
    let mut transcript = json_text::parse(request)?;
    let format = format.map_or_else(|| Format::detect(&transcript), Ok)?;
    let staged = format.stage(mailbox, &mut transcript, options)?;
    if let Outcome::StoreDown(error) = staged.outcome {
        return Err(Error::Mailbox(error.into()));
    }
    Ok((json_text::splice(request, staged.edits())?, staged))
}
