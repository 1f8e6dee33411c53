//! Policy settings as a user gave them: flags of the command, or keywords in Python.

use drift_guard_core::{Policy, Result};

/// Names and values, as text. `Policy::set` reads them, as it does a file's.
#[derive(Clone, Debug, Default)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// `base` with these settings changed, or `None` if neither sets anything. A mailbox must then
    /// be given no policy, so that a taker never resets the stored one by accident.
    pub fn over(&self, base: Option<&Policy>) -> Result<Option<Policy>> {
        if base.is_none() && self.0.is_empty() {
            return Ok(None);
        }
        let mut policy = base.cloned().unwrap_or_default();
        for (name, value) in &self.0 {
            policy.set(name, value)?;
        }
        Ok(Some(policy))
    }

    /// Takes one setting out, and gives its value.
    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.0.extract_if(.., |(given, _)| given == name).next().map(|(_, value)| value)
    }
}

impl FromIterator<(String, String)> for Settings {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(settings: I) -> Self {
        Self(settings.into_iter().collect())
    }
}
