//! What one event of a stream, or one whole answer, says in each format.

use crate::Failure;
use crate::json::Json;
use crate::wire::{Format, Item};

/// An event, as far as the mail goes.
#[derive(Debug, Default)]
pub(super) struct Event {
    /// Whether the model wrote something, or finished.
    pub has_output: bool,
    pub has_call: bool,
    /// It counts only if no output came before.
    pub failure: Option<Failure>,
}

impl Event {
    pub fn of(format: Format, event: Json<'_>) -> Self {
        // The Responses API also has errors that are the event itself.
        let errors = [event.get("error"), event.get("response").get("error")];
        let error = errors.into_iter().find(|it| !it.is_null());
        if let Some(error) = error.or((event.get("type") == "error").then_some(event)) {
            return Self { failure: Some(failure_of(error)), ..Self::default() };
        }
        match format {
            Format::OpenAiChat => chat(event),
            Format::OpenAiResponses => responses(event),
            Format::Anthropic => anthropic(event),
            Format::Gemini => gemini(event),
            // No endpoint has these, so their requests are relayed as they are.
            Format::AiSdk | Format::BedrockConverse | Format::GeminiInteractions => Self::default(),
        }
    }

    /// An answer that stops for `reason`, which is a refusal if the provider's filter gave it.
    fn ending(mut self, reason: Json<'_>, filters: &[&str]) -> Self {
        match reason.as_str().as_deref() {
            None | Some("") => {}
            Some(_) if self.has_output => {}
            Some("error") => self.failure = Some(Failure::Unread),
            Some(reason) if filters.contains(&reason) => {
                self.failure = Some(Failure::Refused(format!("the answer stopped for {reason}")));
            }
            Some(_) => self.has_output = true,
        }
        self
    }
}

fn chat(event: Json<'_>) -> Event {
    let Some(choice) = event.get("choices").elements().next() else { return Event::default() };
    let turn = choice.member("delta").unwrap_or(choice.get("message"));
    let has_call = is_filled(turn.get("tool_calls")) || turn.get("function_call").is_object();
    // The first event has only the role, and an error may still follow it.
    let has_output = turn.members().any(|(key, value)| key != "role" && is_filled(value));
    Event { has_output, has_call, failure: None }
        .ending(choice.get("finish_reason"), &["content_filter"])
}

fn responses(event: Json<'_>) -> Event {
    let response = event.member("response").unwrap_or(event);
    let mut items = response.get("output").elements().chain(event.member("item")).peekable();
    let has_output = items.peek().is_some() || is_filled(event.get("delta"));
    let is_call = |item| match Format::OpenAiResponses.dialect().read(item) {
        Ok(Item::Model(mut calls)) => calls.peek().is_some(),
        _ => false,
    };
    let mut found = Event { has_output, has_call: items.any(is_call), failure: None };
    match response.get("status").as_str().as_deref() {
        Some("failed" | "cancelled") => found.failure = Some(Failure::Unread),
        Some("completed") => found.has_output = true,
        // A request for the background is accepted whole, and is answered elsewhere.
        Some("queued" | "in_progress") if event.get("object") == "response" => {
            (found.has_output, found.has_call) = (true, true);
        }
        _ => {}
    }
    found.ending(response.get("incomplete_details").get("reason"), &["content_filter"])
}

fn anthropic(event: Json<'_>) -> Event {
    let mut blocks =
        event.get("content").elements().chain(event.member("content_block")).peekable();
    let has_output = blocks.peek().is_some();
    let has_call = blocks.any(|block| block.get("type") == "tool_use");
    let reason = event.member("delta").unwrap_or(event).get("stop_reason");
    Event { has_output, has_call, failure: None }.ending(reason, &["refusal"])
}

fn gemini(event: Json<'_>) -> Event {
    if let Some(reason) = event.get("promptFeedback").get("blockReason").as_str() {
        let failure = Some(Failure::Refused(format!("the prompt was blocked for {reason}")));
        return Event { failure, ..Event::default() };
    }
    let Some(candidate) = event.get("candidates").elements().next() else {
        return Event::default();
    };
    let mut parts = candidate.get("content").get("parts").elements();
    let has_output = parts.clone().any(|part| part.children().any(is_filled));
    let has_call = parts.any(|part| part.get("functionCall").is_object());
    Event { has_output, has_call, failure: None }.ending(
        candidate.get("finishReason"),
        &["SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII"],
    )
}

fn is_filled(value: Json<'_>) -> bool {
    (value.is_string() && value != "") || value.children().next().is_some()
}

/// An error that came after status 200 is judged by the status that it would have had.
fn failure_of(error: Json<'_>) -> Failure {
    let is_invalid = |key| {
        error.get(key).as_str().is_some_and(|word| {
            ["invalid_request_error", "invalid_prompt", "request_too_large"].contains(&&*word)
        })
    };
    let status = match error.get("code").shallow().as_u64().and_then(|it| it.try_into().ok()) {
        Some(status @ 400..) => status,
        _ if is_invalid("type") || is_invalid("code") => 400,
        _ => 500,
    };
    Failure::of_status(status, &error.to_value().to_string())
}
