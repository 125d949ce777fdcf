//! A model's reports: its summary, page and SQL, its validation, and the parts of its scores.

use numpy::PyArray1;
use oneproj_models::report::export::{self, Query};
use oneproj_models::report::{Explanation, Points, Scorecard, Validated, deviances, page, write_summary};

use pyo3::prelude::*;

use crate::arrays::Values;
use crate::boundary::{detached, exception, to_python};
use crate::data::{Inputs, PyFrame, PyResponse};
use crate::model::Model;

type Places<'py> = Bound<'py, PyArray1<usize>>;

fn scorecard(model: &Model, points: Option<[f64; 3]>) -> PyResult<Option<Scorecard>> {
    points.map(|points| Scorecard::new(&model.0, Points::new(points)?)).transpose().map_err(exception)
}

#[pyfunction]
pub fn summary(model: &Model, points: Option<[f64; 3]>) -> PyResult<String> {
    let mut text = Vec::new();
    write_summary(&mut text, &model.0, usize::MAX)?;
    scorecard(model, points)?.iter().try_for_each(|scorecard| scorecard.write(&mut text))?;
    Ok(String::from_utf8(text)?)
}

#[pyfunction]
pub fn html(py: Python<'_>, model: &Model, points: Option<[f64; 3]>) -> PyResult<String> {
    let scorecard = scorecard(model, points)?;
    detached(py, || page::of(&model.0, scorecard.as_ref()))
}

#[pyfunction]
pub fn sql(
    py: Python<'_>,
    model: &Model,
    table: &str,
    keep: Vec<String>,
    points: Option<[f64; 3]>,
) -> PyResult<String> {
    detached(py, || {
        export::sql(&model.0, Query { table, keep: &keep, points: points.map(Points::new).transpose()? })
    })
}

/// The figures, their text, and their page.
#[pyfunction]
pub fn validate<'py>(
    py: Python<'py>,
    model: &Model,
    inputs: Inputs,
    response: PyResponse,
) -> PyResult<(Bound<'py, PyAny>, String, String)> {
    let (rows, mut text) = (inputs.chunk(response.borrowed()?)?, Vec::new());
    let validation = detached(py, || Validated::new(&model.0, &rows))?;
    validation.write(&mut text)?;
    Ok((to_python(py, &validation)?, String::from_utf8(text)?, page::of_validation(&model.0, &validation)))
}

/// The model's deviance and the null deviance, and the warnings.
#[pyfunction]
pub fn deviance<'py>(
    py: Python<'py>,
    model: &Model,
    inputs: Inputs,
    response: PyResponse,
) -> PyResult<(Values<'py>, Vec<String>)> {
    let rows = inputs.chunk(response.borrowed()?)?;
    let (both, warnings) = detached(py, || deviances(&model.0, &rows))?;
    Ok((PyArray1::from_slice(py, &both), warnings))
}

/// Each term's part of the score, row after row, and the warnings.
#[pyfunction]
pub fn explain<'py>(py: Python<'py>, model: &Model, frame: PyFrame) -> PyResult<(Values<'py>, Vec<String>)> {
    let frame = frame.borrowed()?;
    let Explanation { parts, warnings, .. } = detached(py, || Explanation::new(&model.0, &frame))?;
    Ok((PyArray1::from_vec(py, parts), warnings))
}

/// The terms' names and an empty one, the position of each reason among those, row after row, and the warnings.
#[pyfunction]
pub fn reasons<'py>(
    py: Python<'py>,
    model: &Model,
    frame: PyFrame,
    count: usize,
) -> PyResult<(Vec<String>, Places<'py>, Vec<String>)> {
    let frame = frame.borrowed()?;
    let explanation = detached(py, || Explanation::new(&model.0, &frame))?;
    let (reasons, Explanation { mut terms, warnings, .. }) =
        (detached(py, || explanation.reasons(count))?, explanation);
    let places = PyArray1::from_iter(py, reasons.into_iter().map(|term| term.unwrap_or(terms.len())));
    terms.push(String::new());
    Ok((terms, places, warnings))
}
