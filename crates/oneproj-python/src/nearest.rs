//! The nearest correlation matrix.

use numpy::{PyArray1, PyReadonlyArray1};
use oneproj::Settings;
use oneproj_models::nearest::{CorrelationOptions, correlation};
use pyo3::prelude::*;

use crate::arrays::{Rows, Values};
use crate::boundary::{Json, Stop, detached, ending};

/// The flat matrix and its distance if there is one, and how the run ended.
type Outcome<'py> = (Option<(Values<'py>, f64)>, Bound<'py, PyAny>);

/// `limits` are the floor, the marks of the fixed entries, and the weights.
#[pyfunction]
pub fn nearest_correlation<'py>(
    stop: &Bound<'py, Stop>,
    matrix: Rows,
    missing: PyReadonlyArray1<usize>,
    limits: (f64, Option<Rows>, Option<Rows>),
    names: Option<Vec<String>>,
    settings: Json<Settings>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, matrix) = (stop.py(), stop.get(), matrix.borrowed()?);
    let mut options = CorrelationOptions::default();
    (options.floor, options.names, options.missing) = (limits.0, names, missing.as_slice()?.to_vec());
    options.fixed = limits.1.as_ref().map(Rows::borrowed).transpose()?;
    options.weights = limits.2.as_ref().map(Rows::borrowed).transpose()?;
    let fit = detached(py, || correlation(&matrix, &options, &settings.0, &mut stop))?;
    let ending = ending(py, &fit.report, &fit.conflict, &fit.warnings)?;
    Ok((fit.model.map(|nearest| (PyArray1::from_vec(py, nearest.values), nearest.distance)), ending))
}
