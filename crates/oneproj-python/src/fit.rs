//! One function for each kind of model.

use oneproj::Settings;
use oneproj_models::linear::{LinearOptions, LinearProblem};
use oneproj_models::metric::{MetricOptions, MetricProblem};
use oneproj_models::shape::{ShapeOptions, ShapeProblem};
use oneproj_models::{Fit, Model as Any};
use pyo3::prelude::*;

use crate::arrays::Rows;
use crate::boundary::{Json, Stop, detached, ending};
use crate::data::{Inputs, PyConstraints, PyFeatures, PyFrame, PyResponse, PyTuples};
use crate::model::Model;

/// The model if there is one, and the [`ending`].
pub type Outcome<'py> = (Option<Model>, Bound<'py, PyAny>);

pub fn outcome(py: Python<'_>, fit: Fit<impl Into<Any>>) -> PyResult<Outcome<'_>> {
    let ending = ending(py, &fit.report, &fit.conflict, &fit.warnings)?;
    Ok((fit.model.map(|model| Model(model.into())), ending))
}

#[pyfunction]
pub fn fit_linear<'py>(
    stop: &Bound<'py, Stop>,
    columns: (Inputs, Vec<String>),
    response: PyResponse,
    constraints: PyConstraints,
    options: Json<LinearOptions>,
    settings: Json<Settings>,
    earlier: Option<&Model>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, earlier) = (stop.py(), stop.get(), earlier.map(Model::linear).transpose()?);
    let ((inputs, categorical), response, constraints) =
        (columns, response.borrowed()?, constraints.borrowed()?);
    let solve = |problem: oneproj_models::Result<_>| {
        let problem = earlier.into_iter().try_fold(problem?, LinearProblem::starting_from)?;
        problem.subject_to(constraints)?.fit(&settings.0, &mut stop)
    };
    let fit = match &inputs {
        Inputs::Numbers(features) => {
            let features = features.borrowed()?;
            detached(py, || solve(LinearProblem::new(features, response, options.0)))
        }
        Inputs::Frame(frame) => {
            let frame = frame.borrowed()?;
            detached(py, || solve(LinearProblem::of_frame(&frame, response, options.0, &categorical)))
        }
    };
    outcome(py, fit?)
}

#[pyfunction]
pub fn fit_shape<'py>(
    stop: &Bound<'py, Stop>,
    frame: PyFrame,
    response: PyResponse,
    options: Json<ShapeOptions>,
    settings: Json<Settings>,
    earlier: Option<&Model>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, earlier) = (stop.py(), stop.get(), earlier.map(Model::shape).transpose()?);
    let (frame, response) = (frame.borrowed()?, response.borrowed()?);
    let fit = detached(py, || {
        let problem = ShapeProblem::new(frame, response, options.0)?;
        earlier.into_iter().try_fold(problem, ShapeProblem::starting_from)?.fit(&settings.0, &mut stop)
    });
    outcome(py, fit?)
}

#[pyfunction]
pub fn fit_metric<'py>(
    stop: &Bound<'py, Stop>,
    features: PyFeatures,
    lesson: (Option<PyResponse>, Option<PyTuples>),
    prior: Option<Rows>,
    options: Json<MetricOptions>,
    settings: Json<Settings>,
    earlier: Option<&Model>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, features) = (stop.py(), stop.get(), features.borrowed()?);
    let labels = lesson.0.as_ref().map(PyResponse::borrowed).transpose()?;
    let tuples = lesson.1.as_ref().map(PyTuples::checked).transpose()?;
    let earlier = earlier.map(Model::metric).transpose()?;
    let prior = prior.as_ref().map(Rows::borrowed).transpose()?;
    let fit = detached(py, || {
        let problem = MetricProblem::new(features, options.0)?;
        let problem = labels.into_iter().try_fold(problem, MetricProblem::with_labels)?;
        let problem = tuples.into_iter().try_fold(problem, MetricProblem::with_tuples)?;
        let problem = earlier.into_iter().try_fold(problem, MetricProblem::starting_from)?;
        prior.into_iter().try_fold(problem, MetricProblem::with_prior)?.fit(&settings.0, &mut stop)
    });
    outcome(py, fit?)
}
