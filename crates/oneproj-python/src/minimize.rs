//! The solver on a caller's gradient.

use numpy::PyArray1;
use oneproj::{Settings, Solution};
use pyo3::prelude::*;
use serde_json::json;

use crate::arrays::{Values, Vector};
use crate::boundary::{Json, detached, to_python};
use crate::callbacks::{PyObjective, PyObserver};
use crate::sets::Recipe;

/// The point, and a dict of the `report`, the `conflict` and the `warnings`.
#[pyfunction]
pub fn solve<'py>(
    py: Python<'py>,
    mut objective: PyObjective,
    recipe: &Recipe,
    start: Vector,
    settings: Json<Settings>,
    callback: Option<Py<PyAny>>,
) -> PyResult<(Values<'py>, Bound<'py, PyAny>)> {
    let (mut settings, mut observer) = (settings.0, PyObserver { callback, failure: None });
    settings.start = Some(start.as_slice()?.to_vec());
    let Solution { point, conflict, warnings, report, .. } = detached(py, || {
        let solution = oneproj::solve(&mut objective, &mut *recipe.build()?, &settings, &mut observer);
        Ok(observer.failure.take().map_or(solution, Err)?)
    })?;
    let ending = to_python(py, &json!({ "report": report, "conflict": conflict, "warnings": warnings }))?;
    Ok((PyArray1::from_vec(py, point), ending))
}
