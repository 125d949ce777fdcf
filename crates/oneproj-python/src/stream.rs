//! Fits whose rows come in chunks: one after the other, or from the workers of a cluster.

use oneproj::Settings;
use oneproj_models::Error;
use oneproj_models::linear::LinearOptions;
use oneproj_models::metric::MetricOptions;
use oneproj_models::shape::ShapeOptions;
use oneproj_models::stream::{self, Chunk, Stream, Task, Workers};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Deserialize;

use crate::arrays::Rows;
use crate::boundary::{Json, Stop, detached, exception};
use crate::data::{Inputs, PyConstraints, PyFeatures, PyResponse, PyTuples};
use crate::fit::{Outcome, outcome};

/// `oneproj._chunks.Task`.
#[derive(FromPyObject)]
pub struct PyTask<'py> {
    kind: Json<Kind>,
    options: Bound<'py, PyAny>,
    constraints: PyConstraints<'py>,
    prior: Option<Rows<'py>>,
    categorical: Vec<String>,
    quantiles: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Linear,
    Shape,
    Metric,
}

impl PyTask<'_> {
    fn borrowed(&self) -> PyResult<Task<'_>> {
        let task = match self.kind.0 {
            Kind::Linear => {
                Task::linear(self.options.extract::<Json<LinearOptions>>()?.0, self.constraints.borrowed()?)
                    .with_categorical(self.categorical.clone())
            }
            Kind::Metric => {
                let prior = self.prior.as_ref().map(Rows::borrowed).transpose()?;
                Task::metric(self.options.extract::<Json<MetricOptions>>()?.0, prior)
            }
            Kind::Shape => Task::shape(self.options.extract::<Json<ShapeOptions>>()?.0),
        };
        Ok(task.with_quantiles(&self.quantiles))
    }
}

/// `oneproj._chunks.Chunk`.
#[derive(FromPyObject)]
#[allow(clippy::large_enum_variant, reason = "one of them lives for one call")]
pub enum PyChunk<'py> {
    Rows { inputs: Inputs<'py>, response: PyResponse<'py> },
    Tuples { inputs: PyFeatures<'py>, response: PyTuples<'py> },
}

impl PyChunk<'_> {
    fn borrowed(&self) -> PyResult<Chunk<'_>> {
        Ok(match self {
            Self::Rows { inputs, response } => inputs.chunk(response.borrowed()?)?,
            Self::Tuples { inputs, response } => response.chunk(inputs.borrowed()?)?,
        })
    }
}

/// It never changes, so an interrupted call leaves an estimator as it was.
#[pyclass(frozen, module = "oneproj._core")]
pub struct Partial(stream::Partial);

#[pymethods]
impl Partial {
    #[new]
    #[pyo3(signature = (contents=None))]
    fn new(contents: Option<&[u8]>) -> PyResult<Self> {
        Ok(Self(
            contents.map(stream::Partial::from_bytes).transpose().map_err(exception)?.unwrap_or_default(),
        ))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes().map_err(exception)?,))
    }

    fn after(
        &self,
        py: Python<'_>,
        task: PyTask,
        chunk: PyChunk,
        labels: Vec<String>,
        settings: Json<Settings>,
    ) -> PyResult<Self> {
        let (task, chunk, mut next) = (task.borrowed()?, chunk.borrowed()?, self.0.clone());
        detached(py, || {
            next.expect_labels(&task, labels)?;
            next.push(&task, &chunk, &settings.0)?;
            Ok(Self(next))
        })
    }

    fn fit<'py>(
        &self,
        stop: &Bound<'py, Stop>,
        task: PyTask,
        settings: Json<Settings>,
    ) -> PyResult<Outcome<'py>> {
        let (py, mut stop, task) = (stop.py(), stop.get(), task.borrowed()?);
        outcome(py, detached(py, || self.0.fit(&task, &settings.0, &mut stop))?)
    }
}

/// A Python function from the bytes of a request to those of its answer.
struct Cluster(Py<PyAny>);

impl Workers for Cluster {
    fn ask(&mut self, request: &[u8]) -> oneproj_models::Result<Vec<u8>> {
        let answer = Python::attach(|py| -> PyResult<_> {
            Ok(self.0.call1(py, (request,))?.extract::<PyBackedBytes>(py)?.to_vec())
        });
        answer.map_err(|raised| Error::Solver(oneproj::Error::Caller(Box::new(raised))))
    }
}

#[pyfunction]
pub fn fit_workers<'py>(
    stop: &Bound<'py, Stop>,
    task: PyTask,
    settings: Json<Settings>,
    ask: Py<PyAny>,
) -> PyResult<Outcome<'py>> {
    let (py, mut stop, task, mut cluster) = (stop.py(), stop.get(), task.borrowed()?, Cluster(ask));
    outcome(py, detached(py, || task.fit(Stream::of_workers(&mut cluster, &settings.0, &mut stop)?))?)
}

/// A worker's threads each take a chunk, so each answer takes one thread.
#[pyfunction]
pub fn answer(py: Python<'_>, request: &[u8], chunk: PyChunk) -> PyResult<Vec<u8>> {
    let chunk = chunk.borrowed()?;
    detached(py, || stream::answer(request, &chunk, 1))
}

#[pyfunction]
pub fn merge(py: Python<'_>, request: &[u8], answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let answers: Vec<&[u8]> = answers.iter().map(|answer| &**answer).collect();
    detached(py, || stream::merge(request, &answers))
}
