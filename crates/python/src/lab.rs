//! `compare`'s scenarios and scoring, for the comparison that runs in the real Hermes.

use drift_guard_lab::{Record, Scenario, score, table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::plain;

#[pyfunction]
pub(crate) fn built_in_scenarios(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    plain(py, &Scenario::built_ins())
}

/// Scores a JSON list of `[built-in scenario's name, record]`. Returns the rows and their table.
#[pyfunction]
pub(crate) fn score_records<'py>(
    py: Python<'py>,
    runs: &str,
) -> PyResult<(Bound<'py, PyAny>, String)> {
    let scenarios = Scenario::built_ins();
    let rows = || -> Result<Vec<_>, Box<dyn std::error::Error>> {
        let runs: Vec<(String, Record)> = serde_json::from_str(runs)?;
        let row = |(name, record): &(String, Record)| {
            let scenario = scenarios.iter().find(|scenario| scenario.name == *name);
            Ok(score(scenario.ok_or("no built-in scenario has that name")?, record)?)
        };
        runs.iter().map(row).collect()
    };
    let rows = rows().map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok((plain(py, &rows)?, table(&scenarios, &rows)))
}
