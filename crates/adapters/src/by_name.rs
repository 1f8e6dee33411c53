//! Choosing an adapter at run time.

use drift_guard_core::words::{quote, same_word, suggest};

use crate::custom_loop::PlainText;
use crate::hermes::Hermes;
use crate::langgraph::LangChain;
use crate::wire::Format;
use crate::{BoundaryHook, Error, Result};

static BUILT_IN: &[&dyn BoundaryHook] = &[
    &PlainText,
    &Format::OpenAiChat,
    &Format::OpenAiResponses,
    &Format::Anthropic,
    &Format::Gemini,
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

pub(crate) fn position(what: &'static str, name: &str, known: &[&str]) -> Result<usize> {
    let found = known.iter().position(|known| same_word(known, name));
    found.ok_or_else(|| Error::UnknownName { what, name: quote(name), hint: suggest(name, known) })
}
