//! The weights of a linear model.

use super::html::{section, table};
use super::parts::{bars, largest, strongest};
use crate::linear::LinearModel;
use crate::report::text::rounded;

pub fn body(model: &LinearModel) -> String {
    let note = format!("The score is {} plus each feature times its weight.", rounded(model.intercept(), 6));
    let weights = bars("Weights", "weight", model.weights(), model.names());
    let errors = model.standard_errors().unwrap_or_default();
    let value = |column: usize| {
        let error = errors.get(column).map_or(String::new(), |&error| match error.is_finite() {
            true => format!(" ({})", rounded(error, 3)),
            false => " (not determined)".into(),
        });
        (model.names().name(column), rounded(model.weights()[column], 6) + &error)
    };
    let heading = if errors.is_empty() { "Their values" } else { "Their values (standard errors)" };
    let values = table("", heading, largest(model.weights()).into_iter().map(value));
    section("Weights and constraints", &note, [weights, values, strongest("", model.binding())])
}
