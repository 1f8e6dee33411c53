//! Python's values as Rust's, and back.

use std::time::Duration;

use drift_guard_core::TakeOptions;
use drift_guard_core::words::parse_duration;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDelta, PyFloat, PyInt, PyString};
use serde::Serialize;

use crate::errors::to_python;

/// A value as it would be written in a flag, so that core's parsers read it.
pub(crate) fn scalar_text(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    if value.is_instance_of::<PyString>() {
        value.extract()
    } else if value.is_instance_of::<PyDelta>() {
        Ok(value.call_method0("total_seconds")?.to_string())
    } else if value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
        Ok(value.to_string())
    } else {
        let found = value.get_type().name()?;
        Err(PyTypeError::new_err(format!("{name} must be a string or a number, not {found}")))
    }
}

/// Reads seconds, a `timedelta`, or text such as `30s`.
pub(crate) fn duration(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    parse_duration(&scalar_text(name, value)?)
        .map_err(|problem| PyValueError::new_err(format!("invalid {name}: {problem}")))
}

/// As [`duration`], with `None` and infinity for no limit. A deadline minus the time is often
/// just below zero, so that counts as zero.
pub(crate) fn timeout(value: Option<&Bound<'_, PyAny>>) -> PyResult<Option<Duration>> {
    let Some(value) = value else { return Ok(None) };
    match scalar_text("timeout", value)?.parse::<f64>() {
        Ok(f64::INFINITY) => Ok(None),
        Ok(seconds) if seconds < 0.0 => Ok(Some(Duration::ZERO)),
        _ => duration("timeout", value).map(Some),
    }
}

/// A value as dicts, lists and scalars.
pub(crate) fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(value).map_err(|e| PyValueError::new_err(e.to_string()))?;
    py.import("json")?.call_method1("loads", (json,))
}

pub(crate) fn take_options(site: Option<&str>) -> PyResult<TakeOptions> {
    let site = site.map(str::parse).transpose().map_err(to_python)?;
    Ok(site.map_or_else(TakeOptions::new, |site| TakeOptions::new().site(site)))
}
