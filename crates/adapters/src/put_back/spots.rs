//! The places in a request where mail can be, each with fingerprints to find it again.
//!
//! A fingerprint covers what the model reads, and not how a runtime happens to write it: not the
//! system prompt, cache marks, reasoning, key order, or a string against one text part. Nor does it
//! cover our own blocks. Anchors are stored, so what is hashed here must not change.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::num::NonZeroU64;

use fnv::FnvHasher;
use serde_json::Value;

use super::bare_words::{self, BareWords};
use super::prints::{Prints, Spot};
use crate::Result;
use crate::json::{Document, Json, Text};
use crate::wire::{Call, Id, Item, Transcript, each_text, is_label};

/// The known blocks that are in the request already, by the number of their spot.
pub(super) type Held<'a> = BTreeMap<usize, Vec<&'a str>>;

/// `known` are the trimmed texts of the blocks placed so far, but for the `bare` ones. `origin` names the part of the
/// conversation that the server keeps, if any.
pub(super) fn find<'a>(
    transcript: &Transcript<'_>,
    from: usize,
    origin: &str,
    known: &[&'a str],
    bare: &[BareWords<'a>],
) -> Result<(Vec<Spot>, Held<'a>)> {
    let origin = mix(0, origin.as_bytes());
    let mut spots: Vec<Spot> = Vec::with_capacity(transcript.items.len());
    let mut all_held = Held::new();
    let mut history = origin;
    // As `history`, with only the names of calls.
    let mut words = origin;
    let mut step = Step::new(origin);
    let (mut after_answer, mut after_closed_prompt) = (false, false);
    let last = if bare.is_empty() { None } else { transcript.last()?.map(|(index, _)| index) };
    for (index, value) in transcript.items.iter().skip(from) {
        let item = transcript.read(index)?;
        let is_prompt = matches!(item, Item::User);
        let is_place_for = |words: &BareWords<'_>, text: u64| match words.anchor {
            None => Some(index) == last,
            // Results are found by their calls, whatever stands beside them.
            Some(_) if !is_prompt => true,
            Some(anchor) => {
                let follows = spots.last().is_some_and(|it| anchor.names(it.prints, &spots));
                let (history, content) = (join(mix(history, b"user"), text), join(origin, text));
                (follows && (text == 0 || transcript.joins_prompt_at(index)))
                    || anchor.names(Prints { history, content, ids: None }, &spots)
            }
        };
        let may_hold_words = matches!(item, Item::User | Item::Results(_)) && !bare.is_empty();
        let with_words = may_hold_words
            .then(|| Texts::with_words(value, known, bare, Some(index) == last, &is_place_for));
        let Texts { held, mut text, opening, has_image } =
            with_words.flatten().unwrap_or_else(|| Texts::of(value, known, is_prompt));
        if !matches!(item, Item::System | Item::Results(_)) && text != 0 {
            words = join(words, text);
        }
        let is_only_mail = text == 0 && (has_image || !held.is_empty());
        let is_beside_prompt =
            after_closed_prompt && is_only_mail && !matches!(item, Item::Results(_));
        if !is_beside_prompt && !matches!(item, Item::System) {
            after_closed_prompt = is_prompt && transcript.is_closed_prompt(value);
        }
        let has_turn_for_mail = step.results > 0 || after_answer || is_beside_prompt;
        match (item, spots.last_mut().filter(|_| has_turn_for_mail)) {
            (Item::User | Item::System, Some(results)) if is_only_mail => {
                results.end = index + 1;
            }
            (Item::System, _) => continue,
            (Item::User, _) => {
                after_answer = false;
                history = join(mix(history, b"user"), text);
                step = Step::new(origin);
                let prints = Prints { history, content: join(origin, text), ids: None };
                let likeness = NonZeroU64::new(opening);
                spots.push(Spot { index, end: index + 1, prints, follows_calls: false, likeness });
            }
            (Item::Model(mut calls), _) => {
                if step.results > 0 {
                    step = Step::new(origin);
                }
                if text != 0 {
                    history = join(history, text);
                }
                if text == 0 && transcript.is_other_input(value) {
                    let sealed = value.get_each(["encrypted_content", "content"]);
                    text = sealed.into_iter().fold(0, canonical);
                }
                // A run that is started only for mail has it here, as a turn of its own.
                after_answer = calls.peek().is_none() && text != 0;
                for call in calls {
                    words = canonical(words, call.name);
                    history = join(history, step.add_call(call));
                }
                if !after_answer {
                    continue;
                }
                let content = join(mix(origin, b"answer"), text);
                let prints = Prints { history, content, ids: None };
                let (follows_calls, likeness) = (false, None);
                spots.push(Spot { index, end: index + 1, prints, follows_calls, likeness });
            }
            (Item::Results(ids), earlier) => {
                if earlier.is_some() && !std::mem::take(&mut after_answer) {
                    spots.pop();
                }
                for id in ids {
                    history = mix(history, b"result");
                    step.add_result(id);
                }
                step.result_texts = step.result_texts.wrapping_add(text);
                step.result_words = step.result_words.wrapping_add(text);
                let (prints, follows_calls) = (step.prints(history), step.has_calls);
                let likeness =
                    NonZeroU64::new(join(words, step.result_words)).filter(|_| follows_calls);
                spots.push(Spot { index, end: index + 1, prints, follows_calls, likeness });
            }
        }
        if !held.is_empty() {
            all_held.entry(spots.len() - 1).or_default().extend(held);
        }
    }
    Ok((spots, all_held))
}

/// What one item says, apart from our mail.
#[derive(Default)]
struct Texts<'a> {
    held: Vec<&'a str>,
    text: u64,
    /// The first lines, in a prompt.
    opening: u64,
    has_image: bool,
}

impl<'a> Texts<'a> {
    fn of(item: Json<'_>, known: &[&'a str], is_prompt: bool) -> Self {
        let mut texts = Self::default();
        each_text(item, &mut |text| texts.add(text, known, &mut Vec::new(), is_prompt));
        texts
    }

    /// Without the bare words of one spot, if the item ends with them and is their place.
    fn with_words(
        item: Json<'_>,
        known: &[&'a str],
        bare: &[BareWords<'a>],
        is_last: bool,
        is_place_for: &dyn Fn(&BareWords<'_>, u64) -> bool,
    ) -> Option<Self> {
        let mut is_there = vec![false; bare.len()];
        bare_words::each_text_backwards(item, &mut |text, is_users| {
            for (words, is_there) in bare.iter().zip(&mut is_there).filter(|_| is_users) {
                *is_there |= text.contains(words.text);
            }
        });
        bare.iter().zip(is_there).filter(|(_, is_there)| *is_there).find_map(|(words, _)| {
            let is_beside = |other: &&BareWords<'_>| match (words.anchor, other.anchor) {
                (Some(one), Some(other)) => one.has_spot_of(&other),
                (_, other) => other.is_none() && is_last,
            };
            let mut left: Vec<_> = bare.iter().filter(is_beside).map(|it| it.text).collect();
            let mut texts = Self::default();
            bare_words::each_text_backwards(item, &mut |text, is_users| match is_users {
                true => texts.add(text, known, &mut left, true),
                false => texts.add(text, known, &mut Vec::new(), false),
            });
            (texts.held.contains(&words.text) && is_place_for(words, texts.text)).then_some(texts)
        })
    }

    /// Each of `words` is taken off once at most.
    fn add(&mut self, text: &str, known: &[&'a str], words: &mut Vec<&'a str>, is_prompt: bool) {
        if is_label(text) {
            self.has_image = true;
            return;
        }
        let mut own = without_blocks(text, known, &mut self.held);
        while let Some((index, rest)) = words
            .iter()
            .enumerate()
            .rev()
            .find_map(|(index, it)| Some((index, bare_words::before(it, own)?)))
        {
            self.held.push(words.remove(index));
            own = without_blocks(rest, known, &mut self.held);
        }
        self.text = add(self.text, own);
        if is_prompt {
            self.opening = add(self.opening, own.lines().next().unwrap_or_default().trim_end());
        }
    }
}

/// One turn of the model and its results.
struct Step {
    calls: u64,
    has_calls: bool,
    ids: Option<u64>,
    results: u64,
    result_texts: u64,
    /// As `result_texts`, without their ids.
    result_words: u64,
}

impl Step {
    fn new(origin: u64) -> Self {
        Self {
            calls: mix(origin, b"calls"),
            has_calls: false,
            ids: Some(origin),
            results: 0,
            result_texts: 0,
            result_words: 0,
        }
    }

    /// Returns the call's own fingerprint.
    fn add_call(&mut self, call: Call<'_>) -> u64 {
        let id = call.id.unwrap_or_default();
        let named = canonical(mix(0, id.as_bytes()), call.name);
        self.ids = self.ids.filter(|_| !id.is_empty()).map(|ids| join(ids, named));
        // Arguments that are JSON in a string get spaced anew when a session is reloaded.
        let parsed = call.arguments.as_str().and_then(Text::parse_strictly);
        let whole = canonical(named, parsed.as_ref().map_or(call.arguments, Text::json));
        (self.calls, self.has_calls) = (join(self.calls, whole), true);
        whole
    }

    fn add_result(&mut self, id: Id<'_>) {
        self.results += 1;
        // With no call in the request, the results' ids are all there is to go by.
        let id = id.unwrap_or_default();
        self.ids = self.ids.filter(|_| !id.is_empty()).map(|so_far| add(so_far, &id));
        self.result_texts = add(self.result_texts, &id);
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

/// A sum is the same however the texts are ordered or grouped: parallel results may be saved in
/// another order, and the formats put them in one message or in several. It is zero with no text.
fn add(sum: u64, text: &str) -> u64 {
    if text.is_empty() { sum } else { sum.wrapping_add(mix(0, text.as_bytes())) }
}

fn canonical(to: u64, value: Json<'_>) -> u64 {
    if let Some(text) = value.as_str() {
        return mix(to, text.as_bytes());
    }
    match value.shallow() {
        Value::Array(_) => value.elements().fold(mix(to, b"["), canonical),
        Value::Object(_) => {
            let members = value.members().map(|(key, it)| canonical(mix(0, key.as_bytes()), it));
            join(to, members.fold(0, u64::wrapping_add))
        }
        Value::Number(number) => join(to, number.as_f64().unwrap_or_default().to_bits()),
        word => mix(to, word.to_string().as_bytes()),
    }
}

pub(crate) fn mix(to: u64, bytes: &[u8]) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(&to.to_le_bytes());
    hasher.write(bytes);
    hasher.finish()
}

fn join(to: u64, hash: u64) -> u64 {
    mix(to, &hash.to_le_bytes())
}
