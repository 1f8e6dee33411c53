//! Telling what tools wrote from the rest of a request.

use super::{Dialect, Item, Transcript};
use crate::Result;
use crate::boundary_hook::Outputs;
use crate::json::Json;

impl<'a> Transcript<'a> {
    /// The index of the first item that follows the model's last turn.
    pub fn after_last_turn(&self) -> Result<usize> {
        for index in (0..self.items.len()).rev() {
            if let Item::Model(_) = self.read(index)? {
                return Ok(index + 1);
            }
        }
        Ok(0)
    }

    /// The tool results in the item at `index`, each with its pointer. The user's own parts, which
    /// some formats put in the same message, are not among them.
    pub fn results_at(&self, index: usize) -> Result<Vec<(String, Json<'a>)>> {
        let Item::Results(_) = self.read(index)? else { return Ok(Vec::new()) };
        let (item, pointer, key) =
            (self.items.get(index), self.pointer(index), self.dialect.parts_key());
        let (parts, path) = match item.member(key) {
            Some(parts) => (parts, format!("{pointer}/{key}")),
            None => (item, pointer.clone()),
        };
        let results = parts.elements().enumerate().filter(|(_, part)| is_result(*part));
        let results: Vec<_> = results.map(|(at, part)| (format!("{path}/{at}"), part)).collect();
        Ok(if results.is_empty() || is_result(item) { vec![(pointer, item)] } else { results })
    }
}

/// Whether `value` is a message or a part that a tool wrote, in any format.
pub(crate) fn is_result(value: Json<'_>) -> bool {
    let [role, kind, results @ ..] =
        value.get_each(["role", "type", "toolResult", "functionResponse", "function_response"]);
    let names_one = |word: Json<'_>| {
        word.as_str().is_some_and(|it| {
            matches!(&*it, "tool" | "function") || it.ends_with("result") || it.ends_with("_output")
        })
    };
    names_one(role) || names_one(kind) || results.iter().any(|it| !it.is_null())
}

/// Whether `value` is the model's turn, or a part of it, in any format.
pub(crate) fn is_models(value: Json<'_>) -> bool {
    value.get_each(["role", "type"]).into_iter().filter_map(Json::as_str).any(|word| {
        matches!(&*word, "assistant" | "model" | "ai" | "model_output") || word.ends_with("_call")
    })
}

/// The results that follow the model's last turn, each with its pointer.
pub(crate) fn new_results<'a>(dialect: &'a dyn Dialect, request: Json<'a>) -> Result<Outputs<'a>> {
    let transcript = Transcript::new(dialect, request)?;
    let mut outputs = Vec::new();
    for index in transcript.after_last_turn()?..transcript.items.len() {
        outputs.extend(transcript.results_at(index)?);
    }
    Ok(Some(outputs))
}
