//! Why a tool did not do its job.

use drift_guard_core::Error as CoreError;
use drift_guard_host::Error as HostError;
use drift_guard_host::wording::{advice, text};
use rmcp::model::{ContentBlock, IntoContents};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The policy turned a message away.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

impl From<CoreError> for Error {
    fn from(error: CoreError) -> Self {
        let kind =
            if matches!(error, CoreError::Refused(_)) { Self::Refused } else { Self::Failed };
        kind(error.to_string())
    }
}

impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        if let HostError::Mailbox(error) = error {
            error.into()
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<drift_guard_adapters::Error> for Error {
    fn from(error: drift_guard_adapters::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A failure goes to the model as the tool's result, so that it can do something about it.
impl IntoContents for Error {
    fn into_contents(self) -> Vec<ContentBlock> {
        let label = if matches!(self, Self::Refused(_)) { "refused" } else { "error" };
        format!("{label}: {}", text::mask_urls(&advice::with_store(&self.to_string())))
            .into_contents()
    }
}
