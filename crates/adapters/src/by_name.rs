//! Choosing an adapter at run time.

use crate::custom_loop::PlainText;
use crate::hermes::Hermes;
use crate::langgraph::LangChain;
use crate::names::position;
use crate::wire::Format;
use crate::{BoundaryHook, Result};

static BUILT_IN: &[&dyn BoundaryHook] = &[
    &PlainText,
    &Format::OpenAiChat,
    &Format::OpenAiResponses,
    &Format::Anthropic,
    &Format::Gemini,
    &Format::AiSdk,
    &Format::BedrockConverse,
    &Format::GeminiInteractions,
    &Hermes,
    &LangChain,
    #[cfg(feature = "rig")]
    &crate::rig::Rig,
];

/// The built-in adapter of that name, in any letter case.
///
/// ```
/// use drift_guard_adapters::adapter;
///
/// assert_eq!(adapter("Anthropic")?.name(), "anthropic");
/// let error = adapter("gemni").unwrap_err().to_string();
/// assert_eq!(error, r#""gemni" is not a known adapter; did you mean "gemini"?"#);
/// # Ok::<(), drift_guard_adapters::Error>(())
/// ```
pub fn adapter(name: &str) -> Result<&'static dyn BoundaryHook> {
    position("adapter", name, &adapter_names()).map(|index| BUILT_IN[index])
}

/// The names that [`adapter`] knows.
pub fn adapter_names() -> Vec<&'static str> {
    BUILT_IN.iter().map(|hook| hook.name()).collect()
}
