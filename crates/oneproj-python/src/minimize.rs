//! The solver on a caller's gradient, or on a quadratic.

use numpy::PyArray1;
use oneproj::{Objective, Quadratic, Settings, Solution};
use pyo3::prelude::*;

use crate::arrays::{Rows, Values, Vector};
use crate::boundary::{Json, Stop, detached, ending, exception};
use crate::callbacks::{PyObjective, PyObserver};
use crate::memory;
use crate::sets::Recipe;

/// About how many vectors, each as long as the point, a run holds at once.
const WORKING_VECTORS: usize = 16;

/// The point, and the [`ending`]. The `objective` is a [`PyObjective`], or a quadratic's `(P, q, r)`.
#[pyfunction]
pub fn solve<'py>(
    stop: &Bound<'py, Stop>,
    objective: &Bound<'py, PyAny>,
    recipe: &Recipe,
    start: Vector,
    settings: Json<Settings>,
    callback: Option<Py<PyAny>>,
) -> PyResult<(Values<'py>, Bound<'py, PyAny>)> {
    let (py, mut settings) = (stop.py(), settings.0);
    let mut observer = PyObserver { stop: stop.get(), callback, failure: None };
    memory::check(WORKING_VECTORS, start.as_slice()?.len(), "the run").map_err(exception)?;
    settings.start = Some(start.as_slice()?.to_vec());
    let mut objective: Box<dyn Objective + Send> = if objective.hasattr("callbacks")? {
        Box::new(objective.extract::<PyObjective>()?)
    } else {
        let (hessian, linear, constant): (Rows, Vector, f64) = objective.extract()?;
        let (hessian, linear) = (hessian.copied()?.compact(), linear.as_slice()?.to_vec());
        Box::new(detached(py, || Ok(Quadratic::new(hessian, linear)?.with_constant(constant)?))?)
    };
    let Solution { point, conflict, warnings, report, .. } = detached(py, || {
        let solution = oneproj::solve(&mut *objective, &mut *recipe.build()?, &settings, &mut observer);
        Ok(observer.failure.take().map_or(solution, Err)?)
    })?;
    Ok((PyArray1::from_vec(py, point), ending(py, &report, &conflict, &warnings)?))
}
