//! The solver's list of losses, so that Python keeps none of its own.

use oneproj::{Link, Loss};
use pyo3::prelude::*;
use serde_json::json;

use crate::boundary::to_python;

/// For each loss, the fields of `oneproj._losses.Loss`.
#[pyfunction]
pub fn losses(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let describe = |&loss: &Loss| {
        let (is_positive, has_probabilities) = match loss.link() {
            Link::Log => (true, false),
            Link::Logit => (false, true),
            Link::Identity | Link::Sign => (false, false),
        };
        json!({
            "default": loss, "argument": loss.parameter().map(|parameter| parameter.name),
            "has_classes": loss.is_classification(), "has_probabilities": has_probabilities, "is_positive": is_positive,
        })
    };
    to_python(py, &Loss::ALL.iter().map(describe).collect::<Vec<_>>())
}
