//! The scenario file.

use std::num::NonZeroUsize;

use drift_guard_core::words::{Scalar, Span, parse_bytes, quote, same_word};
use drift_guard_core::{Kind, Message};
use serde::Deserialize;
use toml::Spanned;

use super::builder::{Builder, checked_text};
use super::script::{Arrival, Scenario};
use crate::{Error, Result};

/// Stands for the number of the copy, in a repeated message.
const COPY_NUMBER: &str = "{n}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<String>,
    #[serde(default)]
    about: String,
    step_duration: Option<Spanned<Span>>,
    #[serde(default)]
    step: Vec<Spanned<StepTable>>,
    #[serde(default)]
    message: Vec<Spanned<MessageTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepTable {
    tools: Option<Count>,
    result_bytes: Option<Scalar>,
    repeat: Option<Count>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MessageTable {
    step: Count,
    during: Option<String>,
    tool: Option<Count>,
    repeat: Option<Count>,
    text: String,
    sender: String,
    #[serde(default)]
    kind: Kind,
    id: Option<Scalar>,
    key: Option<Scalar>,
    #[serde(default)]
    urgent: bool,
    ttl: Option<Span>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Scalar")]
struct Count(NonZeroUsize);

impl TryFrom<Scalar> for Count {
    type Error = String;

    fn try_from(Scalar(text): Scalar) -> Result<Self, String> {
        let not_a_count = |_| format!("{} is not a whole number from 1 up", quote(&text));
        text.trim().parse().map(Self).map_err(not_a_count)
    }
}

fn or_one(count: Option<Count>) -> usize {
    count.map_or(1, |count| count.0.get())
}

impl Scenario {
    /// Reads a scenario file. `name` is used if the file gives none.
    pub fn from_toml(name: &str, text: &str) -> Result<Self> {
        let text = checked_text(text)?;
        let at = |offset: usize, problem: String| {
            let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            Error::at(line, problem)
        };
        let file: File = toml::from_str(text).map_err(|error| {
            at(error.span().map_or(0, |span| span.start), error.message().to_owned())
        })?;

        let (offset, step_duration) = match &file.step_duration {
            Some(given) => (given.span().start, given.get_ref().0),
            None => (0, Self::DEFAULT_STEP_DURATION),
        };
        let name = file.name.unwrap_or_else(|| name.to_owned());
        let mut builder =
            Builder::new(name, file.about, step_duration).map_err(|problem| at(offset, problem))?;
        for table in &file.step {
            table.get_ref().add_to(&mut builder).map_err(|why| at(table.span().start, why))?;
        }
        for table in &file.message {
            table.get_ref().add_to(&mut builder).map_err(|why| at(table.span().start, why))?;
        }
        if file.message.is_empty() {
            return Err(Error::input("there is no [[message]], so there is nothing to compare"));
        }
        Ok(builder.finish())
    }
}

impl StepTable {
    fn add_to(&self, builder: &mut Builder) -> Result<(), String> {
        let result_bytes = self.result_bytes.as_ref().map_or(Ok(0), |size| parse_bytes(&size.0))?;
        (0..or_one(self.repeat))
            .try_for_each(|_| builder.add_step(or_one(self.tools), result_bytes))
    }
}

impl MessageTable {
    fn add_to(&self, builder: &mut Builder) -> Result<(), String> {
        let (step, tool) = (self.step.0.get(), self.running_tool(&builder.scenario)?);
        let message = self.message();
        message.validate().map_err(|error| error.to_string())?;
        let arrival = Arrival { step, tool, at: builder.scenario.start_of(step, tool), message };
        (1..=or_one(self.repeat)).try_for_each(|copy| {
            builder.add_arrival(&arrival, &self.text.replace(COPY_NUMBER, &copy.to_string()))
        })
    }

    /// The tool during which it arrives, checked against the steps.
    fn running_tool(&self, scenario: &Scenario) -> Result<Option<usize>, String> {
        let (step, answer) = (self.step.0.get(), scenario.steps.len() + 1);
        if step > answer {
            return Err(format!(
                "there is no step {step}: the model answers in step {answer} (add a [[step]])"
            ));
        }
        let tools = scenario.steps.get(step - 1).map_or(0, |step| step.results.len());
        let during_model = match self.during.as_deref() {
            None => step == answer && self.tool.is_none(),
            Some(word) if same_word(word, "model") => true,
            Some(word) if same_word(word, "tool") => false,
            Some(word) => {
                return Err(format!("during is {}; expected \"tool\" or \"model\"", quote(word)));
            }
        };
        match or_one(self.tool) {
            _ if during_model && self.tool.is_none() => Ok(None),
            _ if during_model => Err("tool is set, but during is \"model\" (drop one)".to_owned()),
            tool if tool <= tools => Ok(Some(tool)),
            tool => Err(format!("there is no tool {tool}: step {step} calls {tools}")),
        }
    }

    fn message(&self) -> Message {
        let mut message =
            Message::new(&self.sender, &self.text).with_kind(self.kind).with_urgent(self.urgent);
        if let Some(Scalar(id)) = &self.id {
            message = message.with_id(id);
        }
        if let Some(Scalar(key)) = &self.key {
            message = message.with_key(key);
        }
        if let Some(Span(ttl)) = self.ttl {
            message = message.with_ttl(ttl);
        }
        message
    }
}
