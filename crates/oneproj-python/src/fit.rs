//! One function for each kind of model.

use numpy::PyArray1;
use oneproj::Settings;
use oneproj_models::linear::{LinearOptions, LinearProblem};
use oneproj_models::metric::{MetricOptions, MetricProblem};
use oneproj_models::shape::{ShapeOptions, ShapeProblem};
use oneproj_models::{Fit, Model as Any};
use pyo3::prelude::*;

use crate::arrays::{Rows, Values};
use crate::boundary::{Json, Stop, detached, ending};
use crate::data::{Inputs, PyConstraints, PyFeatures, PyFrame, PyResponse, PyTuples};
use crate::model::Model;

/// The model if there is one, and the [`ending`].
pub type Outcome<'py> = (Option<Model>, Bound<'py, PyAny>);

pub fn outcome(py: Python<'_>, fit: Fit<impl Into<Any>>) -> PyResult<Outcome<'_>> {
    let ending = ending(py, &fit.report, &fit.conflict, &fit.warnings)?;
    Ok((fit.model.map(|model| Model(model.into())), ending))
}

/// `oneproj._linear.Posed`.
#[derive(FromPyObject)]
pub struct PyLinear<'py> {
    inputs: Inputs<'py>,
    categorical: Vec<String>,
    response: PyResponse<'py>,
    constraints: PyConstraints<'py>,
    /// Read later, or the derived conversion would hide what is wrong with them.
    options: Bound<'py, PyAny>,
    quantiles: Vec<f64>,
}

impl PyLinear<'_> {
    /// Poses the problem and hands it to `solve`, without the GIL.
    fn solve<T: Send>(
        &self,
        py: Python,
        solve: impl FnOnce(LinearProblem) -> oneproj_models::Result<T> + Send,
    ) -> PyResult<T> {
        let (response, constraints) = (self.response.borrowed()?, self.constraints.borrowed()?);
        let (options, categorical) = (self.options.extract::<Json<LinearOptions>>()?.0, &self.categorical);
        let quantiles = &self.quantiles;
        let solve = |problem: LinearProblem| solve(problem.with_quantiles(quantiles));
        match &self.inputs {
            Inputs::Numbers(features) => {
                let features = features.borrowed()?;
                detached(py, || {
                    solve(LinearProblem::new(features, response, options)?.subject_to(constraints)?)
                })
            }
            Inputs::Frame(frame) => {
                let frame = frame.borrowed()?;
                detached(py, || {
                    solve(
                        LinearProblem::of_frame(&frame, response, options, categorical)?
                            .subject_to(constraints)?,
                    )
                })
            }
        }
    }
}

#[pyfunction]
pub fn fit_linear<'py>(
    stop: &Bound<'py, Stop>,
    posed: PyLinear,
    settings: Json<Settings>,
    earlier: Option<&Model>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, earlier) = (stop.py(), stop.get(), earlier.map(Model::linear).transpose()?);
    let fit = posed.solve(py, |problem| {
        earlier.into_iter().try_fold(problem, LinearProblem::starting_from)?.fit_any(&settings.0, &mut stop)
    });
    outcome(py, fit?)
}

/// The penalties, the weights and the intercepts if there are any, and the [`ending`].
#[pyfunction]
pub fn linear_path<'py>(
    stop: &Bound<'py, Stop>,
    posed: PyLinear,
    settings: Json<Settings>,
    l1s: Option<Vec<f64>>,
) -> PyResult<(Option<[Values<'py>; 3]>, Bound<'py, PyAny>)> {
    let (py, mut stop) = (stop.py(), stop.get());
    let fit = posed.solve(py, |problem| problem.path(l1s.as_deref(), &settings.0, &mut stop))?;
    let arrays = fit
        .model
        .map(|path| [path.l1s, path.weights, path.intercepts].map(|values| PyArray1::from_vec(py, values)));
    Ok((arrays, ending(py, &fit.report, &fit.conflict, &fit.warnings)?))
}

#[pyfunction]
pub fn fit_shape<'py>(
    stop: &Bound<'py, Stop>,
    frame: PyFrame,
    response: PyResponse,
    options: Json<ShapeOptions>,
    quantiles: Vec<f64>,
    settings: Json<Settings>,
    earlier: Option<&Model>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, earlier) = (stop.py(), stop.get(), earlier.map(Model::shape).transpose()?);
    let (frame, response) = (frame.borrowed()?, response.borrowed()?);
    let fit = detached(py, || {
        let problem = ShapeProblem::on_threads(frame, response, options.0, settings.0.threads)?
            .with_quantiles(&quantiles);
        earlier.into_iter().try_fold(problem, ShapeProblem::starting_from)?.fit_any(&settings.0, &mut stop)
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
