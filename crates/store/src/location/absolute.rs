//! A location for use from another directory.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Location, LocationError};

const IN_URL: &AsciiSet = &CONTROLS.add(b'%').add(b'?');

/// The same store, with a relative path to its file made absolute. Outside the public contract.
#[doc(hidden)]
pub fn absolute(location: &str) -> Result<String, LocationError> {
    let Location::Sqlite(file) = Location::parse(location.as_ref())? else {
        return Ok(location.to_owned());
    };
    let path = file.path.to_str().ok_or_else(|| LocationError::new(location, "it is not UTF-8"))?;
    let url = location.split_once('?').filter(|(url, _)| url.to_lowercase().contains("sqlite:"));
    Ok(match url {
        Some((_, query)) => format!("sqlite://{}?{query}", utf8_percent_encode(path, IN_URL)),
        None => path.to_owned(),
    })
}
