//! `drift-guard inject`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use drift_guard_adapters::wire::{self, Format};
use drift_guard_adapters::{Error as AdapterError, Outcome};
use drift_guard_core::TakeOptions;
use drift_guard_host::wording::text;

use crate::globals::Globals;
use crate::input::Source;
use crate::policy_flags::PolicyFlags;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
With no mail, the output is the input, byte for byte. Mail counts as delivered once the output is
written, so keep the output as your transcript. --site holds for this request alone; any other
policy flag replaces the mailbox's stored policy.

Examples:
  drift-guard inject coder request.json > request-with-mail.json
  build-request | drift-guard inject coder --site pending_user | call-model";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Whose mail to take
    agent: String,

    /// The request, or its list of messages, as JSON; - for stdin
    #[arg(default_value = "-")]
    file: PathBuf,

    /// openai-chat, openai-responses, anthropic, gemini, gemini-interactions, bedrock-converse or
    /// ai-sdk [default: told from the request]
    #[arg(long)]
    format: Option<Format>,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Args {
    pub fn run(mut self, globals: &Globals) -> Result {
        let mut options = TakeOptions::new();
        // As a policy, it would reset every other stored setting to its default.
        if let Some(site) = self.policy.0.remove("site") {
            options = options.site(site.parse()?);
        }
        let mailboxes = globals.mailboxes()?;
        let mailbox = mailboxes.open(&self.agent, &self.policy.0)?;
        let source = Source::named(&self.file);
        let input = source.read()?;
        let request = source.decode(&input)?;

        // The agent can go on without its mail.
        let without_mail = |error: Error| {
            print(&request, &input)?;
            Err(error.reword(|cause| format!("{cause}; the request is unchanged")))
        };
        let (with_mail, staged) = match wire::inject(&mailbox, &request, self.format, options) {
            Ok(injected) => injected,
            Err(AdapterError::Mailbox(error)) => return without_mail(error.into()),
            Err(error) => return Err(Error::Usage(format!("{source}: {error}"))),
        };
        if !staged.outcome().is_placed() {
            if let Outcome::Skipped(_) = staged.outcome() {
                output::note(staged.outcome());
            }
            // Look-alikes are removed also when there is no mail.
            if staged.edits().is_empty() {
                return print(&request, &input);
            }
        }
        print(&with_mail, with_mail.as_bytes())
            .map_err(|error| error.reword(|cause| format!("{cause}; the mail stays queued")))?;
        staged.commit().map(drop).map_err(|cause| {
            Error::Failed(format!(
                "{cause}; the mail is in the output, and is pending again when its lease ends"
            ))
        })
    }
}

/// Writes `bytes`, or to a terminal the same `json` with nothing that it could act on.
fn print(json: &str, bytes: &[u8]) -> Result {
    if io::stdout().is_terminal() {
        output::print(text::inert_json(json))
    } else {
        output::print(bytes)
    }
}
