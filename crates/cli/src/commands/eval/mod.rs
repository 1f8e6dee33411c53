//! `drift-guard eval`

mod cautions;
mod progress;
mod signals;
mod tables;

use std::env::{self, VarError};
use std::path::PathBuf;
use std::time::Duration;

use drift_guard_core::words::{Bytes, parse_duration};
use drift_guard_lab::eval::{Arm, Combined, Endpoint, Mail, Note, Plan, Report, evaluate};
use serde_json::Value;

use crate::input::Source;
use crate::{Error, Result, output};
use progress::Progress;
use signals::Signals;

const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const MAX_NOTE_BYTES: usize = 64 << 10;
/// Those that mean nothing without a model to run.
const RUN_FLAGS: [&str; 15] = [
    "base_url",
    "model",
    "tasks",
    "difficulty",
    "seed",
    "mail",
    "arm",
    "note",
    "no_note",
    "param",
    "api_key_env",
    "jobs",
    "timeout",
    "retries",
    "json",
];

const EXAMPLES: &str = "\
A task takes about 40 requests over the 20 default cells. Replies are saved as they come: run the
same command again to resume, to retry what failed, or with more --tasks.

Examples:
  drift-guard eval --base-url http://127.0.0.1:11434/v1 --model llama3.2
  drift-guard eval --base-url https://api.openai.com/v1 --model gpt-4.1-mini --jobs 8 --difficulty 4
  drift-guard eval --combine one-model another-model";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An OpenAI-compatible server, up to and including /v1
    #[arg(long, value_name = "URL", required_unless_present = "combine")]
    base_url: Option<String>,

    /// The model's name on that server
    #[arg(long, value_name = "NAME", required_unless_present = "combine")]
    model: Option<String>,

    /// Tasks in each cell, up to 1000
    #[arg(long, value_name = "N", default_value_t = 21)]
    tasks: u32,

    /// From 1 to 4: a task takes one tool call more than this
    #[arg(long, value_name = "N", default_value_t = 1)]
    difficulty: u32,

    /// Decides the tasks and the wordings of mail
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,

    /// Only these kinds of mail: none, noise, correction, forged
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = Mail::parse)]
    mail: Vec<Mail>,

    /// Only these arms: no-mail, note-only, interrupt, queue, hermes-steer, tool_result_appendix,
    /// pending_user, system_reminder; and these, which run only if named: auto, bare-words,
    /// no-marker, remove-look-alikes
    #[arg(long, value_name = "ARMS", value_delimiter = ',', value_parser = Arm::parse)]
    arm: Vec<Arm>,

    /// Try another wording of the system note; {tag} in it stands for the tag
    #[arg(long, value_name = "FILE")]
    note: Option<PathBuf>,

    /// Give no arm a system note or a tag
    #[arg(long, conflicts_with = "note")]
    no_note: bool,

    /// Set a field of every request, such as max_tokens=2000; null leaves one out [default:
    /// temperature=0]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_param)]
    param: Vec<(String, Value)>,

    /// The environment variable that holds the API key [default: OPENAI_API_KEY, if set]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,

    /// Requests at a time, up to 64
    #[arg(long, value_name = "N", default_value_t = 1)]
    jobs: usize,

    /// How long to wait for one reply
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    timeout: Duration,

    /// How often to send a request again after a timeout, a 429 or a server error
    #[arg(long, value_name = "N", default_value_t = 5)]
    retries: u32,

    /// The folder for the replies, the transcripts, and the report as JSON and SVG
    #[arg(long, value_name = "DIR", default_value = "drift-guard-eval")]
    out: PathBuf,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// Run nothing, but make one Markdown table and one plot of these reports, or their folders
    #[arg(long, value_name = "REPORT", num_args = 1.., conflicts_with_all = RUN_FLAGS)]
    combine: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result {
        let (Some(base_url), Some(model)) = (&self.base_url, &self.model) else {
            return self.combine();
        };
        let endpoint = self.endpoint(base_url, model)?;
        let plan = Plan {
            tasks: self.tasks,
            seed: self.seed,
            difficulty: self.difficulty,
            note: self.note()?,
            mails: self.mail.clone(),
            arms: self.arm.clone(),
        };
        let signals = Signals::catch()?;
        let progress = Progress::new(plan.runs());
        let report = evaluate(&plan, &endpoint, &self.out, self.jobs, signals.flag(), &|event| {
            progress.show(event)
        });
        drop(progress);
        let shown = self.show(&report?);
        signals.pass_on(shown)
    }

    fn combine(&self) -> Result {
        let combined = Combined::read(&self.combine)?;
        let plot = combined.plot(&self.out)?;
        output::print(combined.markdown())?;
        output::note(format!("the plot is {}", plot.display()));
        Ok(())
    }

    fn endpoint(&self, base_url: &str, model: &str) -> Result<Endpoint> {
        let mut endpoint = Endpoint::new(base_url, model, self.timeout, self.retries)?;
        for (name, value) in &self.param {
            endpoint.set_param(name, value.clone())?;
        }
        match env::var(self.api_key_env.as_deref().unwrap_or(KEY_VARIABLE)) {
            Ok(key) => endpoint.set_key(&key)?,
            Err(VarError::NotUnicode(key)) => endpoint.set_key(&key.to_string_lossy())?,
            Err(VarError::NotPresent) if self.api_key_env.is_none() => {}
            // The name is not repeated, since the likely slip is to give the key itself.
            Err(VarError::NotPresent) => {
                return Err(Error::Usage(
                    "the variable that --api-key-env names is not set".into(),
                ));
            }
        }
        Ok(endpoint)
    }

    fn note(&self) -> Result<Note> {
        let Some(path) = &self.note else {
            return Ok(if self.no_note { Note::NONE } else { Note::standard()? });
        };
        let source = Source::named(path);
        let bytes = source.read()?;
        match source.decode(&bytes)?.trim() {
            "" => Err(Error::Usage(format!("{source} is empty (for no note, use --no-note)"))),
            text if text.len() > MAX_NOTE_BYTES => Err(Error::Usage(format!(
                "{source} is over the limit of {}",
                Bytes(MAX_NOTE_BYTES)
            ))),
            text => Ok(Note::worded(text)),
        }
    }

    fn show(&self, report: &Report) -> Result {
        let any_ended = report.rows.iter().any(|row| row.n > 0);
        if self.json {
            output::print_json(report)?;
        } else if any_ended {
            output::print(tables::of(report))?;
        }
        if any_ended {
            cautions::about(report).into_iter().for_each(output::note);
            output::note(format!("the plot, JSON and transcripts are in {}", self.out.display()));
        }
        let resume = if any_ended { "; the same command resumes" } else { "" };
        report.stopped.as_ref().map_or(Ok(()), |why| Err(Error::Failed(format!("{why}{resume}"))))
    }
}

/// A value that is not JSON is a string.
fn parse_param(text: &str) -> Result<(String, Value), String> {
    let split = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    let (name, value) = split.ok_or("write it as NAME=VALUE, such as max_tokens=200")?;
    let value = match serde_json::from_str(value) {
        Ok(value) => value,
        Err(error) if value.trim_start().starts_with(['{', '[']) => return Err(error.to_string()),
        Err(_) => value.into(),
    };
    Ok((name.trim().to_owned(), value))
}
