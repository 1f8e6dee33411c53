//! Adding, listing and revoking the tokens of a store.

use std::thread;
use std::time::Duration;

use drift_guard_core::store::TokenTable;
use drift_guard_core::words::{quote, suggest};
use drift_guard_host::{Error, Mailboxes, Result};

use super::grants::Grants;
use super::record::Token;

/// A server trusts what it has read of the tokens for this long.
pub(super) const TRUSTED_FOR: Duration = Duration::from_secs(1);
const MAX_NAME_BYTES: usize = 100;

/// Returns the new token, which is stored nowhere.
pub fn add(mailboxes: &Mailboxes, name: &str, grants: &Grants) -> Result<String> {
    // Its answers go to the mailbox of that name.
    mailboxes.get(name)?;
    if name.len() > MAX_NAME_BYTES || name.contains('"') || name.trim() != name {
        return Err(Error::Invalid(format!(
            "a token's name has at most {MAX_NAME_BYTES} bytes, no double quote, and no space at an end"
        )));
    }
    if grants.to.iter().chain(&grants.read).chain(&grants.take).any(|it| it.trim().is_empty()) {
        return Err(Error::Invalid("a pattern is empty (\"*\" matches every mailbox)".into()));
    }
    let (text, record) = Token::issue(name, grants)?;
    if !table(mailboxes)?.add(name, &record)? {
        return Err(Error::Invalid(format!(
            "{} has a token already (revoke that first)",
            quote(name)
        )));
    }
    Ok(text)
}

/// By name. For a damaged record, which no server accepts, there is only the name.
pub fn list(mailboxes: &Mailboxes) -> Result<Vec<Result<Token, String>>> {
    let mut records = table(mailboxes)?.all()?;
    records.sort();
    Ok(records.into_iter().map(|(name, it)| Token::read(name.clone(), &it).ok_or(name)).collect())
}

/// Returns once no server accepts it.
pub fn revoke(mailboxes: &Mailboxes, name: &str) -> Result<()> {
    let all = table(mailboxes)?.all()?;
    let names: Vec<&str> = all.iter().map(|(name, _)| &**name).collect();
    if !names.contains(&name) {
        let hint = if names.is_empty() { "there are none".into() } else { suggest(name, &names) };
        return Err(Error::Invalid(format!("{} has no token; {hint}", quote(name))));
    }
    table(mailboxes)?.remove(name)?;
    thread::sleep(TRUSTED_FOR);
    Ok(())
}

fn table(mailboxes: &Mailboxes) -> Result<&dyn TokenTable> {
    mailboxes.store().tokens().ok_or_else(|| Error::Invalid("this store keeps no tokens".into()))
}
