//! A message in one cell of a table.

use drift_guard_core::Message;

use super::text;

/// How much of a text a table shows. The JSON has all of it.
const TEXT_COLUMNS: usize = 100;

/// The start of its text, with what it asks, answers or has attached.
pub fn summary(message: &Message) -> String {
    let answers = message.answers().map(|it| format!("[answers {} {}]", it.agent, it.seq));
    let question = message.is_question().then(|| "[question]".to_owned());
    let text = text::clip(&text::inert(message.text()), TEXT_COLUMNS).into_owned();
    let files = message.attachments().iter().map(|it| format!("[attached {}]", it.name()));
    let parts = answers.into_iter().chain(question).chain([text]).chain(files);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}
