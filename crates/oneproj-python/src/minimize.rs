//! The solver on a caller's gradient.

use numpy::PyArray1;
use oneproj::{Settings, Solution};
use pyo3::prelude::*;

use crate::arrays::{Values, Vector};
use crate::boundary::{Json, Stop, detached, ending};
use crate::callbacks::{PyObjective, PyObserver};
use crate::sets::Recipe;

/// The point, and the [`ending`].
#[pyfunction]
pub fn solve<'py>(
    stop: &Bound<'py, Stop>,
    mut objective: PyObjective,
    recipe: &Recipe,
    start: Vector,
    settings: Json<Settings>,
    callback: Option<Py<PyAny>>,
) -> PyResult<(Values<'py>, Bound<'py, PyAny>)> {
    let (py, mut settings) = (stop.py(), settings.0);
    let mut observer = PyObserver { stop: stop.get(), callback, failure: None };
    settings.start = Some(start.as_slice()?.to_vec());
    let Solution { point, conflict, warnings, report, .. } = detached(py, || {
        let solution = oneproj::solve(&mut objective, &mut *recipe.build()?, &settings, &mut observer);
        Ok(observer.failure.take().map_or(solution, Err)?)
    })?;
    Ok((PyArray1::from_vec(py, point), ending(py, &report, &conflict, &warnings)?))
}
