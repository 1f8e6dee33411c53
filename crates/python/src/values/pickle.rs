//! Pickling a value as its JSON.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::convert::to_json;

/// The `__reduce__` of a class whose `_unpickle` reads JSON.
pub(super) fn reduce<'py>(
    value: &Bound<'py, PyAny>,
    fields: &impl Serialize,
) -> PyResult<(Bound<'py, PyAny>, (String,))> {
    Ok((value.get_type().getattr("_unpickle")?, (to_json(fields)?,)))
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|problem| PyValueError::new_err(problem.to_string()))
}
