//! An attachment as a request gives it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drift_guard_core::Attachment;
use drift_guard_core::words::{Bytes, quote};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::extract::invalid;
use crate::http::{Code, Problem, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    name: String,
    text: Option<String>,
    base64: Option<String>,
    /// The lines of `status --clear` have these two.
    #[serde(rename = "media_type")]
    _media_type: Option<IgnoredAny>,
    #[serde(rename = "size")]
    _size: Option<IgnoredAny>,
}

impl File {
    /// Its name and its bytes.
    pub fn read(self) -> Result<(String, Vec<u8>)> {
        let bad = |problem| invalid(format!("the attachment {} {problem}", quote(&self.name)));
        let content = match (self.text, self.base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(mut base64)) => {
                // The `base64` command breaks its lines.
                base64.retain(|c| !c.is_ascii_whitespace());
                BASE64_STANDARD.decode(base64).map_err(|_| bad("has bad base64"))?
            }
            _ => return Err(bad("needs either text or base64")),
        };
        Ok((self.name, content))
    }
}

pub(super) fn attachments(files: Vec<(String, Vec<u8>)>) -> Result<Vec<Attachment>> {
    if files.iter().map(|(_, content)| content.len()).sum::<usize>() > Attachment::MAX_BYTES {
        let problem = format!(
            "the attachments are over the limit of {} (attach a part)",
            Bytes(Attachment::MAX_BYTES)
        );
        return Err(Problem::new(Code::MessageTooLarge, problem));
    }
    // A path would mean nothing on the agent's machine.
    let refuse = |error: drift_guard_core::Error| {
        invalid(error.to_string().replace("its path", "a link to it"))
    };
    files
        .into_iter()
        .map(|(name, content)| Attachment::new(name, content).map_err(refuse))
        .collect()
}
