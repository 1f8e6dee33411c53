//! What an entry says after its text: what it answers, its attachments, and how to answer it.
//!
//! A note starts with two spaces. Every line of a sender's own starts with four.

use std::fmt::{self, Write};

use super::escape::{write_body, write_quoted};
use crate::store::Reach;
use crate::words::{Bytes, shell_word};
use crate::{Attachment, Message, Seq};

pub(super) fn write(message: &Message, out: &mut dyn Write) -> fmt::Result {
    if let Some(question) = message.answers() {
        write!(out, "\n  [answers your message {} to ", question.seq)?;
        write_quoted(&question.agent, out)?;
        if !question.text.is_empty() {
            out.write_str(": ")?;
            write_quoted(&question.text, out)?;
        }
        out.write_str("]")?;
    }
    message.attachments().iter().try_for_each(|it| attachment(it, message, out))?;
    if message.is_question() {
        out.write_str("\n  [its sender waits for an answer")?;
        advise(": use the reply tool", "reply", " 'YOUR ANSWER'", address(message), out)?;
    }
    Ok(())
}

fn attachment(it: &Attachment, message: &Message, out: &mut dyn Write) -> fmt::Result {
    out.write_str(if it.is_image() { "\n  [attached image " } else { "\n  [attached file " })?;
    write_quoted(it.name(), out)?;
    write!(out, ", {}", Bytes(it.size()))?;
    let Some(excerpt) = it.excerpt() else {
        return advise(
            "; if you cannot see it, use the show tool",
            "show",
            " --save DIR",
            address(message),
            out,
        );
    };
    match excerpt.left_out {
        0 => out.write_str("]")?,
        _ => advise("; to read all of it, use the show tool", "show", "", address(message), out)?,
    }
    lines(&excerpt.start, out)?;
    if excerpt.left_out > 0 {
        write!(out, "\n  [{} left out]", Bytes(excerpt.left_out))?;
    }
    lines(&excerpt.end, out)
}

fn lines(text: &str, out: &mut dyn Write) -> fmt::Result {
    if text.is_empty() {
        return Ok(());
    }
    out.write_str("\n    ")?;
    write_body(text.strip_suffix('\n').unwrap_or(text), out)
}

/// A message's mailbox, its number, and how a command gets there.
type Address<'a> = (&'a str, Seq, &'a Reach);

fn address(message: &Message) -> Option<Address<'_>> {
    message.address().map(|(agent, seq)| (agent, seq, message.reach()))
}

/// Whether `text` stands in a note unchanged, whatever the wording: it starts no line and no tag.
pub(crate) fn is_written_as_it_is(text: &str) -> bool {
    let mut written = String::new();
    !text.contains(['<', '\n']) && write_body(text, &mut written).is_ok() && written == text
}

/// Ends a note with the tool that acts on a message, if it has an address, and with the command, if
/// one works.
pub(super) fn advise(
    tool: &str,
    verb: &str,
    rest: &str,
    address: Option<Address<'_>>,
    out: &mut dyn Write,
) -> fmt::Result {
    let Some((agent, seq, reach)) = address else { return out.write_str("]") };
    write!(out, "{tool} with seq {seq}")?;
    match reach {
        Reach::Nowhere => return out.write_str("]"),
        Reach::Plain => write!(out, ", or run: drift-guard {verb}")?,
        Reach::Flag(flag) => write!(out, ", or run: drift-guard {flag} {verb}")?,
    }
    // After `--` there can be no flag.
    let (before, after) = if rest.starts_with(" --") { (rest, "") } else { ("", rest) };
    write!(out, "{before}{} ", if agent.starts_with('-') { " --" } else { "" })?;
    write_body(&shell_word(agent), out)?;
    write!(out, " {seq}{after}]")
}
