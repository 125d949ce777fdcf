//! An objective, a set and an observer that call Python. Each takes the GIL for the call alone, lends
//! a copy of the point, and lets an exception end the run unchanged.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use numpy::PyArray1;
use oneproj::{
    Context, CustomSet, Cut, Direction, Error, Lazy, Matrix, Objective, Observer, Progress, Projection,
    Result, Set, Sublevel,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;

use crate::arrays::{Rows, Vector};
use crate::boundary::{Stop, to_python};

fn attached<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(call).map_err(|raised| Error::Caller(Box::new(raised)))
}

fn ask<'py>(py: Python<'py>, owner: &Py<PyAny>, method: &str, point: &[f64]) -> PyResult<Bound<'py, PyAny>> {
    owner.bind(py).call_method1(method, (PyArray1::from_slice(py, point),))
}

fn copy(answer: &Bound<'_, PyAny>, target: &mut [f64]) -> PyResult<()> {
    let answer: Vector = answer.extract()?;
    let answer = answer.as_slice()?;
    if answer.len() != target.len() {
        return Err(PyValueError::new_err(format!(
            "{} values were returned for {}",
            answer.len(),
            target.len()
        )));
    }
    target.copy_from_slice(answer);
    Ok(())
}

/// `oneproj._minimize.Objective`.
#[derive(FromPyObject)]
pub struct PyObjective {
    #[pyo3(attribute("callbacks"))]
    owner: Py<PyAny>,
    dim: usize,
    is_exact: bool,
    strong_convexity: f64,
    #[pyo3(default)]
    workspace: Vec<f64>,
}

impl Objective for PyObjective {
    fn dim(&self) -> usize {
        self.dim
    }

    fn sample_gradient(&mut self, point: &[f64], batch: usize, _: &mut Context) -> Result<Direction<'_>> {
        self.workspace.resize(self.dim, 0.0);
        let draws = if self.is_exact { 1 } else { batch };
        attached(|py| {
            let mean =
                self.owner.bind(py).call_method1("gradient", (PyArray1::from_slice(py, point), draws))?;
            copy(&mean, &mut self.workspace)
        })?;
        Ok(Direction::Dense(&self.workspace))
    }

    fn exact_batch(&self) -> Option<usize> {
        self.is_exact.then_some(1)
    }

    fn value(&mut self, point: &[f64], _: &mut Context) -> Result<Option<f64>> {
        attached(|py| ask(py, &self.owner, "value", point)?.extract())
    }

    fn strong_convexity(&self) -> f64 {
        self.strong_convexity
    }
}

fn oracle(owner: &Py<PyAny>, point: &[f64], subgradient: &mut [f64]) -> Result<f64> {
    attached(|py| {
        let (value, answer): (f64, Bound<PyAny>) = ask(py, owner, "oracle", point)?.extract()?;
        copy(&answer, subgradient).map(|()| value)
    })
}

/// `oneproj._callbacks.Flattened`, known by its oracle alone.
pub fn sublevel(owner: &Py<PyAny>, dim: usize, is_sampled: Option<bool>) -> Sublevel<'static> {
    let owner = Python::attach(|py| owner.clone_ref(py));
    let set = Sublevel::new(dim, move |point, subgradient, _| oracle(&owner, point, subgradient));
    is_sampled.into_iter().fold(set, Sublevel::with_noise)
}

/// `oneproj._callbacks.Flattened`, known by the rows that it separates.
pub fn lazy(owner: &Py<PyAny>, dim: usize) -> Lazy<'static> {
    let owner = Python::attach(|py| owner.clone_ref(py));
    Lazy::new(dim, move |point| {
        let found = attached(|py| {
            let answer: Option<(Rows, Vector)> = ask(py, &owner, "separate", point)?.extract()?;
            answer.map(|(rows, limits)| Ok((rows.copied()?, limits.as_slice()?.to_vec()))).transpose()
        })?;
        found.map_or_else(|| Ok((Matrix::from_triplets(0, dim, Vec::new())?, Vec::new())), Ok)
    })
}

/// `oneproj._callbacks.Flattened`, as a [`CustomSet`], which checks each projection against the oracle.
pub struct PySet {
    owner: Rc<Py<PyAny>>,
    inner: CustomSet<'static>,
    /// The closures of `inner` cannot fail, so they leave their exception here.
    failure: Rc<RefCell<Option<Error>>>,
}

impl PySet {
    pub fn new(owner: &Py<PyAny>, dim: usize) -> Self {
        let owner = Rc::new(Python::attach(|py| owner.clone_ref(py)));
        let failure = Rc::new(RefCell::new(None));
        let (asked, failed) = (owner.clone(), failure.clone());
        let constraint = move |point: &[f64], subgradient: &mut [f64]| {
            oracle(&asked, point, subgradient)
                .map_err(|error| failed.replace(Some(error)))
                .unwrap_or(f64::NAN)
        };
        let (asked, failed) = (owner.clone(), failure.clone());
        let project = move |point: &mut [f64]| {
            if let Err(error) = attached(|py| copy(&ask(py, &asked, "project", point)?, point)) {
                failed.replace(Some(error));
                point.fill(f64::NAN);
            }
        };
        Self { owner, inner: CustomSet::new(dim, constraint, project), failure }
    }
}

fn unless<T>(failure: &RefCell<Option<Error>>, result: Result<T>) -> Result<T> {
    failure.take().map_or(result, Err)
}

impl Set for PySet {
    fn dim(&self) -> usize {
        self.inner.dim()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        unless(&self.failure, self.inner.oracle(point, context))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        unless(&self.failure, self.inner.project(point, context))
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        let has_own = attached(|py| {
            let answer = ask(py, &self.owner, "repair", point)?;
            if answer.is_none() { Ok(false) } else { copy(&answer, point).map(|()| true) }
        })?;
        if has_own { Ok(()) } else { unless(&self.failure, self.inner.repair(point, context)) }
    }
}

/// Calls a function, which returns whether to stop, after each step.
pub struct PyObserver<'a> {
    pub stop: &'a Stop,
    pub callback: Option<Py<PyAny>>,
    pub failure: Option<Error>,
}

impl Observer for PyObserver<'_> {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        let Some(callback) = &self.callback else { return ControlFlow::Continue(()) };
        let Progress { steps, seconds, projections, objective, gap, violation, .. } = progress;
        let figures = json!({
            "nit": steps, "seconds": seconds, "projections": projections,
            "fun": objective, "gap": gap, "violation": violation,
        });
        match attached(|py| callback.bind(py).call1((to_python(py, &figures)?,))?.is_truthy()) {
            Ok(false) => return ControlFlow::Continue(()),
            Ok(true) => {}
            Err(error) => self.failure = Some(error),
        }
        ControlFlow::Break(())
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        self.stop.interrupt()
    }
}
