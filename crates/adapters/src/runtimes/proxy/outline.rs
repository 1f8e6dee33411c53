//! The few facts about a request that show whose it is.

use std::borrow::Cow;

use crate::json::Json;
use crate::put_back::mix;
use crate::wire::{Format, Item, Transcript, each_text};
use crate::{Boundary, Result};

/// What a request ends with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Results,
    Prompt,
    /// The model's own turn, or half of a tool batch.
    NoBoundary,
}

/// A request, as far as the choice of the main conversation goes. Its digests are stored.
pub struct Outline<'a> {
    root: Json<'a>,
    transcript: Transcript<'a>,
    pub(super) ending: Ending,
    /// A digest of the set of its tools' names, if it has any.
    pub(super) tools: Option<u64>,
}

impl<'a> Outline<'a> {
    /// Fails if the request's last messages are not of that format.
    pub fn of(format: Format, root: Json<'a>) -> Result<Self> {
        let transcript = Transcript::new(format.dialect(), root)?;
        let ending = match (transcript.boundary()?, transcript.last()?) {
            (Boundary::Skip(_) | Boundary::End, _) => Ending::NoBoundary,
            (_, Some((last, Item::Results(_)))) if !has_prompt(transcript.items.get(last)) => {
                Ending::Results
            }
            _ => Ending::Prompt,
        };
        let mut names = Vec::new();
        add_names(root, &mut names);
        if format == Format::OpenAiResponses {
            let lists = transcript.items.iter().filter(|it| it.1.get("type") == "additional_tools");
            lists.for_each(|(_, list)| add_names(list, &mut names));
        }
        names.sort_unstable();
        names.dedup();
        let tools = names.iter().map(|name| mix(0, name.as_bytes())).reduce(u64::wrapping_add);
        Ok(Self { root, transcript, ending, tools })
    }

    /// Whether it offers the model any tool.
    pub fn has_tools(&self) -> bool {
        self.tools.is_some()
    }

    /// Whether it ends with a user's message.
    pub fn ends_with_prompt(&self) -> bool {
        self.ending == Ending::Prompt
    }

    /// A digest of its first instructions, if it has any.
    pub(super) fn system_prompt(&self) -> Option<u64> {
        let keys = ["system", "instructions", "systemInstruction", "system_instruction"];
        let apart = keys.into_iter().find_map(|key| text_digest(self.root.get(key)));
        apart.or_else(|| {
            let is_first = self.transcript.items.len() > 0
                && matches!(self.transcript.read(0), Ok(Item::System));
            is_first.then(|| text_digest(self.transcript.items.get(0)))?
        })
    }

    pub(super) fn has_model_turn(&self) -> bool {
        self.indexes().any(|index| matches!(self.transcript.read(index), Ok(Item::Model(_))))
    }

    /// A digest that the next request of its conversation will [`contain`](Self::contains): of the
    /// model's last turn and the prompt before it, since clients rewrite results. With no such turn,
    /// it is of the last prompt and the instructions, since a subagent may be given the very same prompt.
    pub(super) fn landmark(&self) -> Option<u64> {
        let turn = self.indexes().find_map(|index| Some((index, self.turn_digest(index)?)));
        let end = turn.map_or(usize::MAX, |(index, _)| index);
        let prompt =
            self.indexes().filter(|index| *index < end).find_map(|it| self.prompt_digest(it));
        Some(both(prompt?, turn.map(|(_, digest)| digest).or_else(|| self.system_prompt())))
    }

    pub(super) fn contains(&self, landmark: u64) -> bool {
        let (system, mut prompt) = (self.system_prompt(), None);
        self.indexes().rev().any(|index| match self.prompt_digest(index) {
            Some(new) => both(*prompt.insert(new), system) == landmark,
            None => prompt
                .zip(self.turn_digest(index))
                .is_some_and(|it| both(it.0, Some(it.1)) == landmark),
        })
    }

    /// From the last to the first.
    fn indexes(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.transcript.items.len()).rev()
    }

    fn turn_digest(&self, index: usize) -> Option<u64> {
        let Ok(Item::Model(calls)) = self.transcript.read(index) else { return None };
        let calls = calls.map(|it| {
            format!(
                "{}{}{}",
                it.id.unwrap_or_default(),
                it.name.to_value(),
                it.arguments.to_value()
            )
        });
        let digests = calls.map(|call| mix(0, call.as_bytes()));
        digests.chain(text_digest(self.transcript.items.get(index))).reduce(u64::wrapping_add)
    }

    fn prompt_digest(&self, index: usize) -> Option<u64> {
        let Ok(Item::User) = self.transcript.read(index) else { return None };
        text_digest(self.transcript.items.get(index))
    }
}

fn both(prompt: u64, other: Option<u64>) -> u64 {
    mix(prompt, &other.unwrap_or_default().to_le_bytes())
}

impl std::fmt::Debug for Outline<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Outline").field("ending", &self.ending).finish_non_exhaustive()
    }
}

/// Whether a message of results goes on with more than a reminder. Clients join a prompt, such as the
/// one that asks for a summary, to the results before it.
fn has_prompt(results: Json<'_>) -> bool {
    let is_reminder = |text: Cow<'_, str>| text.trim_start().starts_with("<system-reminder>");
    let parts = results.get("content").elements().chain(results.get("parts").elements());
    results.get("role") == "user"
        && parts
            .last()
            .and_then(|part| part.get("text").as_str())
            .is_some_and(|it| !is_reminder(it))
}

/// The tools that `holder` lists, in any format, and those in groups among them.
fn add_names<'a>(holder: Json<'a>, names: &mut Vec<Cow<'a, str>>) {
    for key in ["tools", "functions", "functionDeclarations", "function_declarations"] {
        for tool in holder.get(key).elements() {
            let candidates = [tool.get("function").get("name"), tool.get("name"), tool.get("type")];
            names.extend(candidates.into_iter().find_map(Json::as_str));
            add_names(tool, names);
        }
    }
}

fn text_digest(item: Json<'_>) -> Option<u64> {
    let mut digest = None;
    each_text(item, &mut |text| {
        if !text.trim().is_empty() {
            digest = Some(mix(digest.unwrap_or_default(), text.trim().as_bytes()));
        }
    });
    digest
}
