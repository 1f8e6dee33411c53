//! `drift-guard show`

mod save;

use std::path::{Path, PathBuf};

use drift_guard_core::words::Bytes;
use drift_guard_core::{Attachment, Fate, Logged, Message, Seq};
use drift_guard_host::wording::look_alike::quote_look_alikes;
use drift_guard_host::wording::{advice, text, when};
use serde_json::json;

use crate::globals::Globals;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
It takes no mail. An attached text is shown without its colour codes, and a line that could pass for
a heading has `> ` before it; --save and --json give the bytes that were sent.

Examples:
  drift-guard show coder 3
  drift-guard show coder 3 | grep -n FAILED
  drift-guard show coder 3 --save downloads";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Whose mailbox has the message
    agent: String,

    /// Its number there
    seq: u64,

    /// Write the attachments to new files in this directory, and print only their paths
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let mailbox = globals.mailboxes()?.get(&self.agent)?;
        let logged = mailbox.known(Seq(self.seq))?.0;
        let files = mailbox.attachments(logged.seq)?;
        let listed = logged.message.as_ref().map_or(&[][..], Message::attachments);
        if files.len() < listed.len() {
            let problem = "its attachments made room for newer ones (raise attachment_bytes)";
            if self.save.is_some() {
                return Err(Error::Failed(problem.into()));
            }
            output::note(problem);
        }
        if let Some(directory) = &self.save {
            return self.save(directory, &files);
        }
        let files = if files.is_empty() { listed } else { &files };
        if self.json {
            let mut fields = json!(logged);
            fields["attachments"] = json!(files);
            return output::print_json(&fields);
        }
        match logged.fate {
            _ if logged.message.is_some() => {}
            Fate::Cancelled => output::note("its text was erased when it was cancelled"),
            _ => output::note("its text is no longer kept (raise log_bytes)"),
        }
        let mut shown = heading(&logged);
        if let Some(text) = logged.text().filter(|text| !text.is_empty()) {
            shown.extend(["\n", &quote_look_alikes(&text::inert_lines(text))]);
        }
        shown.extend(files.iter().map(|file| self.attachment(file)));
        output::print(shown)
    }

    fn save(&self, directory: &Path, files: &[Attachment]) -> Result {
        if files.is_empty() {
            return Err(Error::Failed(format!("message {} has no attachments to save", self.seq)));
        }
        let paths = files.iter().map(|file| Ok(save::save(directory, file)?.display().to_string()));
        let paths = paths.collect::<Result<Vec<_>>>()?;
        if self.json {
            return output::print_json(&json!({"saved": paths}));
        }
        output::print(paths.iter().map(|path| text::inert(path) + "\n").collect::<String>())
    }

    fn attachment(&self, file: &Attachment) -> String {
        let kind = if file.is_image() { "image" } else { "file" };
        let title = format!("attached {kind} {:?}, {}", file.name(), Bytes(file.size()));
        let (title, body) = match (file.text(), file.content()) {
            (Some(body), _) => (title + ":", quote_look_alikes(&text::inert_lines(&body))),
            (None, None) => (title + ", is no longer kept", String::new()),
            (None, Some(_)) => {
                let save = text::command("show --save DIR", &self.agent, &format!(" {}", self.seq));
                (title + &advice::with_store(&format!(" (get it with `{save}`)")), String::new())
            }
        };
        format!("\n{}{body}", text::inert_lines(&title))
    }
}

fn heading(it: &Logged) -> String {
    let noun = if it.is_question { "question" } else { "message" };
    let mut lines =
        vec![format!("{noun} {} to {:?}, from {:?} ({})", it.seq, it.agent, it.sender, it.kind)];
    let edited = if it.was_edited { ", and edited since" } else { "" };
    lines.extend(it.at.map(|at| format!("  sent:    {}{edited}", when::show(at))));
    let finished = it.finished_at.map(|at| format!(", {}", when::show(at)));
    lines.push(format!("  fate:    {}{}", it.fate, finished.unwrap_or_default()));
    let question = it.message.as_ref().and_then(Message::answers);
    lines.extend(
        question
            .map(|it| format!("  answers: message {} to {:?}: {:?}", it.seq, it.agent, it.text)),
    );
    text::inert_lines(&lines.join("\n"))
}
