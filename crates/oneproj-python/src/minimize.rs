//! The solver on a caller's gradient.

use numpy::PyArray1;
use oneproj::{Settings, Solution};
use pyo3::prelude::*;

use crate::arrays::{Values, Vector};
use crate::boundary::{Json, Stop, detached, ending, exception};
use crate::callbacks::{PyObjective, PyObserver};
use crate::memory;
use crate::sets::Recipe;

/// About how many vectors, each as long as the point, a run holds at once.
const WORKING_VECTORS: usize = 16;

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
    memory::check(WORKING_VECTORS, start.as_slice()?.len(), "the run").map_err(exception)?;
    settings.start = Some(start.as_slice()?.to_vec());
    let Solution { point, conflict, warnings, report, .. } = detached(py, || {
        let solution = oneproj::solve(&mut objective, &mut *recipe.build()?, &settings, &mut observer);
        Ok(observer.failure.take().map_or(solution, Err)?)
    })?;
    Ok((PyArray1::from_vec(py, point), ending(py, &report, &conflict, &warnings)?))
}
