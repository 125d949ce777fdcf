//! A fitted model: its file and its predictions. Python reads all else from the file's bytes.

use std::path::PathBuf;

use numpy::{PyArray1, PyArray2};
use oneproj::Loss;
use oneproj_models::linear::{IF_ABSENT, LinearModel};
use oneproj_models::metric::MetricModel;
use oneproj_models::shape::ShapeModel;
use oneproj_models::{Model as Any, Response, USUAL_LEVEL};
use pyo3::exceptions::{PyAttributeError, PyIndexError, PyTypeError};
use pyo3::prelude::*;

use crate::arrays::{Rows, Values, Vector, to_numpy};
use crate::boundary::{Json, detached, exception, to_python};
use crate::data::{Inputs, PyFrame, PyOffsets};
use crate::memory;

/// The offsets, the scores, and what those predict.
const SCORE_COPIES: usize = 3;

#[pyclass(frozen, module = "oneproj._core")]
pub struct Model(pub Any);

impl Model {
    pub fn linear(&self) -> PyResult<&LinearModel> {
        if let Any::Linear(model) = &self.0 { Ok(model) } else { Err(is_not("linear")) }
    }

    pub fn shape(&self) -> PyResult<&ShapeModel> {
        if let Any::Shape(model) = &self.0 { Ok(model) } else { Err(is_not("shape")) }
    }

    pub fn metric(&self) -> PyResult<&MetricModel> {
        if let Any::Metric(model) = &self.0 { Ok(model) } else { Err(is_not("metric")) }
    }
}

fn is_not(kind: &str) -> PyErr {
    PyTypeError::new_err(format!("this is not a {kind} model"))
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python<'_>, contents: &[u8]) -> PyResult<Self> {
        detached(py, || Any::from_bytes(contents)).map(Self)
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        detached(py, || self.0.to_bytes())
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || Any::load(&path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(&path))
    }

    /// What a later fit needs to stay near this one.
    fn tariff<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.shape()?.tariff())
    }

    /// How the cells of new rows are to be read for each column.
    fn declared<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(
            py,
            &(0..self.0.columns().count()).map(|column| self.0.declared(column)).collect::<Vec<_>>(),
        )
    }

    fn linear_scores<'py>(&self, py: Python<'py>, rows: Rows, offsets: PyOffsets) -> PyResult<Values<'py>> {
        let (model, rows, offsets) = (self.linear()?, rows.borrowed()?, offsets.borrowed()?);
        memory::check(SCORE_COPIES, rows.rows(), "the predictions").map_err(exception)?;
        Ok(PyArray1::from_vec(py, detached(py, || model.scores(&rows, &offsets))?))
    }

    /// The name and the model of each of several scores.
    fn parts(&self) -> Vec<(String, Self)> {
        self.0.scores().into_iter().filter_map(|(name, part)| Some((name?, Self(part.clone())))).collect()
    }

    /// Each quantile, or each class's score or probability, row after row, and the warnings.
    fn joint_scores<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs,
        offsets: PyOffsets,
        as_probabilities: bool,
    ) -> PyResult<(Values<'py>, Vec<String>)> {
        let Any::Joint(joint) = &self.0 else { return Err(is_not("joint")) };
        let rows = inputs.chunk(Response::unknown(offsets.borrowed()?))?;
        let scores = detached(py, || joint.scores(&rows))?;
        let values = if as_probabilities { scores.probabilities() } else { scores.values };
        Ok((PyArray1::from_vec(py, values), scores.warnings))
    }

    fn weight_names(&self) -> PyResult<Vec<String>> {
        let names = self.linear()?.names();
        Ok((0..names.count()).map(|at| names.name(at).into_owned()).collect())
    }

    /// Also returns the warnings about what the fit never saw.
    fn frame_scores<'py>(
        &self,
        py: Python<'py>,
        frame: PyFrame,
        offsets: PyOffsets,
    ) -> PyResult<(Values<'py>, Vec<String>)> {
        let (frame, offsets) = (frame.borrowed()?, offsets.borrowed()?);
        memory::check(SCORE_COPIES, frame.rows(), "the predictions").map_err(exception)?;
        let (scores, warnings) = if let Any::Linear(model) = &self.0 {
            detached(py, || model.frame_scores(&frame, &offsets))?
        } else {
            let model = self.shape()?;
            detached(py, || Ok((model.scores(&frame, &offsets)?, model.warnings(&frame)?)))?
        };
        Ok((PyArray1::from_vec(py, scores), warnings))
    }

    fn linear_intervals<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        offsets: PyOffsets,
        level: f64,
    ) -> PyResult<Values<'py>> {
        let (model, rows, offsets) = (self.linear()?, rows.borrowed()?, offsets.borrowed()?);
        Ok(PyArray1::from_vec(py, detached(py, || model.intervals(&rows, &offsets, level))?.into_flattened()))
    }

    fn frame_intervals<'py>(
        &self,
        py: Python<'py>,
        frame: PyFrame,
        offsets: PyOffsets,
        level: f64,
    ) -> PyResult<(Values<'py>, Vec<String>)> {
        let (frame, offsets) = (frame.borrowed()?, offsets.borrowed()?);
        let (limits, warnings) = if let Any::Linear(model) = &self.0 {
            detached(py, || {
                Ok((model.frame_intervals(&frame, &offsets, level)?, model.frame_scores(&frame, &offsets)?.1))
            })?
        } else {
            let model = self.shape()?;
            detached(py, || Ok((model.intervals(&frame, &offsets, level)?, model.warnings(&frame)?)))?
        };
        Ok((PyArray1::from_vec(py, limits.into_flattened()), warnings))
    }

    /// Of the weights, and then of any intercept.
    fn standard_errors<'py>(&self, py: Python<'py>) -> PyResult<Values<'py>> {
        let absent = || PyAttributeError::new_err(format!("the model has no standard errors: {IF_ABSENT}"));
        if let Any::Joint(_) = self.0 {
            return Err(PyAttributeError::new_err(
                "a model of several classes or quantiles has no standard errors",
            ));
        }
        Ok(PyArray1::from_vec(py, self.linear()?.standard_errors().ok_or_else(absent)?))
    }

    /// The lower and the upper limit of each effect of a term, in turn.
    fn band<'py>(&self, py: Python<'py>, term: usize) -> PyResult<Option<Values<'py>>> {
        let model = self.shape()?;
        if term >= model.terms().len() {
            return Err(PyIndexError::new_err(format!("there is no term {term}")));
        }
        let band = detached(py, || model.band(term, USUAL_LEVEL))?;
        Ok(band.map(|band| PyArray1::from_vec(py, band.into_flattened())))
    }

    #[staticmethod]
    fn means<'py>(py: Python<'py>, loss: Json<Loss>, scores: Vector) -> PyResult<Values<'py>> {
        Ok(PyArray1::from_iter(py, scores.as_slice()?.iter().map(|&score| loss.0.mean(score))))
    }

    /// The joint effect of the first two columns of a lattice, at all their nodes.
    fn surface<'py>(&self, py: Python<'py>, term: usize) -> PyResult<Values<'py>> {
        let model = self.shape()?;
        let Some([down, across, ..]) = model.terms().get(term).map(|term| &term.axes[..]) else {
            return Err(PyIndexError::new_err(format!("term {term} is not a lattice")));
        };
        Ok(PyArray1::from_vec(py, detached(py, || Ok(model.surface(across, down)))?))
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (model, rows) = (self.metric()?, rows.borrowed()?);
        to_numpy(py, &detached(py, || model.transform(&rows, threads))?)
    }

    fn sharing_sample(&self, shares: bool) -> PyResult<Self> {
        Ok(Self(self.metric()?.clone().sharing_sample(shares).into()))
    }

    fn sampled_rows(&self) -> PyResult<usize> {
        Ok(self.metric()?.sampled_rows())
    }

    fn threshold(&self) -> PyResult<Option<f64>> {
        Ok(self.metric()?.threshold())
    }

    fn with_threshold(&self, threshold: f64) -> PyResult<Self> {
        Ok(Self(self.metric()?.clone().with_threshold(threshold).map_err(exception)?.into()))
    }
}
