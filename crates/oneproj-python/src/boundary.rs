//! What every call shares: options in and reports out, the release of the GIL, exceptions, and the flag that stops a run.

use std::io;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use oneproj::{Observer, Progress, Report};
use oneproj_models::{Error, Result};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pythonize::Depythonizer;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Python's dicts, lists, strings and numbers, as a `T`. A key that `T` has no field for is an error, at any depth.
///
/// The types themselves cannot refuse one, since they also read files that a later oneproj may have added to.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromPyObject<'_, '_> for Json<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (mut input, mut unknown) = (Depythonizer::from_object(&object), None);
        let value = serde_ignored::deserialize(&mut input, |path| unknown = Some(path.to_string()));
        match unknown {
            Some(path) => Err(PyTypeError::new_err(format!("there is no option called {path:?}"))),
            None => Ok(Self(value?)),
        }
    }
}

/// `value` as dicts, lists, strings and numbers.
pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let text = serde_json::to_string(value).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    py.import("json")?.call_method1("loads", (text,))
}

/// How a run ended. A status has one spelling whether or not it leaves a feasible point, so `has_solution` says which.
pub fn ending<'py>(
    py: Python<'py>,
    report: &Report,
    conflict: &[impl Serialize],
    warnings: &[String],
) -> PyResult<Bound<'py, PyAny>> {
    let has_solution = report.status.has_solution();
    to_python(
        py,
        &json!({ "report": report, "has_solution": has_solution, "conflict": conflict, "warnings": warnings }),
    )
}

/// Runs `work` without the GIL. Its error, and even its panic, becomes an ordinary exception.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    // What `work` borrows it only reads, so a panic leaves nothing half changed.
    match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(result) => result.map_err(exception),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason is known");
            Err(PyRuntimeError::new_err(format!("a bug in oneproj, which is worth reporting: {cause}")))
        }
    }
}

/// A callback's own exception, an `OSError` of the right kind, a `MemoryError`, or else a `ValueError`.
pub fn exception(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Solver(oneproj::Error::Caller(cause)) => match cause.downcast::<PyErr>() {
            Ok(raised) => *raised,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
        ref error @ Error::Io { ref cause, .. } => io::Error::new(cause.kind(), error.to_string()).into(),
        Error::Memory(cause) => PyMemoryError::new_err(cause),
        error => PyValueError::new_err(error.to_string()),
    }
}

/// Lets one thread end the run of another.
#[pyclass(frozen, module = "oneproj._core")]
#[derive(Default)]
pub struct Stop(Arc<AtomicBool>);

#[pymethods]
impl Stop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Observer for &Stop {
    fn observe(&mut self, _: &Progress) -> ControlFlow<()> {
        if self.0.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        Some(Arc::clone(&self.0))
    }
}
