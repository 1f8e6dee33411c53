//! The places in a request where mail can be, each with fingerprints to find it again.
//!
//! A fingerprint covers what the model reads, and not how a runtime happens to write it: not the
//! system prompt, cache marks, reasoning, key order, or a string against one text part. Nor does it
//! cover our own blocks. Anchors are stored, so what is hashed here must not change.

use std::hash::Hasher;

use fnv::FnvHasher;
use serde_json::Value;

use crate::Result;
use crate::wire::{Call, Item, Transcript, texts};

/// A prompt, the results of one tool batch, or an answer.
pub(super) struct Spot<'a> {
    /// The prompt, the last of the results, or the answer.
    pub index: usize,
    /// Where a message of its own goes: after `index`, and after those that mail has already.
    pub end: usize,
    pub prints: Prints,
    /// Whether it is results whose calls are in the request, so that its history alone names it.
    pub follows_calls: bool,
    /// The known blocks that are here already.
    pub held: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Prints {
    /// The conversation up to here, but for the text of results, which runtimes shorten later.
    pub history: u64,
    /// The prompt's text, or the calls and the text of their results.
    pub content: u64,
    /// The ids and names of the calls, if all have an id.
    pub ids: Option<u64>,
}

/// `known` are the trimmed texts of the blocks placed so far. `origin` names the part of the
/// conversation that the server keeps, if any.
pub(super) fn find<'a>(
    transcript: &Transcript<'_>,
    origin: &str,
    known: &[&'a str],
) -> Result<Vec<Spot<'a>>> {
    let origin = mix(0, origin.as_bytes());
    let mut spots: Vec<Spot<'a>> = Vec::new();
    let mut history = origin;
    let mut step = Step::new(origin);
    let mut after_answer = false;
    for (index, value) in transcript.items.iter().enumerate() {
        let item = transcript.read(index)?;
        let mut held = Vec::new();
        let texts = texts(value);
        let own_texts = texts.iter().map(|text| without_blocks(text, known, &mut held));
        let text = sum(own_texts);
        match (item, spots.last_mut().filter(|_| step.results > 0 || after_answer)) {
            (Item::User | Item::System, Some(results)) if text == 0 && !held.is_empty() => {
                results.end = index + 1;
                results.held.extend(held);
            }
            (Item::System, _) => {}
            (Item::User, _) => {
                after_answer = false;
                history = join(mix(history, b"user"), text);
                step = Step::new(origin);
                let prints = Prints { history, content: join(origin, text), ids: None };
                spots.push(Spot { index, end: index + 1, prints, follows_calls: false, held });
            }
            (Item::Model(calls), _) => {
                if step.results > 0 {
                    step = Step::new(origin);
                }
                if text != 0 {
                    history = join(history, text);
                }
                for call in &calls {
                    history = join(history, step.add_call(call));
                }
                // A run that is started only for mail has it here, as a turn of its own.
                after_answer = calls.is_empty() && text != 0;
                if after_answer {
                    let content = join(mix(origin, b"answer"), text);
                    let prints = Prints { history, content, ids: None };
                    spots.push(Spot { index, end: index + 1, prints, follows_calls: false, held });
                }
            }
            (Item::Results(ids), earlier) => {
                if let Some(earlier) = earlier.filter(|_| !std::mem::take(&mut after_answer)) {
                    held.append(&mut earlier.held);
                    spots.pop();
                }
                history = ids.iter().fold(history, |to, _| mix(to, b"result"));
                step.add_results(&ids, text);
                let (prints, follows_calls) = (step.prints(history), step.has_calls);
                spots.push(Spot { index, end: index + 1, prints, follows_calls, held });
            }
        }
    }
    Ok(spots)
}

/// One turn of the model and its results.
struct Step {
    calls: u64,
    has_calls: bool,
    ids: Option<u64>,
    results: u64,
    result_texts: u64,
}

impl Step {
    fn new(origin: u64) -> Self {
        Self {
            calls: mix(origin, b"calls"),
            has_calls: false,
            ids: Some(origin),
            results: 0,
            result_texts: 0,
        }
    }

    /// Returns the call's own fingerprint.
    fn add_call(&mut self, call: &Call<'_>) -> u64 {
        let id = call.id.unwrap_or_default();
        let named = canonical(mix(0, id.as_bytes()), call.name);
        self.ids = self.ids.filter(|_| !id.is_empty()).map(|ids| join(ids, named));
        // Arguments that are JSON in a string get spaced anew when a session is reloaded.
        let parsed = call.arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        let whole = canonical(named, parsed.as_ref().unwrap_or(call.arguments));
        (self.calls, self.has_calls) = (join(self.calls, whole), true);
        whole
    }

    fn add_results(&mut self, ids: &[Option<&str>], text: u64) {
        self.results += ids.len() as u64;
        // With no call in the request, the results' ids are all there is to go by.
        let all_ids = sum(ids.iter().flatten().copied());
        let all_have_ids = ids.iter().all(|id| id.is_some_and(|id| !id.is_empty()));
        self.ids = self.ids.filter(|_| all_have_ids).map(|so_far| so_far.wrapping_add(all_ids));
        self.result_texts = self.result_texts.wrapping_add(all_ids).wrapping_add(text);
    }

    fn prints(&self, history: u64) -> Prints {
        let content = join(join(self.calls, self.results), self.result_texts);
        Prints { history, content, ids: self.ids }
    }
}

/// `text` up to the known blocks that it ends with, which go into `held`.
fn without_blocks<'t, 'a>(text: &'t str, known: &[&'a str], held: &mut Vec<&'a str>) -> &'t str {
    let mut text = text.trim();
    while let Some(block) = known.iter().find(|block| !block.is_empty() && text.ends_with(**block))
    {
        held.push(block);
        text = text[..text.len() - block.len()].trim_end();
    }
    text
}

/// The same however the texts are ordered or grouped: parallel results may be saved in another
/// order, and the formats put them in one message or in several. Zero if there is no text.
fn sum<'t>(texts: impl Iterator<Item = &'t str>) -> u64 {
    let hashes = texts.filter(|text| !text.is_empty()).map(|text| mix(0, text.as_bytes()));
    hashes.fold(0, u64::wrapping_add)
}

fn canonical(to: u64, value: &Value) -> u64 {
    match value {
        Value::Array(elements) => elements.iter().fold(mix(to, b"["), canonical),
        Value::Object(members) => {
            let members = members.iter().map(|(key, it)| canonical(mix(0, key.as_bytes()), it));
            join(to, members.fold(0, u64::wrapping_add))
        }
        Value::Number(number) => join(to, number.as_f64().unwrap_or_default().to_bits()),
        Value::String(text) => mix(to, text.as_bytes()),
        Value::Bool(_) | Value::Null => mix(to, value.to_string().as_bytes()),
    }
}

pub(super) fn mix(to: u64, bytes: &[u8]) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(&to.to_le_bytes());
    hasher.write(bytes);
    hasher.finish()
}

fn join(to: u64, hash: u64) -> u64 {
    mix(to, &hash.to_le_bytes())
}
