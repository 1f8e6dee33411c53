//! A hook's one answer, with what the person is told in it. The agents hide a hook's stderr.

use std::sync::{Arc, Mutex, PoisonError};

use drift_guard_adapters::hooks::{Answer, Event, Moment};
use drift_guard_host::wording::summary::summary;
use drift_guard_host::wording::{advice, text};
use serde_json::{Value, json};

use crate::{Error, Result, output};

const MAX_SHOWN: usize = 5;

#[derive(Clone)]
pub struct Stdout {
    /// Not for a hook that is run by hand, whose stderr is seen.
    shows_notes: bool,
    is_idle_wake: bool,
    /// The lines for the person. `None` once the answer has been written.
    notes: Arc<Mutex<Option<Vec<String>>>>,
}

impl Stdout {
    pub fn for_event(event: &Event) -> Self {
        Self {
            shows_notes: event.session().is_some() && event.moment != Moment::End,
            is_idle_wake: event.is_idle_wake(),
            notes: Arc::new(Mutex::new(Some(Vec::new()))),
        }
    }

    pub fn note(&self, note: String) {
        output::note(&note);
        if let Some(notes) = &mut *self.notes.lock().unwrap_or_else(PoisonError::into_inner) {
            notes.push(note);
        }
    }

    pub fn mail(&self, answer: &Answer) -> Result {
        let lines = answer.entries().take(MAX_SHOWN).map(|entry| {
            format!("mail from {}: {}", entry.message.sender(), summary(&entry.message))
        });
        let more = answer.entries().count().checked_sub(MAX_SHOWN).filter(|more| *more > 0);
        let more = more.map(|more| format!("and {more} more (see `drift-guard log`)"));
        self.write(answer.output.clone(), lines.chain(more))
    }

    /// Writes what there is to say, unless mail has been written.
    pub fn finish(&self, error: Option<&Error>) {
        let failure =
            error.map(|error| format!("no mail can arrive: {error} (see `drift-guard doctor`)"));
        let written = if self.is_idle_wake {
            // A wake with nothing to read is not worth its model call.
            let reason = failure.unwrap_or_else(|| "no mail is left, so there is no wake".into());
            self.write(json!({"decision": "block", "reason": line(&reason)}), [])
        } else {
            self.write(json!({}), failure)
        };
        written.unwrap_or_else(|error| output::report(&error));
    }

    fn write(&self, mut answer: Value, more: impl IntoIterator<Item = String>) -> Result {
        let Some(mut notes) = self.notes.lock().unwrap_or_else(PoisonError::into_inner).take()
        else {
            return Ok(());
        };
        notes.extend(more);
        if self.shows_notes && !notes.is_empty() {
            let lines: Vec<_> = notes.iter().map(|note| line(note)).collect();
            answer["systemMessage"] = lines.join("\n").into();
        }
        if answer == json!({}) { Ok(()) } else { output::print(output::json_line(&answer)?) }
    }
}

fn line(note: &str) -> String {
    format!("drift-guard: {}", text::inert(&text::mask_urls(&advice::with_store(note))))
}
