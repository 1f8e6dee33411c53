//! Fitting an entry's notes to the agent that reads them: the command that works in its shell, and
//! the paths of its attachments.

use std::fmt::{self, Write};

use drift_guard_core::render::{Frame, Renderer};
use drift_guard_core::{Message, Seq, Site};

use super::files::Files;
use super::protocol::CAP;
use super::wording::{HookWording, entry_within};

const PLAIN_COMMAND: &str = "drift-guard";
/// The heading with a tag, and the longest notices.
const FRAME_BYTES: usize = 192;

/// [`HookWording`] for one run of a hook.
#[derive(Debug)]
pub(super) struct Notes {
    /// What stands for `drift-guard` in a command.
    pub command: Option<String>,
    pub files: Option<Files>,
    pub boundary_bytes: usize,
}

impl Renderer for Notes {
    fn open(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        HookWording.open(frame, out)
    }

    fn entry(&self, site: Site, message: &Message, out: &mut dyn Write) -> fmt::Result {
        let room = self.boundary_bytes.min(CAP).saturating_sub(FRAME_BYTES);
        let entry = entry_within(site, message, room)?;
        let Some((_, seq)) = message.address() else { return out.write_str(&entry) };
        let command = self.command.as_deref().filter(|it| is_plain_text(it));
        let command = command.unwrap_or(PLAIN_COMMAND);
        // The sender's size check knew of no command or path, so neither may make it too large.
        let fitted = [self.paths(message, seq), Vec::new()]
            .into_iter()
            .map(|paths| self.fit(&entry, seq, command, paths))
            .find(|fitted| fitted.len() <= room || can_shrink(&entry));
        out.write_str(&fitted.unwrap_or_else(|| self.fit(&entry, seq, PLAIN_COMMAND, Vec::new())))
    }

    fn writes_notes(&self) -> bool {
        true
    }

    fn close(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        let mut notices = String::new();
        HookWording.close(frame, &mut notices)?;
        // Only the notice of a message that was too large has a command.
        let advice = notices.rsplit_once(&format!(", or run: {PLAIN_COMMAND} "));
        match advice.zip(self.command.as_deref().filter(|it| is_plain_text(it))) {
            Some(((start, arguments), command)) if start.contains("; to read it, use the ") => {
                write!(out, "{start}, or run: {command} {arguments}")
            }
            _ => out.write_str(&notices),
        }
    }
}

impl Notes {
    fn paths(&self, message: &Message, seq: Seq) -> Vec<String> {
        let path = |(index, file)| {
            let path = self.files.as_ref()?.path(seq, index, file);
            path.into_os_string().into_string().ok().filter(|it| is_plain_text(it))
        };
        message
            .attachments()
            .iter()
            .enumerate()
            .map(path)
            .collect::<Option<_>>()
            .unwrap_or_default()
    }

    /// Only a note starts with two spaces and a bracket, and its advice is at its end.
    fn fit(&self, entry: &str, seq: Seq, command: &str, paths: Vec<String>) -> String {
        let after_tool = format!(" tool with seq {seq}, or run: {PLAIN_COMMAND} ");
        let mut paths = paths.into_iter();
        let lines = entry.split('\n').map(|line| {
            let is_attachment = line.starts_with("  [attached ");
            let path = is_attachment.then(|| paths.next()).flatten();
            let is_note = is_attachment || line.starts_with("  [its sender ");
            let Some((start, arguments)) = line.rsplit_once(&after_tool).filter(|_| is_note) else {
                return line.to_owned();
            };
            let note = format!("{start} tool with seq {seq}, or run: {command} {arguments}");
            match path {
                Some(path) => format!("{note}\n  [or open {path}]"),
                None => note,
            }
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// Whether the mailbox can make room by leaving out more of a long text. It cuts the longest first,
/// and to cut one that is whole would add a note.
fn can_shrink(entry: &str) -> bool {
    let (mut longest_cut, mut longest_whole) = (0, 0);
    for file in entry.split("\n  [attached file ").skip(1) {
        let lines = || file.split('\n').skip(1);
        let is_cut = lines().any(|line| line.starts_with("  [") && line.ends_with(" left out]"));
        let shown = lines().filter_map(|line| line.strip_prefix("    ")).map(str::len).sum();
        let longest = if is_cut { &mut longest_cut } else { &mut longest_whole };
        *longest = usize::max(*longest, shown);
    }
    longest_cut > 2 * longest_whole
}

/// Whether it can stand in a note as it is: it starts no line, and opens no tag.
fn is_plain_text(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || matches!(c, '<' | '>' | '\u{2028}' | '\u{2029}'))
}
