//! A message as a command that sends one takes it: flags, a text and files.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use drift_guard_core::{Attachment, Message};
use drift_guard_host::attach;

use crate::envelope::Envelope;
use crate::input::Source;
use crate::{Error, Result, output};

#[derive(Debug, clap::Args)]
pub struct Draft {
    #[command(flatten)]
    pub envelope: Envelope,

    /// Attach a text of up to 16 MiB, or an image (- for stdin); may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

impl Draft {
    /// A message with an attachment needs no text, so stdin is then read only if `-` asks for it.
    pub fn message(&self, text: Option<&str>) -> Result<Message> {
        let piped = self.attach.iter().filter(|path| *path == "-").count();
        if piped + usize::from(text == Some("-")) > 1 {
            return Err(Error::Usage("- is given twice, but stdin can be read only once".into()));
        }
        attach::check_count(self.attach.len())?;
        let text = match text {
            None if !self.attach.is_empty() => String::new(),
            None if io::stdin().is_terminal() => {
                return Err(Error::Usage("no message (give its text, or - for stdin)".into()));
            }
            text => read_text(text.unwrap_or("-"))?,
        };
        let files = self.attach.iter().map(|path| read_file(Source::named(path)));
        self.envelope.clone().around(text, files.collect::<Result<_>>()?)
    }
}

/// `text` itself, or for `-` what stdin holds.
pub fn read_text(text: &str) -> Result<String> {
    if text != "-" {
        return Ok(text.into());
    }
    let bytes = Source::Stdin.read()?;
    Ok(Source::Stdin.decode(&bytes)?.trim_end_matches(['\r', '\n']).into())
}

fn read_file(source: Source<'_>) -> Result<Attachment> {
    let file = attach::read(source.to_string().as_ref(), source.open())?;
    file.encoding_note().inspect(|note| output::note(note));
    Ok(file)
}
