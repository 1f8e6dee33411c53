//! The `repr` of a value, from its attributes.

use pyo3::prelude::*;

/// `Type(field=value, ...)`
pub(crate) fn repr(value: &Bound<'_, PyAny>, fields: &[&str]) -> PyResult<String> {
    let shown = fields.iter().map(|name| Ok(format!("{name}={}", value.getattr(*name)?.repr()?)));
    Ok(format!("{}({})", value.get_type().name()?, shown.collect::<PyResult<Vec<_>>>()?.join(", ")))
}

/// As [`repr`], and then those of `if_set` that are not false, `None` or empty.
pub(crate) fn repr_with(
    value: &Bound<'_, PyAny>,
    always: &[&str],
    if_set: &[&str],
) -> PyResult<String> {
    let mut fields = always.to_vec();
    for name in if_set {
        if value.getattr(*name)?.is_truthy()? {
            fields.push(name);
        }
    }
    repr(value, &fields)
}
