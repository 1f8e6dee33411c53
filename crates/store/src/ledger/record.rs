//! A record's stored value: JSON, then a CRC-32 of the key and that JSON.
//!
//! Neither database checks its data, and a flipped bit must not reach a model or the rules.

use drift_guard_core::StoreError;
use drift_guard_core::store::StoreResult;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::damaged;
use crate::format::Unknown;

/// What a record can be read as.
pub(super) trait Record: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Record for T {}

fn checksum(key: &[u8], json: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(json);
    hasher.finalize().to_be_bytes()
}

pub(super) fn encode(
    key: &[u8],
    value: &(impl Serialize + ?Sized),
    unknown: &Unknown,
) -> StoreResult<Vec<u8>> {
    let mut bytes = unknown.write(key, value).map_err(StoreError::new)?;
    bytes.extend(checksum(key, &bytes));
    Ok(bytes)
}

pub(crate) fn verify<'a>(key: &[u8], bytes: &'a [u8]) -> StoreResult<&'a [u8]> {
    match bytes.split_last_chunk() {
        Some((json, sum)) if *sum == checksum(key, json) => Ok(json),
        _ => Err(broken(key, "fails its checksum")),
    }
}

/// Notes in `unknown` whatever `T` has no place for.
pub(super) fn decode<T: Record>(key: &[u8], bytes: &[u8], unknown: &mut Unknown) -> StoreResult<T> {
    let json = verify(key, bytes)?;
    // The parser's own message could quote a message's text.
    let value = serde_json::from_slice(json).map_err(|_| broken(key, "cannot be read"))?;
    unknown.read(key, json, &value).map_err(|_| broken(key, "cannot be read"))?;
    Ok(value)
}

pub(super) fn broken(key: &[u8], how: &str) -> StoreError {
    damaged(format_args!("record \"{}\" {how}", key.escape_ascii()))
}
