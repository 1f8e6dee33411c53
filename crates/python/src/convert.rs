//! Python's values as Rust's, and back.

use std::time::Duration;

use drift_guard_core::words::parse_duration;
use drift_guard_core::{Seq, TakeOptions, Timestamp};
use drift_guard_host::bindings;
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
        Err(wrong_type(name, "a string or a number", value))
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

/// Checks a timeout, and gives it in seconds. `None` is no limit.
#[pyfunction]
pub(crate) fn timeout_seconds(timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Option<f64>> {
    Ok(self::timeout(timeout)?.map(|it| it.as_secs_f64()))
}

/// Reads a message's number or a count. PyO3's own `OverflowError` would be no `ValueError`.
pub(crate) fn number<T: TryFrom<u64>>(name: &str, value: &Bound<'_, PyAny>) -> PyResult<T> {
    if !value.hasattr("__index__")? {
        return Err(wrong_type(name, "an integer", value));
    }
    let in_range = value.extract::<u64>().ok().and_then(|it| it.try_into().ok());
    in_range
        .ok_or_else(|| PyValueError::new_err(format!("invalid {name}: {value} is out of range")))
}

pub(crate) fn seq(value: &Bound<'_, PyAny>) -> PyResult<Seq> {
    number("seq", value).map(Seq)
}

/// "`name` must be `wanted`, not ..."
pub(crate) fn wrong_type(name: &str, wanted: &str, value: &Bound<'_, PyAny>) -> PyErr {
    match value.get_type().name() {
        Ok(found) => PyTypeError::new_err(format!("{name} must be {wanted}, not {found}")),
        Err(error) => error,
    }
}

/// As `time.time()` gives it.
pub(crate) fn seconds(at: Timestamp) -> f64 {
    at.as_millis() as f64 / 1000.0
}

/// Reads one string, or several.
pub(crate) fn texts(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if value.is_instance_of::<PyString>() {
        return Ok(vec![value.extract()?]);
    }
    let wrong = |_| PyTypeError::new_err(format!("{name} must be a string or a list of strings"));
    value.try_iter().map_err(wrong)?.map(|item| item?.extract().map_err(wrong)).collect()
}

pub(crate) fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|problem| PyValueError::new_err(problem.to_string()))
}

/// A value as dicts, lists and scalars.
pub(crate) fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (to_json(value)?,))
}

pub(crate) fn take_options(site: Option<&str>) -> PyResult<TakeOptions> {
    bindings::take_options(site, None).map_err(to_python)
}
