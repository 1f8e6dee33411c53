//! A token as it is given out, `dg_ID_SECRET`, and as it is stored.

use drift_guard_core::{Kind, Timestamp};
use drift_guard_host::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::grants::Grants;

const PREFIX: &str = "dg_";
const ID_BYTES: usize = 6;
const SECRET_BYTES: usize = 32;

/// All that is known of a token, which is not enough to use it.
#[derive(Debug, Serialize)]
pub struct Token {
    /// The sender of its mail.
    pub name: String,
    /// What it may do.
    #[serde(flatten)]
    pub grants: Grants,
    /// When it was added.
    pub added_at: Timestamp,
    #[serde(skip)]
    record: Record,
}

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    id: String,
    /// The secret is random and long, so a slow hash would add nothing. The name and the grants are
    /// hashed with it, so that damage to them ends the token and cannot widen it.
    sha256: String,
    grants: Box<RawValue>,
    added_at: Timestamp,
}

impl Token {
    /// A new token's text, and the record to store.
    pub(super) fn issue(name: &str, grants: &Grants) -> Result<(String, Vec<u8>)> {
        let failed =
            |error: &dyn std::fmt::Display| Error::Io(format!("cannot make a token: {error}"));
        let mut random = [0; ID_BYTES + SECRET_BYTES];
        getrandom::fill(&mut random).map_err(|error| failed(&error))?;
        let (id, secret) = (hex(&random[..ID_BYTES]), hex(&random[ID_BYTES..]));
        let text = format!("{PREFIX}{id}_{secret}");
        let grants = to_raw_value(grants).map_err(|error| failed(&error))?;
        let sha256 = digest(&text, name, &grants);
        let record = Record { id, sha256, grants, added_at: Timestamp::now() };
        Ok((text, serde_json::to_vec(&record).map_err(|error| failed(&error))?))
    }

    /// `None` for a record that is damaged.
    pub(super) fn read(name: String, stored: &[u8]) -> Option<Self> {
        let record: Record = serde_json::from_slice(stored).ok()?;
        let grants = serde_json::from_str(record.grants.get()).ok()?;
        Some(Self { name, grants, added_at: record.added_at, record })
    }

    /// The part of a token's text that finds its record, and is no secret.
    pub(super) fn id_in(text: &str) -> Option<&str> {
        Some(text.strip_prefix(PREFIX)?.split_once('_')?.0)
    }

    pub(crate) fn id(&self) -> &str {
        &self.record.id
    }

    pub(super) fn is(&self, text: &str) -> bool {
        let digest = digest(text, &self.name, &self.record.grants);
        digest.as_bytes().ct_eq(self.record.sha256.as_bytes()).into()
    }

    /// Whether it could have sent a message of that sender and kind.
    pub(crate) fn owns(&self, sender: &str, kind: Kind) -> bool {
        sender == self.name && self.grants.may_claim(kind)
    }

    /// What its messages' ids start with in a mailbox. A name has no quote, so none starts another's.
    pub(crate) fn id_prefix(&self) -> String {
        format!("\"{}\":", self.name)
    }
}

fn digest(text: &str, name: &str, grants: &RawValue) -> String {
    hex(&Sha256::digest([text, name, grants.get()].join("\n")))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
