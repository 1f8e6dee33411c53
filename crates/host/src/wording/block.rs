//! The standard block, with `--store` in the commands that it gives the model.

use std::fmt::{self, Write};

use drift_guard_core::render::{Frame, Renderer, Standard};
use drift_guard_core::{Message, Site};

/// The heading with a tag, and the longest notices.
const FRAME_BYTES: usize = 192;
/// Where the real flag has no room. The command fails until it is filled in.
const PLACEHOLDER: &str = "--store=://STORE";

/// The wording, for a mailbox with that budget.
#[derive(Debug)]
pub struct WithStore {
    /// As [`store_flag`](super::advice::store_flag) gives it.
    pub flag: String,
    /// The policy's.
    pub boundary_bytes: usize,
}

impl Renderer for WithStore {
    fn open(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        Standard.open(frame, out)
    }

    fn entry(&self, site: Site, message: &Message, out: &mut dyn Write) -> fmt::Result {
        let Some((_, seq)) = message.address() else { return Standard.entry(site, message, out) };
        let mut entry = String::new();
        Standard.entry(site, message, &mut entry)?;
        let advice = format!(" tool with seq {seq}, or run: drift-guard ");
        // The sender's size check knew of no flag, so it must not make the message too large.
        let room = self.boundary_bytes.saturating_sub(FRAME_BYTES).max(entry.len());
        let is_plain =
            !self.flag.contains(|c: char| c.is_control() || "<\u{2028}\u{2029}".contains(c));
        let fitted = [true, false]
            .into_iter()
            .map(|names_tool| with_flag(&entry, &advice, &self.flag, names_tool))
            .find(|fitted| is_plain && fitted.len() <= room);
        out.write_str(&fitted.unwrap_or_else(|| with_flag(&entry, &advice, PLACEHOLDER, false)))
    }

    fn writes_notes(&self) -> bool {
        true
    }

    fn allows_bare_words(&self) -> bool {
        true
    }

    fn close(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        Standard.close(frame, out)
    }
}

/// Only a note starts with two spaces and a bracket, and its advice is at its end.
fn with_flag(entry: &str, advice: &str, flag: &str, names_tool: bool) -> String {
    let lines = entry.split('\n').map(|line| {
        let is_note = line.starts_with("  [attached ") || line.starts_with("  [its sender ");
        let Some((start, arguments)) = line.rsplit_once(advice).filter(|_| is_note) else {
            return line.to_owned();
        };
        match start.rsplit_once("use the ").filter(|_| !names_tool) {
            Some((start, _)) => format!("{start}run: drift-guard {flag} {arguments}"),
            None => format!("{start}{advice}{flag} {arguments}"),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}
