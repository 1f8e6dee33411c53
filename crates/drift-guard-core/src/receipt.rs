//! Proof that a batch reached a transcript.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::words::quote;
use crate::{Error, Result, Seq};

const FORMAT: &str = "dg1";

/// Names a batch: its mailbox's random epoch and its messages.
///
/// A runtime that saves and replays its transcript keeps the receipt beside the mail, and later
/// hands it to [`Mailbox::settle`](crate::Mailbox::settle). As text, and through serde, it is one
/// opaque string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Receipt {
    pub(crate) claim: Claim,
    pub(crate) seqs: Vec<Seq>,
}

/// All of a receipt but its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub epoch: u64,
    /// The batch's number in its mailbox.
    pub batch: u64,
    /// How many evictions the model knows of once it has read this batch.
    pub evictions_told: u64,
    pub wake: bool,
}

/// What a commit or a settle did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settlement {
    /// Messages that this call marked delivered. Zero for a receipt that was settled before, or
    /// that comes from another mailbox.
    pub delivered: usize,
    /// Messages that are in a later batch, because this one's lease ran out. They were left
    /// there, so a model may read them twice.
    pub retaken: usize,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Claim { epoch, batch, evictions_told, wake } = self.claim;
        write!(f, "{FORMAT}.{epoch:x}.{batch:x}.{evictions_told:x}.{}", u8::from(wake))?;
        self.seqs.iter().try_for_each(|seq| write!(f, ".{:x}", seq.0))
    }
}

impl FromStr for Receipt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers =
            text.strip_prefix(FORMAT).and_then(|rest| rest.strip_prefix('.')).and_then(|rest| {
                rest.split('.')
                    .map(|part| u64::from_str_radix(part, 16).ok())
                    .collect::<Option<Vec<_>>>()
            });
        match numbers.as_deref() {
            Some(&[epoch, batch, evictions_told, wake @ (0 | 1), ref seqs @ ..]) => Ok(Self {
                claim: Claim { epoch, batch, evictions_told, wake: wake == 1 },
                seqs: seqs.iter().copied().map(Seq).collect(),
            }),
            _ => Err(Error::invalid(
                "receipt",
                format!("{} is not one of this version's", quote(text)),
            )),
        }
    }
}

impl TryFrom<String> for Receipt {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Receipt> for String {
    fn from(receipt: Receipt) -> Self {
        receipt.to_string()
    }
}
