//! The store: whether it answers, and whether two locations are one store.

use std::path::Path;

use drift_guard_core::{Error as CoreError, StoreErrorKind};
use drift_guard_store::{STORE_VARIABLE, absolute, redact};
use percent_encoding::percent_decode_str;

use super::finding::Report;
use crate::error::Error;

pub(super) fn report_failure(error: &Error, report: &mut Report) {
    let cure = match error {
        Error::Mailbox(CoreError::Store(it)) if it.kind() == StoreErrorKind::Down => {
            "get it running again, or correct its address; the mail in it is kept".into()
        }
        Error::Mailbox(_) => format!("correct that, or name another store with {STORE_VARIABLE}"),
        _ => format!("correct --store or {STORE_VARIABLE}"),
    };
    report.subject = "store".into();
    report.problem("store", error.to_string(), cure);
}

/// Its location for a person to read.
pub(super) fn shown(location: &str) -> String {
    redact(&absolute(location).unwrap_or_else(|_| location.to_owned()))
}

pub(super) fn is_same(one: &str, other: &str) -> bool {
    identity(one) == identity(other)
}

/// Without what only says how to reach it: links, credentials, and options but the schema.
fn identity(location: &str) -> String {
    let location = shown(location);
    let file = |path: &str| {
        Path::new(path).canonicalize().map_or(path.to_owned(), |it| it.display().to_string())
    };
    let Some((scheme, rest)) = location.split_once("://") else { return file(&location) };
    let (place, options) = rest.split_once('?').unwrap_or((rest, ""));
    if scheme == "sqlite" {
        return file(&percent_decode_str(place).decode_utf8_lossy());
    }
    let place = place.trim_start_matches("***@").trim_end_matches("/0").trim_end_matches('/');
    let names_place =
        |it: &&str| ["schema=", "host=", "port=", "dbname="].iter().any(|key| it.starts_with(key));
    options.split('&').filter(names_place).fold(place.to_owned(), |all, it| all + "&" + it)
}
